"""Plugging search into the supervisor. It builds the signatures of sealed chunks once capture has a quiet moment."""

import asyncio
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
from prockeep.daemon.runtime.tasks import INGEST_THREADS
from prockeep.search import blocks, indexing, signatures
from prockeep.search.queries import QUERIES

_QUIET_S = 0.3
_MOST_POSTPONEMENTS = 15  # times _QUIET_S
_WORTH_A_WORKER_BYTES = 8 << 20  # of live jobs' output; less is scanned in about ten milliseconds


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
        for kind in (JobFinished, JobRemoved, OutputTrimmed, ChunksRepacked):
            feed.subscribe(kind, lambda _: self._bell.ring())
        feed.subscribe(OutputStored, self._on_output)

    def _on_output(self, event: OutputStored) -> None:
        self._new_bytes += event.size
        if event.is_flood or self._new_bytes >= _WORTH_A_WORKER_BYTES:
            self._bell.ring()

    async def run(self) -> None:
        while True:
            await self._await_quiet()
            self.is_busy, self._new_bytes = True, 0
            try:
                await self._index_all()
            finally:
                self.is_busy = False
            await self._bell.wait()

    async def _await_quiet(self) -> None:
        for _ in range(_MOST_POSTPONEMENTS):
            await asyncio.sleep(_QUIET_S)
            if not await self._bell.wait(0):
                return

    async def _index_all(self) -> None:
        while waiting := await self._store.read(indexing.waiting, INGEST_THREADS):
            built: dict[int, bytes | None] = dict.fromkeys(waiting)
            if worth_it := {chunk: packed for chunk, packed in waiting.items() if indexing.is_worth_indexing(packed)}:
                build = partial(signatures.signatures, worth_it)
                built |= await self._pool.run(build, BACKGROUND_LIMIT_S, in_background=True)
            size = sum(len(bits or b"") for bits in built.values())
            await self._store.writer.commit(partial(indexing.store_signatures, built=built), size)
            self._feed.publish(IndexChanged(has_freed=False))
            await self._gather(only_full=True)
        await self._gather(only_full=False)

    async def _gather(self, only_full: bool) -> None:
        while due := await self._store.read(partial(blocks.next_gathering, only_full=only_full), INGEST_THREADS):
            await self._store.writer.commit(partial(blocks.gather, gathering=due), blocks.ROOM_NEEDED)
            self._feed.publish(IndexChanged(has_freed=True))
