"""Keeping one sink up to date. The backlog stays in the database, and a worker of its own does the sending."""

import asyncio
import logging
import math
import os
import random
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

from prockeep.config.settings import SettingsFile
from prockeep.daemon.jobs.events import JobFinished, OutputStored
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.runtime.deadline import Bell
from prockeep.daemon.runtime.feed import EventFeed, SettingsChanged
from prockeep.daemon.runtime.pool import WorkerPool
from prockeep.daemon.runtime.tasks import log_failure
from prockeep.fleet import shipments
from prockeep.fleet.access import with_variables_of
from prockeep.fleet.delivery import Courier, DeliveryReceipt
from prockeep.fleet.failures import REFUSED, UNAVAILABLE, Throttled, check_libraries
from prockeep.fleet.settings import FLEET_TABLE, OTLP
from prockeep.model.errors import ProckeepError
from prockeep.model.events import LifecycleEvent

T = TypeVar("T")

_GATHER_S = 1.0
_FIRST_PAUSE_S, _LONGEST_PAUSE_S, _PAUSE_WHILE_AWAITED_S = 1.0, 60.0, 2.0
_REQUEST_LIMIT_S = 180.0
_WORKER_IDLE_S = 90.0  # it takes a second to start
_EXPIRE_EVERY_S = 3600.0
_NEEDS_THE_USER = (REFUSED, "bad_config", "missing_extra")

log = logging.getLogger("prockeep")


class Shipper:
    """Sends one sink its backlog whenever there is one, and backs off while the server fails."""

    def __init__(
        self, sink: str, store: Store, settings: SettingsFile, feed: EventFeed, before_worker: Callable[[], object]
    ) -> None:
        self.sink = sink
        self.is_busy = False
        self.failure: ProckeepError | None = None  # of the last try
        self.last_error: tuple[str, float] | None = None
        self.waiting_flushes = 0
        self.progress_at = -math.inf
        self.variables = with_variables_of(os.environ, {})
        self._store = store
        self._settings = settings
        self._pool = WorkerPool(before_worker, size=1, idle_s=_WORKER_IDLE_S)
        self._work_bell, self._hurry_bell = Bell(), Bell()
        self._stepped = asyncio.Event()
        self._failures = 0
        self._expire_at = -math.inf
        self._has_begun = False
        self._is_hurried = False  # and no try has begun since
        for kind in (LifecycleEvent, OutputStored, JobFinished):
            feed.subscribe(kind, lambda _: self._work_bell.ring() if self.is_on else None)
        feed.subscribe(SettingsChanged, lambda _: self._on_settings())

    @property
    def is_on(self) -> bool:
        return self.sink in self._settings.current.of(FLEET_TABLE).sinks

    @property
    def is_refused(self) -> bool:
        """Whether shipping cannot go on until someone mends a setting. A try from before `hurry` does not tell."""
        return self.failure is not None and self.failure.code in _NEEDS_THE_USER and not self._is_hurried

    def hurry(self) -> None:
        """Cut any pause short, and try again now."""
        self._is_hurried = True
        self._work_bell.ring()
        self._hurry_bell.ring()

    async def next_step(self, seconds: float) -> None:
        """Wait until a request has been answered or has failed."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._stepped.wait(), seconds)

    async def publish(self) -> None:
        with suppress(ProckeepError):  # it is delivered, and shows within a second anyway
            await self._in_worker(Courier.publish)

    def close(self) -> None:
        self._pool.close()

    async def run(self) -> None:
        while True:
            try:
                await self._catch_up()
            except ProckeepError as error:
                self._note_failure(error)
                await self._pause(error)
            else:
                await self._work_bell.wait()
                await self._hurry_bell.wait(_GATHER_S)

    def _on_settings(self) -> None:
        self._expire_at = -math.inf
        self.hurry()

    async def _catch_up(self) -> None:
        if self.is_on and not self._has_begun:
            await self._store.writer.commit(partial(shipments.begin, sink=self.sink))
            self._has_begun = True
        try:
            while self.is_on and await self._has_work():
                self.is_busy = not self.failure  # a dead server does not keep the supervisor from idling out
                await self._send(Courier.send_events)
                await self._send(Courier.send_jobs)
        finally:
            self.is_busy = False
        self.failure = None
        may_delete = self._settings.current.of(FLEET_TABLE).max_age and not self._settings.problem
        if self.is_on and may_delete and self.progress_at > self._expire_at:
            await self._expire()

    async def _has_work(self) -> bool:
        output = self._settings.current.of(FLEET_TABLE).output
        return await self._store.read(partial(shipments.has_work, sink=self.sink, output=output))

    async def _send(self, step: Callable[[Courier], DeliveryReceipt | None]) -> None:
        if self._is_hurried:
            self._is_hurried, self.failure = False, None
        if not (self.is_on and (receipt := await self._in_worker(step))):
            return
        await self._store.writer.commit(receipt.store)
        self.failure, self._failures, self.progress_at = None, 0, time.monotonic()
        if receipt.rejection.reason:
            self.last_error = receipt.rejection.reason, time.time()
        self._announce_step()

    async def _expire(self) -> None:
        """Delete the sink's old history. A failure is only noted, since a writer may lack the right to delete."""
        self._expire_at = time.monotonic() + _EXPIRE_EVERY_S
        try:
            await self._in_worker(Courier.expire)
        except ProckeepError as error:
            self.last_error = f"cannot delete old history: {error}", time.time()

    async def _in_worker(self, step: Callable[[Courier], T]) -> T:
        check_libraries(self.sink)
        courier = Courier(self._store.path, self.sink, self._settings.current.of(FLEET_TABLE), self.variables)
        try:
            return await self._pool.run(partial(step, courier), _REQUEST_LIMIT_S)
        except TimeoutError:
            message = f"a request took over {_REQUEST_LIMIT_S:.0f} s"
            raise ProckeepError(UNAVAILABLE, message, "it is tried again") from None
        except ProckeepError:
            raise
        except Exception as error:
            log_failure(f"shipping to {self.sink}", error)
            raise ProckeepError("internal", f"prockeep met a fault: {type(error).__name__}", "see its log") from None

    def _note_failure(self, error: ProckeepError) -> None:
        if not self._failures:
            log.warning("cannot ship to %s: %s", self.sink, error.message)
        self.failure, self.last_error = error, (error.message, time.time())
        self._failures += 1
        self._announce_step()

    def _announce_step(self) -> None:
        self._stepped.set()
        self._stepped = asyncio.Event()

    async def _wait_as_asked(self, seconds: float) -> None:
        """Stay away for as long as a server has asked, unless it is no longer the one to send to."""
        until, address = time.monotonic() + seconds, self._settings.current.of(FLEET_TABLE).otlp
        while self._settings.current.of(FLEET_TABLE).otlp == address and (left := until - time.monotonic()) > 0:
            await self._hurry_bell.wait(left)

    async def _pause(self, error: ProckeepError) -> None:
        """Wait before the next try.

        OTLP forbids repeating a request that was refused, so that waits for a flush or for new settings.
        """
        if isinstance(error, Throttled) and error.pause_s:
            return await self._wait_as_asked(error.pause_s)
        longest = _PAUSE_WHILE_AWAITED_S if self.waiting_flushes else _LONGEST_PAUSE_S
        pause = min(_FIRST_PAUSE_S * 2 ** min(self._failures - 1, 10), longest) * random.uniform(0.5, 1)
        await self._hurry_bell.wait(math.inf if self.sink == OTLP and error.code == REFUSED else pause)
        return None
