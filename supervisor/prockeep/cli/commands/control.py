"""The commands that change jobs and services without waiting for their output."""

from typing import Any

from prockeep.cli import views
from prockeep.cli.declarations import argument, command, flags, job_argument
from prockeep.cli.invocation import Invocation
from prockeep.cli.replies import WAIT_FLAGS, exit_status
from prockeep.model import requests

_names = argument("names", repeats=True, complete=lambda invocation: invocation.new_client(reader=False).services())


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


@command(_names, *flags(requests.Up, "max_wait"))
def up(invocation: Invocation, names: tuple[str, ...], **options: Any) -> None:
    """Start the services, and wait until they are ready.

    They are declared in the workspace's prockeep.toml or Procfile. With no NAMES, all of them start.

    \b
    Example:
      prockeep up
      prockeep up api
    """
    result = invocation.client.up(names, **options)
    invocation.show(result, lambda: views.summaries(result, "No services."))


@command(_names)
def down(invocation: Invocation, names: tuple[str, ...]) -> None:
    """Stop the workspace's services, in reverse order.

    \b
    Example:
      prockeep down
    """
    result = invocation.client.down(names)
    invocation.show(result, lambda: views.summaries(result, "No services were up."))
