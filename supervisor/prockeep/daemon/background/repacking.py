"""Compressing the output of ended jobs harder, while nothing else goes on."""

import asyncio
from functools import partial

from prockeep.daemon.background.indexing import WORKER_LIMIT_S, IndexChanged
from prockeep.daemon.jobs.events import JobFinished, OutputStored
from prockeep.daemon.runtime.bell import Bell
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.runtime.feed import EventFeed
from prockeep.daemon.runtime.pool import WorkerPool
from prockeep.daemon.runtime.threads import INGEST_THREADS
from prockeep.store.output import repacking
from prockeep.store.output.chunks import repack

_QUIET_S = 2.0  # less than a worker stays, so that the one which has built the index does this too


class ChunksRepacked:
    """Some chunks have been packed harder, which has freed room."""


class RepackingTask:
    def __init__(self, store: Store, pool: WorkerPool, feed: EventFeed) -> None:
        self.is_busy = False
        self._store = store
        self._pool = pool
        self._feed = feed
        self._may_have_work = Bell()
        self._disturbed = Bell()
        feed.subscribe(JobFinished, self._on_change)
        feed.subscribe(IndexChanged, self._on_change)
        feed.subscribe(OutputStored, lambda event: self._disturbed.ring() if event.is_flood else None)

    def _on_change(self, event: object) -> None:
        self._may_have_work.ring()
        self._disturbed.ring()

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_QUIET_S)
            if await self._disturbed.wait(0):
                continue
            self.is_busy = True
            try:
                is_through = await self._repack_while_quiet()
            finally:
                self.is_busy = False
            if is_through:
                await self._may_have_work.wait()
                await self._disturbed.wait(0)

    async def _repack_while_quiet(self) -> bool:
        """Return whether all is done."""
        has_repacked = False
        while old := await self._store.read(repacking.waiting, INGEST_THREADS):
            new = await self._pool.run(partial(repack, old), WORKER_LIMIT_S, in_background=True)
            size = sum(packed.stored_bytes for packed in new.values())
            await self._store.writer.commit(partial(repacking.store_repacked, old=old, new=new), size)
            has_repacked = True
            if await self._disturbed.wait(0):
                break
        if has_repacked:
            self._feed.publish(ChunksRepacked())
        return not old
