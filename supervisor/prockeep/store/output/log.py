"""Reading one job's stored output."""

import json
from collections.abc import Iterable, Iterator

from sqlalchemy import select

from prockeep.model.cursors import Cursor, bad_cursor
from prockeep.model.errors import ProckeepError
from prockeep.model.jobs import Job, number_of
from prockeep.model.output import Form, Piece
from prockeep.model.requests import NOW, START
from prockeep.secrets.finder import SecretFinder
from prockeep.store.db.statements import Database, Statement, given
from prockeep.store.db.tables import jobs, logs
from prockeep.store.jobs.records import no_such_job
from prockeep.store.output import screening
from prockeep.store.output.assembly import Tip
from prockeep.store.output.chunks import Packed, unpack
from prockeep.store.output.sources import ALL, ChunkSource, Filter, StoredChunks
from prockeep.text.reading import Reader
from prockeep.text.redaction import Redactor

_CONTEXT_BYTES = 16 << 10  # within which a private key begins and ends
_LOOK_BACK_BYTES = 4 << 20  # how far from the end a stream's last piece is looked for

_STATE = Statement(select(logs, jobs.c.active).join(jobs).where(logs.c.job == given("of")))


class Log:
    """One job's output, as it stood when this object was made.

    It finds chunks by offset, which no merge changes, so it stays valid while the job goes on.
    """

    def __init__(self, job: int, tip: Tip, is_complete: bool, gaps: list[list[int]], chunks: ChunkSource) -> None:
        self.job = job
        self.tip = tip
        self.is_complete = is_complete
        self.gaps = gaps
        self._chunks = chunks
        self._redactor: Redactor | None = None

    @classmethod
    def of(cls, db: Database, job: int) -> "Log":
        """Open a job's log for the present call, which may be one that gets it screened."""
        log, screen = cls.as_stored(db, job), screening.current.get()
        return log.redacted(finder) if screen and (finder := screen.finder(db, job)) else log

    @classmethod
    def as_stored(cls, db: Database, job: int) -> "Log":
        row = _STATE.row(db, of=job)
        if row is None:
            raise no_such_job(f"j{job}")
        tip = Tip._make(row[name] for name in Tip._fields)
        return cls(job, tip, not row["active"], json.loads(row["gaps"]), StoredChunks(db, job))

    @classmethod
    def if_present(cls, db: Database, job: int) -> "Log | None":
        """Open a job's log, or return None if the job has been removed during a walk over many."""
        try:
            return cls.of(db, job)
        except ProckeepError:
            return None

    def redacted(self, finder: SecretFinder) -> "Log":
        """Return this log with its secrets overwritten, each by as many bytes."""
        redactor = Redactor(finder)
        unfinished = {piece.stream.label: piece.data for piece in redactor.pieces(list(self.tip.unfinished()))}
        tip = self.tip._replace(stdout=unfinished.get("stdout", b""), stderr=unfinished.get("stderr", b""))
        log = Log(self.job, tip, self.is_complete, self.gaps, self._chunks)
        log._redactor = redactor
        return log

    def _unpack(self, packed: Packed) -> Iterable[Piece]:
        """Take a chunk's pieces. To redact them takes its neighbours too, since a key or a line can reach across."""
        if not self._redactor:
            return unpack(packed)
        chunk, pieces = packed.chunk, list(unpack(packed))
        earlier = self._chunks.preceding(chunk.start, ALL)
        before = list(_within(unpack(earlier), chunk.start - _CONTEXT_BYTES, chunk.start, ALL)) if earlier else []
        later = (
            self._chunks.following(chunk.end, self.tip.size, ALL) if self._redactor.may_go_on(before + pieces) else None
        )
        after = list(_within(unpack(later), chunk.end, chunk.end + _CONTEXT_BYTES, ALL)) if later else []
        return self._redactor.pieces(before + pieces + after)[len(before) : len(before) + len(pieces)]

    def pieces(self, start: int = 0, end: int | None = None, wanted: Filter = ALL) -> Iterator[Piece]:
        """Yield the pieces between two offsets. With no `end`, the unfinished lines come last."""
        at, stop = start, self.tip.size if end is None else min(end, self.tip.size)
        while at < stop and (packed := self._chunks.following(at, stop, wanted)):
            yield from _within(self._unpack(packed), at, stop, wanted)
            at = packed.chunk.end
        if end is None:
            yield from filter(wanted.passes, self.tip.unfinished())

    def backwards(self, start: int = 0, end: int | None = None, wanted: Filter = ALL) -> Iterator[Piece]:
        if end is None:
            yield from filter(wanted.passes, reversed(self.tip.unfinished()))
        at = self.tip.size if end is None else end
        while at > start and (packed := self._chunks.preceding(at, wanted)):
            yield from reversed(list(_within(self._unpack(packed), start, at, wanted)))
            at = packed.chunk.start

    def offset_of_line(self, line: int) -> int:
        """Find where a line begins; for one that is no longer stored, where its gap begins."""
        offset = self._chunks.start_before_line(line)
        for piece in self.pieces(offset, self.tip.size):
            if piece.line > line:
                break
            if piece.line == line or piece.line + piece.lines_ended > line:
                return next(each.offset for each in piece.split() if each.line == line)
            offset = piece.end
        return offset if line <= self.tip.lines else self.tip.size

    def dropped(self, start: int = 0, end: int | None = None) -> int:
        """Count the bytes between two offsets that are no longer stored."""
        stop = self.tip.size if end is None else end
        return sum(max(0, min(stop, after) - max(start, before)) for before, after in self.gaps)

    def stretch(self, start: int, end: int | None) -> tuple[int, int | None]:
        """Return the first part of a range that has no gap in it."""
        for before, after in self.gaps:
            if before <= start:
                start = max(start, after if end is None else min(after, end))
            elif end is None or before < end:
                return start, before
        return start, end

    def final_offset(self, wanted: Filter = ALL) -> int | None:
        """Return where the wanted output ends, or None while more can come."""
        if not self.is_complete:
            return None
        if wanted.is_one_stream:
            last = next(self.backwards(max(0, self.tip.size - _LOOK_BACK_BYTES), None, Filter(wanted.streams)), None)
            return last.end if last and last.form is Form.CLOSED else self.tip.size
        return self.tip.size

    def reader(self, cursor: Cursor, wanted: Filter = ALL) -> Reader:
        return Reader(cursor, self.final_offset(wanted), wanted.is_one_stream)

    def end_cursor(self) -> Cursor:
        """Return the cursor of a reader that has seen everything, including the unfinished lines."""
        reader = Reader(Cursor(self.job, self.tip.size))
        for piece in self.tip.unfinished():
            reader.advance(reader.row(piece))
        return reader.cursor

    def parse_cursor(self, text: str) -> Cursor:
        if text in (NOW, START):
            return self.end_cursor() if text == NOW else Cursor(self.job)
        cursor = Cursor.parse(text, self.job)
        if cursor.offset > self.tip.size:
            raise bad_cursor(text)
        return cursor


def _within(pieces: Iterable[Piece], start: int, end: int, wanted: Filter) -> Iterator[Piece]:
    for piece in pieces:
        if piece.offset >= end:
            break
        if piece.end > start and (wanted is ALL or wanted.passes(piece)):
            yield piece if start <= piece.offset and piece.end <= end else piece.clip(start, end)


def end_of_output(db: Database, job: Job) -> Cursor | None:
    """Give the cursor at the end of a job's stored output. None if the job has been removed."""
    return log.end_cursor() if (log := Log.if_present(db, number_of(job))) else None
