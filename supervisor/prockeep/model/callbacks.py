"""The functions by which a caller hears of a call under way."""

from collections.abc import Callable

Progress = Callable[[str, int, int], object]  # what is being done, how much is done, of how much
OnGap = Callable[[str, int], object]  # a job's id, and how many bytes are missing
OnOutput = Callable[[str, bytes], object]  # the stream's name, and exact bytes


class OutputUnwanted(Exception):
    """An `OnOutput` raises this to be spared the rest of the output. The run goes on."""
