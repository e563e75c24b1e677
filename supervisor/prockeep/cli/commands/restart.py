"""`restart`."""

from typing import Any

from prockeep.cli import views
from prockeep.cli.declarations import command, flags, job_argument
from prockeep.cli.invocation import Invocation
from prockeep.cli.replies import WAIT_FLAGS, exit_status
from prockeep.model import requests


@command(job_argument(), *flags(requests.Restart, "fresh_env", *WAIT_FLAGS, "everywhere"))
def restart(invocation: Invocation, job: str, **options: Any) -> int:
    """Start a job again, under the same id.

    \b
    Example:
      prockeep restart web --until-port 3000
    """
    reply = invocation.client.restart(job, **options)
    status = exit_status(reply, options, ends_like_job=False)
    whose = "its own" if reply.environment == "own" else "your"
    invocation.show(reply, lambda: f"{views.summary(reply.job)}, with {whose} environment\n")
    return status
