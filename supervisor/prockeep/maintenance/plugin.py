"""Plugging retention and repacking into the supervisor. A client runs the rest of this package on the files."""

import asyncio
import time
from functools import partial

from prockeep.daemon.core import Core
from prockeep.daemon.jobs.events import ChunksRepacked, IndexChanged, JobFinished, OutputStored
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.runtime.deadline import Bell
from prockeep.daemon.runtime.feed import EventFeed
from prockeep.daemon.runtime.pool import BACKGROUND_LIMIT_S, WorkerPool
from prockeep.daemon.runtime.tasks import INGEST_THREADS
from prockeep.maintenance import repacking
from prockeep.maintenance.retention_task import RetentionTask
from prockeep.model import requests
from prockeep.store.db.connections import room_on_disk

_QUIET_S = 2.0  # less than a worker stays, so that the one which has built the index does this too
_ROOM_NEEDED = 32 << 20  # or the work might be done only to be refused


def install(core: Core) -> None:
    retention = RetentionTask(core.home, core.jobs, core.store, core.settings, core.feed, core.tasks)
    core.background += [retention, RepackingTask(core.store, core.pool, core.feed)]
    core.operations[requests.Prune] = retention.prune


class RepackingTask:
    """Has a worker repack chunks whenever no job has ended or flooded for a moment."""

    def __init__(self, store: Store, pool: WorkerPool, feed: EventFeed) -> None:
        self.is_busy = False
        self._store = store
        self._pool = pool
        self._feed = feed
        self._bell = Bell()
        self._quiet_at = time.monotonic() + _QUIET_S
        feed.subscribe(JobFinished, lambda _: self._postpone())
        feed.subscribe(IndexChanged, lambda _: self._postpone())
        feed.subscribe(OutputStored, lambda event: self._postpone() if event.is_flood else None)

    async def run(self) -> None:
        while True:
            while (left := self._quiet_at - time.monotonic()) > 0:
                await asyncio.sleep(left)
            self.is_busy = True
            try:
                await self._repack_while_quiet()
            finally:
                self.is_busy = False
            await self._bell.wait()

    def _postpone(self) -> None:
        self._quiet_at = time.monotonic() + _QUIET_S
        self._bell.ring()

    async def _repack_while_quiet(self) -> None:
        if room_on_disk(self._store.path) < _ROOM_NEEDED:
            return
        has_freed = False
        while time.monotonic() >= self._quiet_at and (old := await self._store.read(repacking.waiting, INGEST_THREADS)):
            done = await self._pool.run(partial(repacking.repack, old), BACKGROUND_LIMIT_S, in_background=True)
            size = sum(each.packed.stored_bytes for each in done if each.packed)
            await self._store.writer.commit(partial(repacking.store_repacked, done=done), size)
            has_freed |= size > 0
        if has_freed:
            self._feed.publish(ChunksRepacked())
