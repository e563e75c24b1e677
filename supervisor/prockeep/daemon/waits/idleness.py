"""Telling when jobs have neither printed nor computed for a while."""

import asyncio
import time
from collections import deque
from functools import partial

from prockeep.daemon.jobs.attempt import LiveAttempt
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.runtime.tasks import off_loop
from prockeep.model.jobs import State
from prockeep.system.census import Census
from prockeep.system.process import ProcessInfo

LOOK_EVERY_S = 0.1

_WINDOW_S = 0.5
_TICKING_SHARE = 0.11  # of a core, over that window: timers and file watchers take less
_STARVED_LOOKS = 3


class _Activity:
    """When one attempt was last seen to compute."""

    def __init__(self) -> None:
        self.computed_at = time.monotonic()
        self._used = deque[tuple[float, float]]()  # the time of each look, and the CPU seconds by then
        self.runnable_looks = 0

    def note(self, members: list[ProcessInfo]) -> None:
        """Note a look at the tree. One that waits for a busy machine or its disk uses little CPU, but is at work."""
        now, used, looks = time.monotonic(), sum(each.cpu_s for each in members), self._used
        while len(looks) > 1 and now - looks[1][0] >= _WINDOW_S:
            looks.popleft()
        self.runnable_looks = self.runnable_looks + 1 if any(each.state in "RD" for each in members) else 0
        has_computed = False
        if looks and used > looks[-1][1]:
            then, before = looks[0]
            has_computed = used - before > _TICKING_SHARE * max(now - then, _WINDOW_S)
        if has_computed or self.runnable_looks >= _STARVED_LOOKS:
            self.computed_at = now
        looks.append((now, used))


class IdleWatch:
    """Tells whether some jobs are all idle at the same time. Several waits may share one."""

    def __init__(self, table: JobTable, jobs: list[int], seconds: float) -> None:
        self._table = table
        self._jobs = jobs
        self._seconds = max(seconds, LOOK_EVERY_S * _STARVED_LOOKS)
        self._census = Census()
        self._activity: dict[LiveAttempt, _Activity] = {}
        self._looking = asyncio.Lock()
        self._looked_at = 0.0
        self._busy_at = time.monotonic()
        self._is_met = False

    async def is_met(self) -> bool:
        async with self._looking:
            if not self._is_met and time.monotonic() - self._looked_at >= LOOK_EVERY_S:
                is_asleep = await self._look()
                self._is_met = is_asleep and self._looked_at - self._busy_at >= self._seconds
        return self._is_met

    def doing(self, attempt: LiveAttempt) -> str | None:
        """Say what keeps a job from being idle."""
        since = time.monotonic() - self._seconds
        activity = self._activity.get(attempt)
        if activity and (activity.runnable_looks or activity.computed_at > max(since, attempt.output.printed_at)):
            return "it still computes"
        return "it still prints" if attempt.output.printed_at > since else None

    async def _look(self) -> bool:
        """Note what the jobs have done since the last look, and return whether all of them sleep just now."""
        await self._table.store_resting(self._jobs)
        runners = [runner for job in self._jobs if (runner := self._table.runners.get(job)) and runner.record.live]
        attempts = [runner.attempt for runner in runners if runner.attempt]
        members = await off_loop(partial(self._census.members, {each.keeper_pid: each.tree for each in attempts}))
        self._looked_at = time.monotonic()
        if any(each.record.state is State.QUEUED for each in runners):
            self._busy_at = self._looked_at
        for attempt in attempts:
            activity = self._activity.setdefault(attempt, _Activity())
            activity.note(members[attempt.keeper_pid])
            printed_at = self._looked_at if attempt.output.backlog or attempt.has_ended else attempt.output.printed_at
            self._busy_at = max(self._busy_at, activity.computed_at, printed_at)
        return not any(self._activity[each].runnable_looks for each in attempts)
