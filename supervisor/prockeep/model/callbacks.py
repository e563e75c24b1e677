"""The functions that a call under way uses to reach its caller."""

from collections.abc import Callable

Progress = Callable[[str, int, int], object]  # what is being done, how much is done, of how much
OnGap = Callable[[str, int], object]  # a job's id, and how many bytes are missing
OnOutput = Callable[[str, bytes], object]  # the stream's name, and exact bytes
Checkpoint = Callable[[], None]  # a long query calls it now and then; it raises once the answer is no longer wanted


def ignore(*_: object) -> None:
    """Do nothing. This is the callback of a caller that has no use for progress or gaps."""
