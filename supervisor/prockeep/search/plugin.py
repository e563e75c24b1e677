"""Plugging search into the supervisor. It builds the signatures of sealed chunks once capture has a quiet moment."""

import asyncio
import math
import time
from collections.abc import Callable
from functools import partial

from prockeep.daemon.core import Core
from prockeep.daemon.jobs.events import (
    ChunksRepacked,
    IndexChanged,
    JobFinished,
    JobRemoved,
    OutputStored,
    OutputTrimmed,
)
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.runtime.deadline import Bell
from prockeep.daemon.runtime.feed import EventFeed
from prockeep.daemon.runtime.pool import BACKGROUND_LIMIT_S, WorkerPool
from prockeep.daemon.runtime.tasks import INGEST_THREADS, off_loop
from prockeep.search import blocks, indexing, signatures
from prockeep.search.queries import QUERIES
from prockeep.store.db.statements import Database

_QUIET_S = 0.3
_MOST_POSTPONEMENTS = 15  # times _QUIET_S
_WORTH_INDEXING_BYTES = 8 << 20  # of live jobs' output; less is scanned in about ten milliseconds
_WORTH_A_WORKER_BYTES = 256 << 10  # less is indexed before a worker could start
_WORTH_RETURNING_BYTES = 32 << 10  # of loose signatures; less room is soon used again
_REST_AFTER_HOLES = 50  # times as long as closing them took, since retention makes more with each job that it deletes


def install(core: Core) -> None:
    core.extensions.queries.update(QUERIES)
    core.background.append(IndexingTask(core.store, core.pool, core.feed))


class IndexingTask:
    """Builds signatures and gathers them into blocks. If it fails, searches stay right, and are only slower."""

    def __init__(self, store: Store, pool: WorkerPool, feed: EventFeed) -> None:
        self.is_busy = False
        self._store = store
        self._pool = pool
        self._feed = feed
        self._bell = Bell()
        self._new_bytes = 0
        self._holes_due_at = 0.0
        for kind in (JobFinished, JobRemoved, OutputTrimmed, ChunksRepacked):
            feed.subscribe(kind, lambda _: self._bell.ring())
        feed.subscribe(OutputStored, self._on_output)

    def _on_output(self, event: OutputStored) -> None:
        self._new_bytes += event.size
        if event.is_flood or self._new_bytes >= _WORTH_INDEXING_BYTES:
            self._bell.ring()

    async def run(self) -> None:
        while True:
            await self._await_quiet()
            self.is_busy, self._new_bytes = True, 0
            try:
                await self._index_all()
                rest_s = await self._close_holes()
            finally:
                self.is_busy = False
            await self._bell.wait(rest_s)

    async def _await_quiet(self) -> None:
        for _ in range(_MOST_POSTPONEMENTS):
            await asyncio.sleep(_QUIET_S)
            if not await self._bell.wait(0):
                return

    async def _index_all(self) -> None:
        total = 0
        while waiting := await self._store.read(indexing.waiting, INGEST_THREADS):
            build = partial(signatures.signatures, waiting)
            if sum(each.chunk.size for each in waiting.values()) < _WORTH_A_WORKER_BYTES:
                built = await off_loop(build, INGEST_THREADS)
            else:
                built = await self._pool.run(build, BACKGROUND_LIMIT_S, in_background=True)
            size = sum(len(bits or b"") for bits in built.values())
            await self._store.writer.commit(partial(indexing.store_signatures, built=built), size)
            self._feed.publish(IndexChanged(size, has_freed=False))
            total += size
            await self._gather(partial(blocks.next_of_loose, expects_more=True))
        if await self._gather(blocks.next_of_loose) and total >= _WORTH_RETURNING_BYTES:
            self._feed.publish(IndexChanged(0, has_freed=True))

    async def _close_holes(self) -> float:
        """Write the blocks again that deleted chunks have left. If it is too soon for that, say how long to wait."""
        if (began := time.monotonic()) < self._holes_due_at:
            return self._holes_due_at - began
        if await self._gather(blocks.next_with_holes):
            self._holes_due_at = began + _REST_AFTER_HOLES * (time.monotonic() - began)
            self._feed.publish(IndexChanged(0, has_freed=True))
        return math.inf

    async def _gather(self, choose: Callable[[Database], blocks.Gathering | None]) -> bool:
        """Write blocks for as long as any is chosen, and return whether there was one."""
        has_written = False
        while due := await self._store.read(choose, INGEST_THREADS):
            await self._store.writer.commit(partial(blocks.gather, gathering=due), blocks.MOST_BYTES)
            has_written = True
        return has_written
