"""Sampling the CPU and memory of every job, for as long as any of its processes is left."""

import math
import time
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from prockeep.daemon.jobs.attempt import LiveAttempt
from prockeep.daemon.jobs.events import AttemptAttached, JobFinished, MainProcessGone, OutputStored, SamplesStored
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.keepers.orders import outcome_of
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.runtime.deadline import Bell, next_multiple
from prockeep.daemon.runtime.feed import EventFeed
from prockeep.daemon.runtime.tasks import off_loop
from prockeep.model.errors import ProckeepError
from prockeep.model.events import JobEvent
from prockeep.model.lifecycle import Trigger
from prockeep.store.jobs import samples
from prockeep.store.jobs.samples import StoredSample
from prockeep.system import backend
from prockeep.system.census import Census
from prockeep.system.process import ProcessInfo
from prockeep.system.tree import Tree

_FIRST_S = 0.5  # also while a job's memory leaps, since it may be killed for that before the next sample
_USUAL_S = 5.0
_IDLE_S = 30.0
_IDLE_AFTER_SAMPLES = 2
_IDLE_CPU_SHARE = 0.01
_IDLE_GROWTH = 1.02
_LEAP_BYTES_PER_S = 10e6
_NEWS_BYTES = 10e6
_LOOK_S, _JOBS_PER_LOOK = 2.5, 25


class _Look(NamedTuple):
    at: float
    cpu_s: float | None  # None for an adopted attempt, until it has been looked at
    rss_bytes: int


@dataclass
class _Meter:
    """The last sample of one attempt, and when it is next looked at. A look between samples is stored if it is news."""

    attempt: LiveAttempt
    sampled: _Look  # or else the attempt's start
    looked: _Look | None = None  # since then
    peak_bytes: int = 0
    idle_samples: int = 0
    sample_at: float = 0.0
    due_at: float = 0.0

    def plan(self, interval_s: float, look_s: float) -> None:
        self.sample_at = next_multiple(interval_s, at_least_s=interval_s / 2)
        self._plan_look(look_s)

    def _plan_look(self, look_s: float) -> None:
        self.due_at = min(self.sample_at, next_multiple(look_s, at_least_s=look_s / 2))

    def read(self, job: int, members: list[ProcessInfo], peak_bytes: int, look_s: float) -> list[StoredSample]:
        """Take samples from the tree's members, and plan the next look. An adopted attempt's first look gives none."""
        now = _Look(time.time(), sum(each.cpu_s for each in members), sum(each.rss_bytes for each in members))
        last, self.looked = self.looked or self.sampled, now
        if peak_bytes > max(self.peak_bytes, now.rss_bytes):  # it came and went since the last look
            now = now._replace(rss_bytes=peak_bytes)
        self.peak_bytes = max(self.peak_bytes, now.rss_bytes)
        growth = now.rss_bytes - last.rss_bytes
        if growth < _NEWS_BYTES and time.monotonic() < self.sample_at:
            self._plan_look(look_s)
            return []
        is_first_look = self.sampled.cpu_s is None
        taken = [
            self._sample(job, look)
            for look in (last, now)
            if look is not self.sampled and (look is now or growth >= _NEWS_BYTES)
        ]
        if growth > _LEAP_BYTES_PER_S * (now.at - last.at) and not is_first_look:
            self.plan(_FIRST_S, look_s)
        else:
            self.plan(_IDLE_S if self.idle_samples > _IDLE_AFTER_SAMPLES else _USUAL_S, look_s)
        return taken if members and not is_first_look else []

    def _sample(self, job: int, look: _Look) -> StoredSample:
        before, self.sampled, self.looked = self.sampled, look, None
        seconds, used = max(look.at - before.at, 0.001), max(0.0, (look.cpu_s or 0) - (before.cpu_s or 0))
        has_grown = look.rss_bytes > _IDLE_GROWTH * (before.rss_bytes or look.rss_bytes)
        self.idle_samples = 0 if has_grown or used >= _IDLE_CPU_SHARE * seconds else self.idle_samples + 1
        return StoredSample(job, look.at, seconds, used, look.rss_bytes)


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
                found = await off_loop(partial(self._look, keepers))
                running = {job: each for job, each in due.items() if self._meters.get(job) is each}
                await self._save(
                    [
                        sample
                        for job, each in running.items()
                        for sample in each.read(job, *found[each.attempt.keeper_pid], self._look_s)
                    ]
                )

    @property
    def _look_s(self) -> float:
        """The time between looks, which grows with the number of jobs so that their cost does not."""
        return min(_IDLE_S, _LOOK_S * (1 + len(self._meters) // _JOBS_PER_LOOK))

    def _look(self, keepers: dict[int, Tree]) -> dict[int, tuple[list[ProcessInfo], int]]:
        """List each tree's members, and the most memory that the kernel has seen in any one of them."""
        members = self._census.members(keepers)
        return {
            pid: (tree, max((backend.peak_rss(each.pid) for each in tree), default=0)) for pid, tree in members.items()
        }

    async def _save(self, new: list[StoredSample]) -> None:
        if new:
            size = samples.SAMPLE_BYTES * len(new)
            with suppress(ProckeepError):  # a full disk is kept for output and outcomes
                await self._store.writer.commit(partial(samples.add, new=new), size)
                self._feed.publish(SamplesStored(size))

    def _begin(self, event: AttemptAttached) -> None:
        if attempt := self._jobs.attempt(event.job):
            started_at = attempt.keeper.report.get("started_at") or 0
            meter = _Meter(attempt, _Look(started_at, 0.0 if time.time() - started_at < _USUAL_S else None, 0))
            self._meters[event.job] = meter
            self._plan(meter, _FIRST_S)

    def _on_output(self, event: OutputStored) -> None:
        if (meter := self._meters.get(event.job)) and meter.idle_samples > _IDLE_AFTER_SAMPLES:
            meter.idle_samples = _IDLE_AFTER_SAMPLES
            self._plan(meter, _USUAL_S)

    def _plan(self, meter: _Meter, interval_s: float) -> None:
        meter.plan(interval_s, self._look_s)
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
        last = meter.sampled
        used = max(0.0, outcome.cpu_s - last.cpu_s) if outcome.cpu_s and last.cpu_s is not None else 0.0
        at = max(outcome.time, last.at + 0.001)
        return self._save([StoredSample(event.job, at, at - last.at, used, outcome.peak_rss_bytes)])
