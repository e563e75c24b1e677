"""Compressing the output of ended jobs harder, while nothing else goes on."""

import asyncio
import time
from functools import partial

from prockeep.daemon.background.events import ChunksRepacked, IndexChanged
from prockeep.daemon.jobs.events import JobFinished, OutputStored
from prockeep.daemon.runtime.bell import Bell
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.runtime.feed import EventFeed
from prockeep.daemon.runtime.pool import BACKGROUND_LIMIT_S, WorkerPool
from prockeep.daemon.runtime.threads import INGEST_THREADS
from prockeep.store.db.connections import room_on_disk
from prockeep.store.maintenance import repacker, repacking

_QUIET_S = 2.0  # less than a worker stays, so that the one which has built the index does this too
_ROOM_NEEDED = 32 << 20  # or the work might be done only to be refused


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
            done = await self._pool.run(partial(repacker.repack, old), BACKGROUND_LIMIT_S, in_background=True)
            size = sum(each.packed.stored_bytes for each in done if each.packed)
            await self._store.writer.commit(partial(repacking.store_repacked, done=done), size)
            has_freed |= size > 0
        if has_freed:
            self._feed.publish(ChunksRepacked())
