"""The supervisor's small watches: on its idleness, deleted files, the processes that jobs are tied to, and backoffs."""

import asyncio
import logging
import math
import os
import time
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass
from functools import partial
from typing import Any

from prockeep.config.settings import SettingsFile
from prockeep.daemon.jobs import origins, transitions
from prockeep.daemon.jobs.events import AttemptAttached, Held
from prockeep.daemon.jobs.runner import Runner
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.runtime.deadline import Bell
from prockeep.daemon.runtime.feed import EventFeed
from prockeep.daemon.runtime.lifetime import ExitReason, Lifetime
from prockeep.home import Home
from prockeep.model.events import JobEvent
from prockeep.model.jobs import State
from prockeep.model.lifecycle import Wanted
from prockeep.model.outcomes import STABLE_AFTER_S
from prockeep.model.record import StopOrder

_IDLE_LOOK_S = 2.0

_MENDING_LOOK_S = 1.0
_SETTLE_S = 0.2  # someone may be deleting the whole home, which must not be held up

log = logging.getLogger("prockeep")

_TIES_LOOK_S = 0.5


@dataclass
class IdleExitTask:
    """Ends the supervisor once it has had neither work nor a call for `idle_exit`."""

    lifetime: Lifetime
    settings: SettingsFile
    has_work: Callable[[], object]
    last_call_at: Callable[[], float]
    is_busy = False

    async def run(self) -> None:
        busy_at = time.monotonic()
        while True:
            if self.has_work():
                busy_at = time.monotonic()
            elif time.monotonic() - max(busy_at, self.last_call_at()) >= self.settings.current.idle_exit:
                return self.lifetime.end(ExitReason.IDLE)
            await asyncio.sleep(_IDLE_LOOK_S)


@dataclass
class MendingTask:
    """Makes the supervisor's socket and the jobs' files again. Keepers mend their own folders."""

    home: Home
    lifetime: Lifetime
    jobs: JobTable
    listen: Callable[[], Awaitable[object]]
    is_busy = False

    async def run(self) -> None:
        while not self.lifetime.reason.done():
            if self._is_damaged():
                await asyncio.sleep(_SETTLE_S)
                await self._mend()
            await asyncio.sleep(_MENDING_LOOK_S)

    def _is_damaged(self) -> bool:
        is_whole = self.lifetime.owns_home() and self.lifetime.has_journals() and os.path.exists(self.home.socket)
        return not is_whole or self.jobs.lacks_files()

    async def _mend(self) -> None:
        self.lifetime.end_if_files_are_gone()
        if self.lifetime.reason.done():
            return
        if not os.path.exists(self.home.socket):
            log.warning("%s was deleted, and is made again", self.home.socket)
            await self.listen()
        if self.jobs.lacks_files():
            log.warning("files in %s were deleted, and are made again", self.home.live)
            self.jobs.rewrite_files()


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
            await self._bell.wait(_TIES_LOOK_S if self._tied else math.inf)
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


class BackoffReset:
    """Forgets a job's earlier failures, once an attempt has run for long enough."""

    def __init__(self, jobs: JobTable, feed: EventFeed) -> None:
        self._jobs = jobs
        feed.subscribe(AttemptAttached, self._on_attached)

    def _on_attached(self, event: AttemptAttached) -> Coroutine[Any, Any, None] | None:
        runner = self._jobs.runners[event.job]
        return self._reset_when_stable(runner, runner.record.attempt) if runner.record.failures else None

    async def _reset_when_stable(self, runner: Runner, attempt: int) -> None:
        def is_over() -> bool:
            return runner.record.state is not State.RUNNING or runner.record.attempt != attempt

        if not await self._jobs.waiters.until(runner.record.id, is_over, STABLE_AFTER_S):
            await runner.committer.change(partial(transitions.stable, attempt=attempt), even_unsaved=True)
