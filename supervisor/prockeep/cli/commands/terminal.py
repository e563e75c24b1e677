"""`screen`, `attach` and `resize`, for jobs on a terminal."""

from typing import Any

from prockeep.cli import console, views
from prockeep.cli.declarations import command, flags, job_argument, option
from prockeep.cli.invocation import Invocation
from prockeep.model import requests
from prockeep.text.printable import printable


@command(job_argument())
def screen(invocation: Invocation, job: str) -> None:
    """Print a job's terminal as a person would see it.

    \b
    Example:
      prockeep screen editor
    """
    result = invocation.client.screen(job)
    if result.dropped_bytes and invocation.is_for_people:
        invocation.note_gap(result.job.id, result.dropped_bytes)
    invocation.show(result, lambda: printable(result.screen) + "\n")


@command(
    job_argument(),
    option("--detach-key", default="ctrl-]", metavar="KEY", help="Leaves the job running (default: ctrl-])"),
)
def attach(invocation: Invocation, job: str, detach_key: str) -> int:
    """Take over a job's terminal by hand; Ctrl-] detaches.

    \b
    Example:
      prockeep attach gdb
    """
    result = invocation.client.attach(job, detach_key=detach_key)
    invocation.show(result, lambda: "")
    if not invocation.json:
        console.note(f"\nprockeep: {'detached from ' if result.job.live else ''}{views.summary(result.job)}")
    return result.job.exit_status or 0


@command(job_argument(), *flags(requests.Resize, "rows", "cols"))
def resize(invocation: Invocation, job: str, **options: Any) -> None:
    """Change the size of a job's terminal.

    \b
    Example:
      prockeep resize editor --rows 50 --cols 200
    """
    invocation.show(invocation.client.resize(job, **options), lambda: "")
