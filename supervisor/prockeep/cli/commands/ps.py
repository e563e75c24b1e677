"""`ps`."""

import os
import time
from typing import Any

from prockeep.cli import console, views
from prockeep.cli.declarations import command, flags, switch
from prockeep.cli.invocation import Invocation
from prockeep.model import requests
from prockeep.model.replies import Jobs

_WATCH_INTERVAL_S = 1.0
_FASTEST_REDRAW_S = 0.2


@command(*flags(requests.Ps, "all", "everywhere"), switch("--watch", help="Keep the list up to date"), asks_fleet=True)
def ps(invocation: Invocation, watch: bool, **options: Any) -> None:
    """List the live jobs.

    \b
    Example:
      prockeep ps -a
    """
    with_workspace = bool(options["everywhere"] or invocation.db or invocation.fleet)
    none = "No jobs." if options["all"] else "No live jobs."

    def as_text(result: Jobs) -> str:
        return views.job_table(result, with_workspace=with_workspace, with_start=False, none=none)

    if not watch:
        result = invocation.client.ps(**options)
        return invocation.show(result, lambda: as_text(result))
    client, shown = invocation.new_client(reader=False), None
    for _ in client.iter_changes(_WATCH_INTERVAL_S):
        result = client.ps(**options)
        states = [(job.id, views.state(job)) for job in result.jobs]
        if os.isatty(1) and not invocation.json:
            lines = as_text(result).splitlines()[: max(1, (os.get_terminal_size(1).lines or 24) - 1)]
            console.write("\x1b[H" + "".join(f"\x1b[2K{line}\n" for line in lines) + "\x1b[J")
        elif states != shown:
            console.print_json_line(result) if invocation.json else console.write(as_text(result) + "\n")
        shown = states
        time.sleep(_FASTEST_REDRAW_S)
    return None
