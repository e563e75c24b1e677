"""The status of a running job: what is stored, and what its processes do now."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from prockeep.daemon.jobs.attempt import LiveAttempt
from prockeep.daemon.jobs.runner import Runner
from prockeep.daemon.keepers.secrets import masking_finder
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.runtime.tasks import off_loop
from prockeep.daemon.waits.activity import activity_of
from prockeep.daemon.waits.input_condition import waits_for_input
from prockeep.model.results.reports import Process, Status
from prockeep.store.output.log import Log
from prockeep.system import backend, ports
from prockeep.system.process import ProcessInfo

_PROBE_LIMIT_S = 1.0  # its keeper may be frozen
_LISTED_PROCESSES = 200


class LiveStatus:
    """Adds to a running job's stored status its processes, ports, memory, CPU use and any wait for input."""

    def __init__(self, store: Store) -> None:
        self._store = store

    async def of(self, runner: Runner, attempt: LiveAttempt, stored: Callable[[], Awaitable[Any]]) -> Status:
        tree, finder = attempt.tree, masking_finder(runner.record.spec, runner.inherited)
        waiting = await waits_for_input(self._store.db, runner.record.id, attempt, _PROBE_LIMIT_S)
        status: Status = await stored()

        def command_of(pid: int) -> list[str]:
            return finder.masked_words(backend.command_line(pid))

        def look() -> tuple[Status, list[ProcessInfo]]:
            members = tree.members()
            listed = [
                Process(each.pid, each.parent, command_of(each.pid), each.state, each.rss_bytes)
                for each in members[:_LISTED_PROCESSES]
            ]
            listening = ports.of_processes(each.pid for each in members)
            rss_bytes = sum(each.rss_bytes for each in members)
            return replace(status, processes=listed, ports=listening, rss_bytes=rss_bytes), members

        live, members = await off_loop(look)
        activity = await activity_of(attempt, Log.of(self._store.db, runner.record.id).tip, members, bool(waiting))
        running = activity if status.job.state == "running" else None
        return replace(live, cpu_percent=activity.cpu_percent, waiting_for_input=waiting, activity=running)
