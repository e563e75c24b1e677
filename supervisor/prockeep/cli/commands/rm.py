"""`rm`."""

from typing import Any

from prockeep.cli.declarations import command, flags, job_argument
from prockeep.cli.invocation import Invocation
from prockeep.model import requests


@command(job_argument(repeats=True), *flags(requests.Remove, "ended", "force", "everywhere"))
def rm(invocation: Invocation, job: tuple[str, ...], **options: Any) -> None:
    """Delete jobs and their output.

    \b
    Example:
      prockeep rm j7 j8
      prockeep rm --ended
    """
    result = invocation.client.rm(job, **options)
    invocation.show(result, lambda: "".join(f"{each}\n" for each in result.removed))
