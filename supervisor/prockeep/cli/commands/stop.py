"""`stop` and `signal`."""

from typing import Any

from prockeep.cli import views
from prockeep.cli.declarations import argument, command, flags, job_argument
from prockeep.cli.invocation import Invocation
from prockeep.model import requests


@command(job_argument(repeats=True), *flags(requests.Stop, "all", "abandoned", "signal", "grace", "everywhere"))
def stop(invocation: Invocation, job: tuple[str, ...], **options: Any) -> None:
    """End jobs with their whole process trees.

    \b
    Example:
      prockeep stop web
      prockeep stop --all --grace 1
      prockeep stop --abandoned
    """
    result = invocation.client.stop(job, **options)
    invocation.show(
        result, lambda: views.summaries(result, "No abandoned jobs." if options["abandoned"] else "No live jobs.")
    )


@command(job_argument(), argument("name"), *flags(requests.Signal, "main", "everywhere"))
def signal(invocation: Invocation, job: str, name: str, **options: Any) -> None:
    """Send a signal to a job's process tree.

    \b
    Example:
      prockeep signal web HUP --main
    """
    result = invocation.client.signal(job, name, **options)
    invocation.show(result, lambda: "")
