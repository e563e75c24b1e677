"""Waking whoever waits for a job to change."""

import asyncio
import math
import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from prockeep.daemon.jobs.events import OutputAwaited
from prockeep.daemon.runtime.deadline import Bell
from prockeep.daemon.runtime.feed import EventFeed
from prockeep.model.events import JobEvent

_REMEMBERED_JOBS = 4096


class Waiters:
    """Rings the bells of those who watch a job, and remembers which jobs changed last."""

    def __init__(self, feed: EventFeed) -> None:
        feed.subscribe(JobEvent, lambda event: self.wake(event.job))
        self._bells: dict[int | None, set[Bell]] = {}
        self._feed = feed
        self._followers = Counter[int | None]()
        self._supervisor_id = os.urandom(4).hex()  # another supervisor's tokens mean nothing here
        self._count = 0
        self._forgotten = 0
        self._last_change: dict[int, int] = {}

    def wake(self, job: int) -> None:
        self._count += 1
        self._last_change.pop(job, None)
        self._last_change[job] = self._count
        if len(self._last_change) > _REMEMBERED_JOBS:
            self._forgotten = self._last_change.pop(next(iter(self._last_change)))
        for bell in (*self._bells.get(job, ()), *self._bells.get(None, ())):
            bell.ring()

    @contextmanager
    def watch(self, *jobs: int | None) -> Iterator[Bell]:
        """Give a bell that rings whenever one of the jobs changes. None stands for every job."""
        bell = Bell()
        for job in jobs:
            self._bells.setdefault(job, set()).add(bell)
        try:
            yield bell
        finally:
            for job in set(jobs):
                self._bells[job].discard(bell)
                if not self._bells[job]:
                    del self._bells[job]

    @contextmanager
    def follow(self, *jobs: int | None) -> Iterator[None]:
        """Have the output of some jobs stored as it comes, and so wake their watchers. None stands for every job."""
        self._followers.update(jobs)
        try:
            for job in jobs:
                self._feed.publish(OutputAwaited(job))
            yield
        finally:
            self._followers -= Counter(jobs)

    def is_followed(self, job: int) -> bool:
        return job in self._followers or None in self._followers

    async def until(self, job: int, holds: Callable[[], object], seconds: float = math.inf) -> bool:
        """Wait until a condition on a job holds, and return whether it did in time."""
        loop = asyncio.get_running_loop()
        give_up_at = loop.time() + seconds
        with self.watch(job) as bell:
            while not holds():
                if loop.time() >= give_up_at:
                    return False
                await bell.wait(give_up_at - loop.time())
        return True

    @property
    def token(self) -> str:
        """A mark of this moment, for a later call of `since`."""
        return f"{self._supervisor_id}.{self._count}"

    def since(self, token: str | None) -> list[int] | None:
        """List the jobs that changed after a token was given. None if that is not known."""
        life, _, count = (token or "").partition(".")
        if life != self._supervisor_id or not count.isdecimal() or len(count) > 18 or int(count) < self._forgotten:
            return None
        jobs = []
        for job, last in reversed(self._last_change.items()):
            if last <= int(count):
                break
            jobs.append(job)
        return jobs
