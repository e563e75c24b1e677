"""Turning a stretch of spool into one transaction's worth of chunks."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from prockeep.daemon.output.spool_reader import Damaged, Dropped, read_spool
from prockeep.keeper.spool import OUTPUT_KINDS, Mark, RecordKind, SpoolRecord
from prockeep.model.events import Gap
from prockeep.model.output import Stream
from prockeep.store.db.statements import Database
from prockeep.store.jobs import journal
from prockeep.store.output import appending, screens
from prockeep.store.output.assembly import Assembler, Tip
from prockeep.store.output.chunks import Draft, Packed, pack
from prockeep.terminal.emulator import Snapshot
from prockeep.terminal.live import LiveTerminal

BATCH_BYTES = 4 << 20
_BATCH_RECORDS = 5000
_EMULATING_S = 0.05  # some sequences take the emulator a thousand times as long as text
_STREAMS = {RecordKind.STDOUT.value: Stream.STDOUT, RecordKind.STDERR.value: Stream.STDERR}
_COMPRESSION_THREAD = ThreadPoolExecutor(1, "compress")


@dataclass
class IngestBatch:
    """One transaction's worth of output. Nothing in it counts until `store` has committed."""

    job: int
    attempt: int
    chunk_size: int
    tip: Tip
    mark: Mark
    chunks: list[Packed] = field(default_factory=list)
    gaps: list[tuple[int, int]] = field(default_factory=list)
    gap_reason: str = "spool overflow"
    receipts: list[Any] = field(default_factory=list)
    snapshot: Snapshot | None = None

    @property
    def stored_bytes(self) -> int:
        return sum(packed.stored_bytes for packed in self.chunks)

    @property
    def gap(self) -> Gap | None:
        return Gap(self.job, self.gap_reason, sum(end - start for start, end in self.gaps)) if self.gaps else None

    def store(self, db: Database, is_last: bool = False) -> None:
        if self.chunks or is_last:
            appending.append(db, self.job, self.chunks, self.chunk_size, is_last)
        appending.save_tip(db, self.job, self.tip, (self.attempt, *self.mark))
        if gap := self.gap:
            appending.add_gaps(db, self.job, self.gaps)
            journal.add_event(db, gap)
        for request, result in self.receipts:
            journal.add_receipt(db, self.job, request, result)
        if self.snapshot:
            screens.save_snapshot(db, self.job, self.tip.size + len(self.tip.stdout), self.snapshot)


class Ingest:
    """Knows how far an attempt's spool is stored, and prepares the batches that follow."""

    def __init__(self, db: Database, job: int, attempt: int, folder: str, width: int) -> None:
        self._tip, (stored_attempt, *mark) = appending.read_tip(db, job)
        self.mark = Mark(*mark) if stored_attempt == attempt else Mark()
        self.terminal: LiveTerminal | None = None
        if stored_attempt != attempt:
            self._tip = self._tip._replace(width=width)
        self.job = job
        self._attempt = attempt
        self._folder = folder
        self._shed_to = Mark()

    def prepare(self, end: int, floor: Mark, chunk_size: int, after: IngestBatch | None = None) -> IngestBatch:
        """Read and compress the next batch. With `after`, go on from a batch that is still being committed."""
        tip, mark = (after.tip, after.mark) if after else (self._tip, self.mark)
        batch = IngestBatch(self.job, self._attempt, chunk_size, tip, mark)
        assembler = Assembler(tip, chunk_size)
        position, size = mark.position, mark.size
        room, give_way_at = min(BATCH_BYTES, 16 * chunk_size), time.monotonic() + _EMULATING_S
        for count, entry in enumerate(read_spool(self._folder, position, end, max(floor, self._shed_to))):
            if isinstance(entry, SpoolRecord):
                self._take(entry, assembler, batch)
                position, room = entry.end, room - len(entry.payload)
                size += len(entry.payload) if entry.kind in OUTPUT_KINDS else 0
            elif isinstance(entry, Dropped):
                assembler.skip(entry.floor.size - size, entry.floor.newlines - mark.newlines - assembler.newlines)
                position, size = entry.floor.position, max(size, entry.floor.size)
            else:
                assembler.skip(entry.size, entry.newlines)
                position, size, batch.gap_reason = entry.end, size + entry.size, "damaged spool"
            if room <= 0 or count >= _BATCH_RECORDS or (self.terminal and time.monotonic() > give_way_at):
                break
        batch.mark = Mark(position, size, mark.newlines + assembler.newlines)
        batch.snapshot = self.terminal.snapshot_if_due(position) if self.terminal else None
        return _finished(batch, assembler)

    def peek(self, position: int, end: int, floor: Mark) -> list[bytes]:
        """Read each stream on from a position at which its lines had ended, and store nothing."""
        is_from_tip = position <= self.mark.position
        parts = {Stream.STDOUT: [self._tip.stdout * is_from_tip], Stream.STDERR: [self._tip.stderr * is_from_tip]}
        for entry in read_spool(self._folder, max(position, self.mark.position), end, floor):
            if isinstance(entry, SpoolRecord) and (stream := _STREAMS.get(entry.kind)):
                parts[stream].append(entry.payload)
        return [text for each in parts.values() if (text := b"".join(each))]

    def closing(self, chunk_size: int) -> IngestBatch:
        """Make the batch that ends the unfinished lines, once the streams have ended."""
        assembler = Assembler(self._tip, chunk_size)
        assembler.close_lines()
        batch = IngestBatch(self.job, self._attempt, chunk_size, self._tip, self.mark)
        batch.snapshot = self.terminal.snapshot_if_due(self.mark.position, is_last=True) if self.terminal else None
        return _finished(batch, assembler)

    def accept(self, batch: IngestBatch) -> None:
        """Move past a batch that has been committed."""
        self._tip, self.mark = batch.tip, batch.mark
        if self.terminal and batch.snapshot:
            self.terminal.note_saved()

    def shed(self, end: int, floor: Mark) -> Mark:
        """Give up the older half of what waits, for want of room. The end of a log says the most."""
        mark = max(self.mark, self._shed_to)
        half = (max(mark, floor).position + end) // 2
        for entry in read_spool(self._folder, mark.position, end, floor):
            if isinstance(entry, SpoolRecord):
                mark = mark.after(entry)
            else:
                mark = mark._replace(position=entry.end) if isinstance(entry, Damaged) else entry.floor
            if mark.position > half:
                break
        self._shed_to = mark
        return mark

    def waiting_bytes(self, end: int, floor: Mark) -> int:
        return max(0, end - max(self.mark, floor, self._shed_to).position)

    def _take(self, record: SpoolRecord, assembler: Assembler, batch: IngestBatch) -> None:
        if stream := _STREAMS.get(record.kind):
            assembler.add(stream, record.time, record.payload)
            if self.terminal:
                self.terminal.feed(record.end, record.payload)
        elif pair := _pair(record.payload):
            if record.kind == RecordKind.RECEIPT and isinstance(pair[0], str):
                batch.receipts.append(pair)
            elif record.kind == RecordKind.RESIZE and self.terminal and all(each in range(1, 1 << 16) for each in pair):
                self.terminal.resize(record.end, *pair)
                assembler.width = pair[1]


def _pair(payload: bytes) -> list[Any] | None:
    """Decode a record that holds two values. None if it is damaged, or of a kind that a later release adds."""
    try:
        value = json.loads(payload)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, list) and len(value) == 2 else None


def _finished(batch: IngestBatch, assembler: Assembler) -> IngestBatch:
    """Compress a batch's chunks, on two threads if there are several."""
    drafts = assembler.cutter.drafts()
    half = len(drafts) // 2
    others = _COMPRESSION_THREAD.submit(_pack_all, drafts[half:]) if half > 1 else None
    batch.chunks = _pack_all(drafts[:half]) + (others.result() if others else _pack_all(drafts[half:]))
    batch.tip, batch.gaps = assembler.tip, assembler.gaps
    return batch


def _pack_all(drafts: list[Draft]) -> list[Packed]:
    return [pack(draft) for draft in drafts]
