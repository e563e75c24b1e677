"""`diff`."""

from typing import Any

from prockeep.cli.declarations import argument, command, flags, job_argument
from prockeep.cli.invocation import Invocation
from prockeep.model import requests


@command(job_argument(), argument("other", required=False), *flags(requests.DiffQuery, "max_chars", "everywhere"))
def diff(invocation: Invocation, job: str, other: str | None, **options: Any) -> None:
    """Compare a job's output and files with those of another run.

    It shows what JOB printed that OTHER did not, and which files differ. OTHER defaults to the last good run.

    \b
    Example:
      prockeep diff tests
      prockeep diff j41 j37
    """
    invocation.show_as_brief(invocation.client.diff(job, other, **options))
