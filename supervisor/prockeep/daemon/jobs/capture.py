"""Moving one attempt's output from its keeper's spool into the database."""

import asyncio
import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from prockeep.config.settings import SettingsFile
from prockeep.daemon.jobs.events import OutputStored
from prockeep.daemon.keepers.connection import KeeperGone
from prockeep.daemon.keepers.handle import KeeperHandle
from prockeep.daemon.output import spool_reader
from prockeep.daemon.output.ingest import BATCH_BYTES, Ingest, IngestBatch
from prockeep.daemon.runtime.deadline import Deadline
from prockeep.daemon.runtime.feed import EventFeed
from prockeep.daemon.runtime.tasks import INGEST_THREADS, Tasks, off_loop
from prockeep.keeper.spool import Mark
from prockeep.model.errors import ProckeepError
from prockeep.store.db.writer import Writer
from prockeep.terminal.live import LiveTerminal

_SMALL_BYTES = 32 << 10  # prepared on the loop, and stored even on a nearly full disk
_GATHER_S = 0.025  # between commits of a job that prints line by line, while someone follows it
_REST_S = 15.0  # while nobody does: the spool holds it safely, and a commit writes some 50 KB however little it has
_LEAST_REST_S = 1.0  # for a job that prints seldom
_RETRY_S = 1.0
_FLOOD_BYTES = 1 << 20
_MOST_AHEAD = 4
_CATCH_UP_BYTES = 8 << 20

log = logging.getLogger("prockeep")


class Capture:
    """Decides when an attempt's output is due, and commits it in batches."""

    def __init__(
        self,
        keeper: KeeperHandle,
        ingest: Ingest,
        writer: Writer,
        settings: SettingsFile,
        feed: EventFeed,
        tasks: Tasks,
        is_followed: Callable[[], bool],
    ) -> None:
        self.answers_typed = 0  # to the job's terminal queries
        self._next_store_at = -math.inf
        self._rests_until: float | None = None
        self._is_followed = is_followed
        self._printed_at = time.monotonic()
        self._refusal: ProckeepError | None = None
        self._keeper = keeper
        self._ingest = ingest
        self._writer = writer
        self._settings = settings
        self._feed = feed
        self._tasks = tasks
        self._storing = asyncio.Lock()
        self._ahead: list[asyncio.Task[IngestBatch]] = []
        if self.backlog:  # it came while there was no supervisor
            self._rests_until = 0.0

    @property
    def terminal(self) -> LiveTerminal | None:
        return self._ingest.terminal

    @property
    def backlog(self) -> int:
        """The bytes that wait in the spool."""
        return max(0, self._keeper.report.get("end", 0) - self._ingest.mark.position)

    @property
    def stored_size(self) -> int:
        return self._ingest.mark.size

    @property
    def printed_at(self) -> float:
        """When the job last printed. One that is far ahead of the store counts as printing."""
        return time.monotonic() if self.backlog > _SMALL_BYTES else self._printed_at

    @property
    def is_resting(self) -> bool:
        """Whether output may be left in the spool, since the keeper will say when it becomes pressing."""
        report = self._keeper.report
        has_query = report.get("query_end", 0) > self._ingest.mark.position
        return 0 < self.backlog < report.get("batch_bytes", 0) and self._keeper.is_connected and not has_query

    def plan(self) -> float:
        """Return the seconds until the next batch is due. News of the keeper, or `hurry`, may bring that forward."""
        if not self.backlog:
            return math.inf
        due_at, now = self._next_store_at, time.monotonic()
        if self.is_resting and not (self._refusal or self._is_followed()):
            if self._rests_until is None:
                self._rests_until = max(now + _LEAST_REST_S, self._next_store_at + _REST_S)
            due_at = max(due_at, self._rests_until)
        return due_at - now

    def hurry(self) -> None:
        """Make output that is resting in the spool due now."""
        if self._rests_until:
            self._rests_until = 0.0
            self._keeper.bell.ring()

    def peek(self, position: int) -> tuple[list[bytes], int]:
        """Give each stream's output that waits in the spool after a position, and where the spool ends."""
        end, floor = self._extent()
        return self._ingest.peek(position, end, floor), end

    async def store_due(self) -> None:
        if self._rests_until is not None and self.is_resting:  # the keeper has said nothing of the later lines
            with suppress(KeeperGone, ProckeepError):
                await Deadline(0).or_none(self._keeper.ask("sync"), overtime=0)
        await self.store_next()

    async def catch_up(self, sync: bool = True, in_full: bool = False) -> None:
        """Make what the job has printed by now readable. Unless `in_full`, not if it is far ahead of the store."""
        with suppress(KeeperGone):
            if sync and self._keeper.is_connected and self.backlog < _CATCH_UP_BYTES:
                await self._sync()
        end = self._keeper.report.get("end", 0)
        while self._ingest.mark.position < end and (in_full or self.backlog < _CATCH_UP_BYTES):
            if not await self._tasks.shielded(self.store_next()):
                return

    async def store_the_end(self) -> None:
        """Store all that the main process wrote; or all there is, once the keeper has gone."""
        report = self._keeper.report
        end = report.get("end", 0) if self._keeper.is_gone else report.get("ending_position", 0)
        while self._ingest.mark.position < end:
            if not await self.store_next() and self._refusal:
                raise self._refusal

    async def store_next(self) -> bool:
        """Store one batch, if any waits. False if the database refused it."""
        async with self._storing:
            self._rests_until = None
            try:
                if self.backlog:
                    await self._store()
            except ProckeepError as error:
                if error.code == "storage_full" and self._keeper.has_ended and await self._drop_for_room():
                    return True
                if self._next_store_at < time.monotonic() - _RETRY_S:
                    log.warning("cannot store the output of j%d: %s", self._ingest.job, error.message)
                self._keeper.tell("stored", mark=self._ingest.mark, draining=False)
                self._next_store_at, self._refusal = time.monotonic() + _RETRY_S, error
                return False
        return True

    def closing_batch(self) -> IngestBatch:
        """Make the batch that ends the unfinished lines."""
        return self._ingest.closing(self._settings.current.retention.chunk_size)

    async def close(self) -> None:
        """Let go of the keeper and the terminal, once no batch is being stored."""
        async with self._storing:
            self._keeper.close()
            if self._ingest.terminal:
                self._ingest.terminal.close()
                self._ingest.terminal = None

    async def _sync(self) -> None:
        try:
            await self._keeper.ask("sync")
        except asyncio.CancelledError:
            self.hurry()  # the keeper may be frozen, and the next call should not wait for it again
            raise

    async def _store(self) -> None:
        ingest, caps = self._ingest, self._settings.current.retention
        end, floor = self._extent()
        is_small = ingest.waiting_bytes(end, floor) <= _SMALL_BYTES
        prepare = partial(ingest.prepare, end, floor, caps.chunk_size)
        ahead = [] if is_small else self._ahead
        self._ahead = []  # batches that were prepared ahead are valid only if this commit succeeds
        if ahead:
            batch = await ahead.pop(0)
        else:
            batch = prepare() if is_small else await off_loop(prepare, INGEST_THREADS)
        if not ingest.terminal:  # an emulator must not run ahead of its answers
            self._prepare_ahead(ahead, batch, prepare, end - batch.mark.position)
        # Before the commit: after it, a new supervisor would not see the query again.
        for position, answer in ingest.terminal.take_answers() if ingest.terminal else ():
            self._keeper.tell("answer", position=position, data=answer.decode("latin-1"))
            self.answers_typed += 1
        if printed := batch.mark.size - ingest.mark.size:
            is_latest = batch.mark.position == self._extent()[0] and self._keeper.is_connected
            quiet_s = self._keeper.report.get("quiet_s") if is_latest else None
            self._printed_at = time.monotonic() if quiet_s is None else self._keeper.heard_at - quiet_s
        size = batch.stored_bytes + len(batch.tip.stdout) + len(batch.tip.stderr)
        commit = self._writer.commit_small if is_small else self._writer.commit
        await commit(batch.store, None if is_small and self._keeper.has_ended else size)
        # Under a tiny cap a small batch may be the whole spool, for which the job is waiting.
        may_gather = batch.mark.position - ingest.mark.position < min(_FLOOD_BYTES, caps.spool_bound // 2)
        ingest.accept(batch)
        self._ahead = ahead
        self._keeper.tell("stored", mark=batch.mark, draining=True)
        self._refusal, self._next_store_at = None, time.monotonic() + (_GATHER_S if may_gather else 0)
        if not is_small and self._keeper.is_gone:
            await off_loop(partial(spool_reader.delete_before, self._keeper.folder, batch.mark.position))
        if gap := batch.gap:
            self._feed.publish(gap)
        await self._feed.publish_and_wait(
            OutputStored(ingest.job, printed, batch.stored_bytes, is_flood=not may_gather, chunks=batch.chunks)
        )

    def _prepare_ahead(
        self,
        ahead: list[asyncio.Task[IngestBatch]],
        batch: IngestBatch,
        prepare: Callable[..., IngestBatch],
        waiting: int,
    ) -> None:
        """Compress a flood's next batches while this one commits, which now and then waits for the disk."""

        async def prepare_after(earlier: asyncio.Task[IngestBatch] | None) -> IngestBatch:
            return await off_loop(partial(prepare, after=await earlier if earlier else batch), INGEST_THREADS)

        while len(ahead) < _MOST_AHEAD and waiting - len(ahead) * BATCH_BYTES > _FLOOD_BYTES:
            ahead.append(self._tasks.spawn(prepare_after(ahead[-1] if ahead else None)))

    async def _drop_for_room(self) -> bool:
        """Drop some of an ended attempt's output. It cannot wait for room, since its outcome comes only after it."""
        end, floor = self._extent()
        if not self._ingest.waiting_bytes(end, floor):
            return False
        mark = await off_loop(partial(self._ingest.shed, end, floor))
        self._keeper.tell("stored", mark=mark, draining=False)
        if self._keeper.is_gone:
            spool_reader.delete_before(self._keeper.folder, mark.position)
        return True

    def _extent(self) -> tuple[int, Mark]:
        """Return where the spool ends, and the mark before which it is gone."""
        report = self._keeper.report
        return report.get("end", 0), Mark(*report.get("floor", ()))
