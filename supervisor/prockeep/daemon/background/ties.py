"""Stopping each job that is tied to a process, once that process has ended."""

import math
from functools import partial

from prockeep.daemon.jobs import origins, transitions
from prockeep.daemon.jobs.events import AttemptAttached, Held
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.runtime.bell import Bell
from prockeep.daemon.runtime.feed import EventFeed
from prockeep.model.events import JobEvent
from prockeep.model.lifecycle import Wanted
from prockeep.model.record import StopOrder

_INTERVAL_S = 0.5


class TiesTask:
    """Polls the processes to which jobs are tied."""

    is_busy = False

    def __init__(self, jobs: JobTable, feed: EventFeed) -> None:
        self._jobs = jobs
        self._tied: set[int] = set()
        self._bell = Bell()
        feed.subscribe(AttemptAttached, self._watch)
        feed.subscribe(Held, self._watch)

    async def run(self) -> None:
        while True:
            await self._bell.wait(_INTERVAL_S if self._tied else math.inf)
            self._tied &= self._jobs.runners.keys()
            runners = [self._jobs.runners[job] for job in self._tied]
            processes = {each.record.origin.tied_to for each in runners}
            gone = {process for process in processes if process and not origins.is_running(process)}
            for runner in runners:
                if (process := runner.record.origin.tied_to) in gone and runner.record.wanted is not Wanted.STOP:
                    order = StopOrder(f"the end of process {process.pid}, to which it was tied")
                    await self._jobs.request(runner, partial(transitions.stop_requested, order=order))

    def _watch(self, event: JobEvent) -> None:
        if self._jobs.record(event.job).origin.tied_to:
            self._tied.add(event.job)
            self._bell.ring()
