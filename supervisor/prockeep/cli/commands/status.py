"""`status` and `why`."""

from typing import Any

from prockeep.cli import views
from prockeep.cli.declarations import command, flags, job_argument
from prockeep.cli.invocation import Invocation
from prockeep.model import requests
from prockeep.model.replies import Briefing
from prockeep.text.printable import one_line


@command(job_argument(required=False), *flags(requests.StatusQuery, "max_chars", "everywhere"), asks_fleet=True)
def status(invocation: Invocation, job: str | None, **options: Any) -> None:
    """Show one job in detail, or give a briefing on the workspace.

    For a JOB, it shows the processes, ports, CPU, memory and last output. With no JOB, it shows the services, the jobs,
    and the failures that no later run has fixed.

    \b
    Example:
      prockeep status
      prockeep status web
    """
    if job is None:
        briefing = invocation.client.status(None, everywhere=options["everywhere"])
        invocation.show(briefing, lambda: _briefing_text(briefing, bool(options["everywhere"])))
    else:
        result = invocation.client.status(job, **options)
        invocation.show(result, lambda: views.status_text(result))


def _briefing_text(result: Briefing, with_workspace: bool) -> str:
    from prockeep.brief.briefing import services, unfixed

    parts = [result.note and f"{one_line(result.note)}\n", services(result)]
    parts += [views.job_table(result, True, with_workspace, "No jobs."), unfixed(result)]
    return "\n".join(filter(None, parts))


@command(job_argument(), *flags(requests.WhyQuery, "max_chars", "everywhere"), asks_fleet=True)
def why(invocation: Invocation, job: str, **options: Any) -> None:
    """Say how and why a job ended, with its error lines.

    \b
    Example:
      prockeep why j7
    """
    result = invocation.client.why(job, **options)
    invocation.show(result, lambda: views.why_text(result))
