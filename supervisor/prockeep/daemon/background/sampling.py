"""Sampling the CPU and memory of every job, for as long as any of its processes is left."""

import math
import time
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from prockeep.daemon.jobs.attempt import LiveAttempt
from prockeep.daemon.jobs.events import AttemptAttached, JobFinished, MainProcessGone, OutputStored, SamplesStored
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.keepers.orders import outcome_of
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.runtime.deadline import Bell
from prockeep.daemon.runtime.feed import EventFeed
from prockeep.daemon.runtime.tasks import off_loop
from prockeep.model.errors import ProckeepError
from prockeep.model.events import JobEvent
from prockeep.model.lifecycle import Trigger
from prockeep.store.jobs import samples
from prockeep.store.jobs.samples import StoredSample
from prockeep.system.census import Census
from prockeep.system.process import ProcessInfo

_FIRST_S = 0.5  # also while a job's memory leaps, since it may be killed for that before the next sample
_USUAL_S = 5.0
_IDLE_S = 30.0
_IDLE_AFTER_SAMPLES = 2
_IDLE_CPU_SHARE = 0.01
_IDLE_GROWTH = 1.02
_LEAP_BYTES_PER_S = 10e6


@dataclass
class _Meter:
    """The last sample of one attempt, and when its next is due."""

    attempt: LiveAttempt
    at: float  # of the last sample, or of the attempt's start
    cpu_s: float | None  # None for an adopted attempt, until it has been looked at
    rss_bytes: int = 0
    idle_samples: int = 0
    due_at: float = 0.0

    def plan(self, interval_s: float) -> None:
        """Set the next sample at a multiple of the interval, so that many jobs share one look and one commit."""
        self.due_at = (round(time.monotonic() / interval_s) + 1) * interval_s

    def read(self, job: int, members: list[ProcessInfo]) -> StoredSample | None:
        """Take a sample from the tree's members, and plan the next. An adopted attempt's first look gives none."""
        now = time.time()
        cpu_s = sum(each.cpu_s for each in members)
        rss_bytes = sum(each.rss_bytes for each in members)
        seconds = max(now - self.at, 0.001)
        used = None if self.cpu_s is None else max(0.0, cpu_s - self.cpu_s)
        is_idle = (used or 0) < _IDLE_CPU_SHARE * seconds and rss_bytes <= _IDLE_GROWTH * (self.rss_bytes or rss_bytes)
        is_leaping = used is not None and rss_bytes - self.rss_bytes > _LEAP_BYTES_PER_S * seconds
        self.idle_samples = self.idle_samples + 1 if is_idle else 0
        self.at, self.cpu_s, self.rss_bytes = now, cpu_s, rss_bytes
        if is_leaping:
            self.plan(_FIRST_S)
        else:
            self.plan(_IDLE_S if self.idle_samples > _IDLE_AFTER_SAMPLES else _USUAL_S)
        return StoredSample(job, now, seconds, used, rss_bytes) if members and used is not None else None


class SamplingTask:
    """Samples each attempt: often while its memory leaps, and seldom while it is idle."""

    is_busy = False

    def __init__(self, jobs: JobTable, store: Store, feed: EventFeed) -> None:
        self._jobs = jobs
        self._store = store
        self._feed = feed
        self._census = Census()
        self._meters: dict[int, _Meter] = {}
        self._bell = Bell()
        self._wakes_at = 0.0
        feed.subscribe(AttemptAttached, self._begin)
        feed.subscribe(OutputStored, self._on_output)
        feed.subscribe(MainProcessGone, self._end)
        feed.subscribe(JobFinished, self._forget)

    async def run(self) -> None:
        while True:
            self._wakes_at = min((each.due_at for each in self._meters.values()), default=math.inf)
            await self._bell.wait(self._wakes_at - time.monotonic())
            if due := {job: each for job, each in self._meters.items() if each.due_at <= time.monotonic()}:
                keepers = {each.attempt.keeper_pid: each.attempt.tree for each in due.values()}
                members = await off_loop(partial(self._census.members, keepers))
                running = {job: each for job, each in due.items() if self._meters.get(job) is each}
                await self._save([each.read(job, members[each.attempt.keeper_pid]) for job, each in running.items()])

    async def _save(self, taken: list[StoredSample | None]) -> None:
        if new := [each for each in taken if each]:
            size = samples.SAMPLE_BYTES * len(new)
            with suppress(ProckeepError):  # a full disk is kept for output and outcomes
                await self._store.writer.commit(partial(samples.add, new=new), size)
                self._feed.publish(SamplesStored(size))

    def _begin(self, event: AttemptAttached) -> None:
        if attempt := self._jobs.attempt(event.job):
            started_at = attempt.keeper.report.get("started_at") or 0
            meter = _Meter(attempt, started_at, 0.0 if time.time() - started_at < _USUAL_S else None)
            self._meters[event.job] = meter
            self._plan(meter, _FIRST_S)

    def _on_output(self, event: OutputStored) -> None:
        if (meter := self._meters.get(event.job)) and meter.idle_samples > _IDLE_AFTER_SAMPLES:
            meter.idle_samples = _IDLE_AFTER_SAMPLES
            self._plan(meter, _USUAL_S)

    def _plan(self, meter: _Meter, interval_s: float) -> None:
        meter.plan(interval_s)
        if meter.due_at < self._wakes_at:
            self._bell.ring()

    def _forget(self, event: JobEvent) -> None:
        self._meters.pop(event.job, None)

    def _end(self, event: MainProcessGone) -> Coroutine[Any, Any, None] | None:
        """Add the memory at which a job was killed for it, which its keeper has seen."""
        if not (meter := self._meters.get(event.job)):
            return None
        outcome = outcome_of(meter.attempt.keeper.report, self._jobs.record(event.job), rebooted=False)
        if outcome.trigger is not Trigger.OVER_MEMORY or not outcome.peak_rss_bytes:
            return None
        self._forget(event)
        used = max(0.0, outcome.cpu_s - meter.cpu_s) if outcome.cpu_s and meter.cpu_s is not None else 0.0
        at = max(outcome.time, meter.at + 0.001)
        return self._save([StoredSample(event.job, at, at - meter.at, used, outcome.peak_rss_bytes)])
