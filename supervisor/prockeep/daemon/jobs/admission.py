"""What a job waits for before an attempt: its name, its backoff, the jobs that it comes after, and its queue."""

import math
import time
from collections.abc import Callable
from enum import Enum, auto

from prockeep.config.settings import SettingsFile
from prockeep.daemon.jobs.waiters import Waiters
from prockeep.daemon.runtime.feed import EventFeed, SettingsChanged
from prockeep.model.jobs import State
from prockeep.model.lifecycle import Trigger, Wanted
from prockeep.model.outcomes import Outcome, backoff_s
from prockeep.model.record import Record
from prockeep.store.db.statements import Database
from prockeep.store.jobs import records

_AFTER_GRACE_S = 20.0  # for the job that it replaces to be killed, and the last of that one's output stored


class Queues:
    """Counts the slots of each queue, and calls `on_turn` for a job that may take one."""

    def __init__(self, settings: SettingsFile, on_turn: Callable[[int], None]) -> None:
        self._settings = settings
        self._on_turn = on_turn
        self._running: dict[str, set[int]] = {}
        self._waiting: dict[str, list[int]] = {}

    def try_enter(self, queue: str, job: int) -> bool:
        """Take a slot, or else a place in line."""
        if job in self._running.get(queue, ()):
            return True
        line = self._waiting.setdefault(queue, [])
        if job not in line:
            line.append(job)
        if job not in self._next_up(queue):
            return False
        line.remove(job)
        self.occupy(queue, job)
        return True

    def occupy(self, queue: str, job: int) -> None:
        """Take a slot whether or not one is free, for a job that is running already."""
        self._running.setdefault(queue, set()).add(job)

    def leave(self, queue: str, job: int) -> None:
        self._running.get(queue, set()).discard(job)
        if job in self._waiting.get(queue, ()):
            self._waiting[queue].remove(job)
        if not (self._running.get(queue) or self._waiting.get(queue)):
            self._running.pop(queue, None)
            self._waiting.pop(queue, None)
        self.call_next()

    def call_next(self) -> None:
        for queue in self._waiting:
            for job in self._next_up(queue):
                self._on_turn(job)

    def _next_up(self, queue: str) -> list[int]:
        free = self._settings.current.queues.get(queue, 1) - len(self._running.get(queue, ()))
        return self._waiting[queue][: max(free, 0)]


class Hold(Enum):
    """Why a job has not begun its next attempt."""

    NAME = auto()  # the job that had its name is still stopping
    TURN = auto()


class Admission:
    """Holds each job back until its next attempt may begin."""

    def __init__(self, db: Database, settings: SettingsFile, waiters: Waiters, feed: EventFeed) -> None:
        self._db = db
        self._waiters = waiters
        self._queues = Queues(settings, on_turn=waiters.wake)
        feed.subscribe(SettingsChanged, lambda _: self._queues.call_next())

    async def wait(
        self,
        current: Callable[[], Record],
        predecessors: Callable[[Record], list[Record]],
        on_hold: Callable[[Hold], None],
    ) -> Outcome | None:
        """Return None once the job's next attempt may begin, or else how the job ends without one."""
        if earlier := predecessors(record := current()):
            on_hold(Hold.NAME)
            give_up_at = time.monotonic() + max(each.stop.grace for each in earlier if each.stop) + _AFTER_GRACE_S
            with self._waiters.watch(record.id, *(each.id for each in earlier)) as bell:
                while current().wanted is not Wanted.STOP and (earlier := predecessors(record)):
                    if time.monotonic() >= give_up_at:
                        error = f"it was to replace j{earlier[0].id}, which cannot be stopped"
                        return Outcome(Trigger.NOT_SPAWNED, time.time(), error=error)
                    await bell.wait(give_up_at - time.monotonic())
        return await self._wait_for_turn(current, on_hold)

    async def _wait_for_turn(self, current: Callable[[], Record], on_hold: Callable[[Hold], None]) -> Outcome | None:
        record = current()
        pending = list(record.spec.after) if record.attempt == 0 else []
        # Measured once, and bounded, so that a clock that jumps cannot stretch the wait.
        due_at = time.monotonic() + min(
            (record.retry_at or 0) - time.time(), backoff_s(record.spec, max(0, record.failures - 1))
        )
        with self._waiters.watch(record.id, *pending) as bell:
            while (record := current()).wanted is not Wanted.STOP:
                for job in list(pending):
                    earlier = records.find(self._db, job)
                    if failure := _failure(job, earlier):
                        return Outcome(Trigger.NOT_SPAWNED, time.time(), error=failure)
                    if earlier and not earlier.live:
                        pending.remove(job)
                backoff = due_at - time.monotonic() if record.state is State.BACKOFF else 0
                queue = record.spec.queue
                if backoff <= 0 and not pending and (not queue or self._queues.try_enter(queue, record.id)):
                    return None
                on_hold(Hold.TURN)
                await bell.wait(backoff if backoff > 0 else math.inf)
        return Outcome(Trigger.STOPPED, time.time())

    def occupy(self, record: Record) -> None:
        """Count an attempt that an earlier supervisor admitted."""
        if record.spec.queue:
            self._queues.occupy(record.spec.queue, record.id)

    def release(self, record: Record) -> None:
        if record.spec.queue:
            self._queues.leave(record.spec.queue, record.id)


def _failure(job: int, earlier: Record | None) -> str | None:
    """Say why a job can never run after an earlier one. None if that one is live, or has succeeded."""
    if earlier is None:
        return f"it was to run after j{job}, which has been removed"
    if earlier.live or (earlier.state is State.EXITED and earlier.exit_code == 0):
        return None
    ending = f"exited with code {earlier.exit_code}" if earlier.exit_code else f"ended as {earlier.state}"
    return f"it was to run after {earlier.label}, which {ending}"
