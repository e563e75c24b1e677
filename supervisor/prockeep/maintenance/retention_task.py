"""When retention runs, and when its space goes back to the file system."""

import asyncio
import logging
import math
import time
from collections.abc import Coroutine, Iterator
from functools import partial
from typing import Any

from prockeep.config.settings import SettingsFile
from prockeep.daemon.call import Call
from prockeep.daemon.jobs.events import (
    ChunksRepacked,
    HistorySwept,
    IndexChanged,
    JobFinished,
    JobRemoved,
    OutputStored,
    OutputTrimmed,
    SamplesStored,
)
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.runtime.deadline import Bell
from prockeep.daemon.runtime.feed import EventFeed, SettingsChanged
from prockeep.daemon.runtime.tasks import Tasks, off_loop
from prockeep.home import Home
from prockeep.maintenance import backups, retention
from prockeep.maintenance.retention import Limits, SweepResult
from prockeep.model import requests
from prockeep.model.callbacks import Progress, ignore
from prockeep.model.errors import ProckeepError
from prockeep.model.jobs import job_id
from prockeep.model.results.admin import Pruned
from prockeep.store.db.statements import Database

_SOON_S = 1.0
_SLACK = 32  # a sweep is due whenever this fraction of a cap is new, and leaves that much room
_LONGEST_REST_S = 3600.0  # the clock may have jumped
_AFTER_DRY_RUN_S = 60.0  # time to think again about new limits

log = logging.getLogger("prockeep")


class RetentionTask:
    """Sweeps when output has grown, a job has reached `max_age` or the limits have changed, and on `prune`."""

    def __init__(
        self, home: Home, jobs: JobTable, store: Store, settings: SettingsFile, feed: EventFeed, tasks: Tasks
    ) -> None:
        self._home = home
        self._jobs = jobs
        self._store = store
        self._settings = settings
        self._feed = feed
        self._tasks = tasks
        self._sweeping = asyncio.Lock()
        self._bytes_since_sweep = 0
        self._last_routine = 0
        self._has_freed = False
        self._dry_run_holds_until = 0.0
        self._due_at = math.inf
        self._bell = Bell()
        feed.subscribe(OutputStored, self._on_growth)
        feed.subscribe(SamplesStored, self._on_growth)
        feed.subscribe(JobRemoved, self._on_removed)
        feed.subscribe(JobFinished, lambda _: self._plan(settings.current.retention.max_age))
        feed.subscribe(SettingsChanged, self._on_new_limits)
        feed.subscribe(IndexChanged, self._on_index_changed)
        feed.subscribe(ChunksRepacked, lambda _: self._on_freed())

    @property
    def is_busy(self) -> bool:
        return self._sweeping.locked()

    @property
    def _held_s(self) -> float:
        """For how much longer a dry run puts off the next sweep."""
        return max(0, self._dry_run_holds_until - time.monotonic())

    async def run(self) -> None:
        self._plan(_SOON_S)
        while True:
            while (left := self._due_at - time.monotonic()) > 0:
                await self._bell.wait(left)
            self._due_at = math.inf
            await self._sweep_automatically()
            if not (self._settings.problem or self._held_s):  # a dry run may have come meanwhile
                await self._expire_backups(is_dry=False)
            try:
                if self._has_freed:
                    await self._shrink(ignore)
            except ProckeepError as error:
                log.warning("cannot return space: %s", error.message)
            self._plan(_LONGEST_REST_S)
            if (first_end := await self._store.read(retention.first_end)) is not None:
                self._plan(max(self._held_s, first_end + self._settings.current.retention.max_age - time.time()))

    async def prune(self, call: Call, request: requests.Prune) -> Pruned:
        """Answer `prune`, which applies the limits now."""
        swept = await self._tasks.shielded(
            self._dry_run() if request.dry_run else self._sweep_and_shrink(call.progress)
        )
        trimmed = sorted(swept.trimmed.difference(swept.removed))
        removed, expired = list(map(job_id, swept.removed)), await self._expire_backups(request.dry_run)
        return Pruned(request.dry_run, removed, list(map(job_id, trimmed)), swept.freed_bytes, expired)

    async def _expire_backups(self, is_dry: bool) -> list[str]:
        expired = await off_loop(partial(backups.expired, self._home, self._settings.current.retention.max_age))
        if expired and not is_dry:
            await off_loop(partial(backups.delete, expired))
        return [str(each.path) for each in expired]

    def _on_growth(self, event: OutputStored | SamplesStored) -> Coroutine[Any, Any, None] | None:
        """Sweep when enough is new. A flooding job waits for that sweep, and so for the room that it needs."""
        self._bytes_since_sweep += event.stored_bytes
        if self._bytes_since_sweep < self._settings.current.retention.job_cap // _SLACK:
            return None
        self._plan(_SOON_S, postpone=True)
        return self._sweep_automatically()

    def _on_new_limits(self, event: SettingsChanged) -> None:
        self._bytes_since_sweep = 0  # or a lower cap would make the next line sweep, in spite of a dry run
        self._plan(_SOON_S)

    def _on_removed(self, event: JobRemoved) -> None:
        self._has_freed = True
        self._plan(_SOON_S)

    def _on_index_changed(self, event: IndexChanged) -> None:
        self._bytes_since_sweep += event.stored_bytes
        if event.has_freed:
            self._on_freed()

    def _on_freed(self) -> None:
        self._has_freed = True
        self._plan(self._held_s)

    def _plan(self, seconds: float, postpone: bool = False) -> None:
        """Have a sweep after `seconds`. One that is due sooner stays, unless `postpone`."""
        due_at = time.monotonic() + min(max(seconds, _SOON_S), _LONGEST_REST_S)
        if postpone or due_at < self._due_at:
            self._due_at = due_at
            self._bell.ring()

    async def _sweep_automatically(self) -> None:
        try:
            if not self._settings.problem:  # nothing is deleted by limits that the user may not mean
                await self._sweep(ignore)
        except ProckeepError as error:
            log.warning("cannot apply retention: %s", error.message)

    async def _sweep_and_shrink(self, progress: Progress) -> SweepResult:
        swept = await self._sweep(progress)
        await self._shrink(progress)
        return swept

    async def _sweep(self, progress: Progress) -> SweepResult:
        async with self._sweeping:
            self._bytes_since_sweep = 0
            swept, limits = SweepResult(), self._limits()
            steps: Iterator[None] | None = None

            def step(db: Database) -> bool:
                """Take the sweep's next step, and return whether there was one."""
                nonlocal steps
                steps = steps or retention.sweep(db, limits, swept, self._jobs.extensions.before_removal)
                return next(steps, True) is None

            while await self._store.writer.commit(step):
                self._has_freed = True
                progress("pruning", swept.freed_bytes, 0)
            self._last_routine = max(self._last_routine, swept.last_routine)
        for event in (*swept.gaps, *map(OutputTrimmed, swept.trimmed), *map(JobRemoved, swept.removed)):
            self._feed.publish(event)
        await self._feed.publish_and_wait(HistorySwept(limits.ended_after))
        return swept

    async def _shrink(self, progress: Progress) -> None:
        self._has_freed = False
        while await self._store.writer.outside_transaction(retention.shrink):
            progress("returning space", 0, 0)

    async def _dry_run(self) -> SweepResult:
        """Sweep and roll back. The next real sweep is put off, so that the user can still change the limits."""
        self._dry_run_holds_until = time.monotonic() + _AFTER_DRY_RUN_S
        self._plan(_AFTER_DRY_RUN_S, postpone=True)
        swept, limits = SweepResult(), self._limits()

        def sweep_and_roll_back(db: Database) -> None:
            for _ in retention.sweep(db, limits, swept):
                pass
            db.rollback()

        await self._store.writer.commit(sweep_and_roll_back)
        return swept

    def _limits(self) -> Limits:
        caps = self._settings.current.retention
        backlogs = {job: each.attempt.output.backlog for job, each in self._jobs.runners.items() if each.attempt}
        spooled = {job: min(backlog, caps.spool_bound) for job, backlog in backlogs.items() if backlog}
        slack = caps.job_cap // _SLACK
        ended_after = time.time() - caps.max_age
        return Limits(caps.max_total_size - slack, caps.job_cap - slack, ended_after, spooled, self._last_routine)
