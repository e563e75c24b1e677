"""The status of a running job: what is stored, and what its processes do now."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from prockeep.daemon.jobs.attempt import LiveAttempt
from prockeep.daemon.jobs.runner import Runner
from prockeep.daemon.keepers.secrets import masking_finder
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.runtime.tasks import off_loop
from prockeep.daemon.waits.input_condition import waits_for_input
from prockeep.model.results.reports import Process, Status
from prockeep.system import backend
from prockeep.system.process import ProcessInfo

_PROBE_LIMIT_S = 1.0  # its keeper may be frozen
_CPU_SAMPLE_S = 0.1
_CPU_RECENT_S = 5.0
_LISTED_PROCESSES = 200


class _CpuSample(NamedTuple):
    at: float = 0.0
    used_s: float = 0.0
    percent: float = 0.0


class LiveStatus:
    """Adds to a running job's stored status its processes, ports, memory, CPU use and any wait for input."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._samples: WeakKeyDictionary[LiveAttempt, _CpuSample] = WeakKeyDictionary()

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
            ports = backend.listening_ports(each.pid for each in members)
            rss_bytes = sum(each.rss_bytes for each in members)
            return replace(status, processes=listed, ports=ports, rss_bytes=rss_bytes), members

        live, members = await off_loop(look)
        return replace(live, cpu_percent=await self._cpu_percent(attempt, members), waiting_for_input=waiting)

    async def _cpu_percent(self, attempt: LiveAttempt, members: list[ProcessInfo]) -> float:
        """Measure the CPU use of a job's tree.

        The measure covers the time since the last look, if that was recent or the tree has slept since. Otherwise it
        takes a short sample.
        """
        then, before, percent = self._samples.get(attempt, _CpuSample())
        now, used = time.monotonic(), sum(each.cpu_s for each in members)
        if then and now - then < 2 * _CPU_SAMPLE_S:
            return percent
        is_asleep = used == before and not any(each.state == "R" for each in members)
        if now - then > _CPU_RECENT_S and not is_asleep:
            await asyncio.sleep(_CPU_SAMPLE_S)
            later = await off_loop(attempt.tree.members)
            then, before, now, used = now, used, time.monotonic(), sum(each.cpu_s for each in later)
        percent = round(max(0.0, 100 * (used - before) / (now - then)), 1)
        self._samples[attempt] = _CpuSample(now, used, percent)
        return percent
