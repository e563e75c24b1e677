"""`daemon`."""

from typing import get_args

from prockeep.cli.declarations import argument, command, switch
from prockeep.cli.invocation import Invocation
from prockeep.client.client import DaemonAction
from prockeep.model.replies import Daemon
from prockeep.model.units import format_size
from prockeep.text.printable import one_line


@command(
    argument("action", required=False, choices=get_args(DaemonAction), default="status"),
    switch("--resume", help="With start or run: bring back the services that were up before a reboot"),
)
def daemon(invocation: Invocation, action: DaemonAction, resume: bool) -> None:
    """Look at, start or stop the supervisor.

    `run` keeps it in the foreground. Jobs keep running while it is stopped.

    \b
    Example:
      prockeep daemon status
      prockeep daemon start --resume
    """
    result = invocation.client.daemon(action, resume=resume)
    invocation.show(result, lambda: _daemon(result))


def _daemon(result: Daemon) -> str:
    state = (
        f"running: PID {result.pid}, version {result.version}, {result.live_jobs} live"
        if result.running
        else "not running"
    )
    return f"{state}\nhome: {one_line(result.home)} (database {format_size(result.db_bytes)})\n"
