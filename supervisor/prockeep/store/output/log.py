"""Reading one job's stored output."""

import json
import math
import sqlite3
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import ColumnElement, func, select

from prockeep.model.cursors import Cursor, bad_cursor
from prockeep.model.errors import ProckeepError
from prockeep.model.output import Form, Piece, Stream
from prockeep.model.requests import NOW, START
from prockeep.store.db.statements import Database, Statement, constant, given
from prockeep.store.db.tables import bodies, chunks, jobs, logs
from prockeep.store.jobs.records import no_such_job
from prockeep.store.output.assembly import Tip
from prockeep.store.output.chunks import Chunk, Packed, Stage, unpack
from prockeep.text.reading import Reader

WITH_BODY = select(chunks, bodies.c.spans, bodies.c.body).join(bodies)

_OF_JOB = chunks.c.job == given("of")
_PASSES = (
    chunks.c.streams.op("&")(given("streams")) > 0,
    chunks.c.last_time >= given("since"),
    chunks.c.first_time <= given("until"),
)
_earlier = chunks.alias()
START_OF_CHUNK_AT = func.coalesce(
    select(func.max(_earlier.c.start))
    .where(_earlier.c.job == given("of"), _earlier.c.start <= given("offset"))
    .scalar_subquery(),
    0,
)
_STATE = Statement(select(logs, jobs.c.active).join(jobs).where(logs.c.job == given("of")))
_NEXT = Statement(
    WITH_BODY.where(
        _OF_JOB,
        chunks.c.start >= START_OF_CHUNK_AT,
        chunks.c.start < given("end"),
        chunks.c.start + chunks.c.size > given("offset"),
        *_PASSES,
    )
    .order_by(chunks.c.start)
    .limit(1)
)
_PREVIOUS = Statement(
    WITH_BODY.where(_OF_JOB, chunks.c.start < given("offset"), *_PASSES).order_by(chunks.c.start.desc()).limit(1)
)
_BEFORE_LINE = Statement(
    select(chunks.c.start)
    .where(_OF_JOB, chunks.c.first_line < given("line"))
    .order_by(chunks.c.first_line.desc(), chunks.c.start.desc())
    .limit(1)
)


class Filter(NamedTuple):
    streams: int = Stream.STDOUT | Stream.STDERR
    since: float = -math.inf
    until: float = math.inf

    @classmethod
    def of(cls, stream: str | None, since: datetime | None, until: datetime | None) -> "Filter":
        return cls(
            Stream[stream.upper()].value if stream else ALL.streams,
            since.timestamp() if since else ALL.since,
            until.timestamp() if until else ALL.until,
        )

    @property
    def is_one_stream(self) -> bool:
        return self.streams != ALL.streams

    def passes(self, piece: Piece) -> bool:
        return bool(piece.stream & self.streams) and self.since <= piece.time <= self.until


ALL = Filter()


def at_stage(stage: Stage) -> tuple[ColumnElement[bool], ...]:
    """The first term is the partial index's own."""
    return chunks.c.stage < constant(Stage.FINAL), chunks.c.stage == int(stage)


def packed_from(row: sqlite3.Row) -> Packed:
    return Packed(Chunk._make(row[name] for name in Chunk._fields), row["spans"], row["body"])


class Log:
    """The output as it stood when this was made. Chunks are found by offset, which no merge changes."""

    def __init__(self, db: Database, job: int) -> None:
        row = _STATE.row(db, of=job)
        if row is None:
            raise no_such_job(f"j{job}")
        self.job = job
        self.tip = Tip._make(row[name] for name in Tip._fields)
        self.is_complete = not row["active"]
        self._db = db
        self._gaps: list[list[int]] = json.loads(row["gaps"])

    @classmethod
    def if_present(cls, db: Database, job: int) -> "Log | None":
        """Open a job's log, or return None if the job has been removed during a walk over many."""
        try:
            return cls(db, job)
        except ProckeepError:
            return None

    def pieces(self, start: int = 0, end: int | None = None, wanted: Filter = ALL) -> Iterator[Piece]:
        """Yield the pieces between two offsets. With no `end`, the unfinished lines come last."""
        at, stop = start, self.tip.size if end is None else min(end, self.tip.size)
        while at < stop and (row := _NEXT.row(self._db, of=self.job, offset=at, end=stop, **wanted._asdict())):
            yield from _within(row, at, stop, wanted)
            at = row["start"] + row["size"]
        if end is None:
            yield from filter(wanted.passes, self.tip.unfinished())

    def backwards(self, start: int = 0, end: int | None = None, wanted: Filter = ALL) -> Iterator[Piece]:
        if end is None:
            yield from filter(wanted.passes, reversed(self.tip.unfinished()))
        at = self.tip.size if end is None else end
        while at > start and (row := _PREVIOUS.row(self._db, of=self.job, offset=at, **wanted._asdict())):
            yield from reversed(list(_within(row, start, at, wanted)))
            at = row["start"]

    def offset_of_line(self, line: int) -> int:
        """Find where a line begins; for one that is no longer stored, where its gap begins."""
        offset = _BEFORE_LINE.value(self._db, of=self.job, line=line) or 0
        for piece in self.pieces(offset, self.tip.size):
            if piece.line > line:
                break
            if piece.line == line or piece.line + piece.lines_ended > line:
                return next(each.offset for each in piece.split() if each.line == line)
            offset = piece.end
        return offset if line <= self.tip.lines else self.tip.size

    def dropped(self, start: int = 0, end: int | None = None) -> int:
        stop = self.tip.size if end is None else end
        return sum(max(0, min(stop, after) - max(start, before)) for before, after in self._gaps)

    def stretch(self, start: int, end: int | None) -> tuple[int, int | None]:
        """Return the first part of a range that has no gap in it."""
        for before, after in self._gaps:
            if before <= start:
                start = max(start, after if end is None else min(after, end))
            elif end is None or before < end:
                return start, before
        return start, end

    def final_offset(self, wanted: Filter = ALL) -> int | None:
        if not self.is_complete:
            return None
        if wanted.is_one_stream:
            last = next(self.backwards(max(0, self.tip.size - (4 << 20)), None, Filter(wanted.streams)), None)
            return last.end if last and last.form is Form.CLOSED else self.tip.size
        return self.tip.size

    def reader(self, cursor: Cursor, wanted: Filter = ALL) -> Reader:
        return Reader(cursor, self.final_offset(wanted), wanted.is_one_stream)

    def end_cursor(self) -> Cursor:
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


def _within(row: sqlite3.Row, start: int, end: int, wanted: Filter) -> Iterator[Piece]:
    for piece in unpack(packed_from(row)):
        if piece.offset >= end:
            break
        if piece.end > start and (wanted is ALL or wanted.passes(piece)):
            yield piece if start <= piece.offset and piece.end <= end else piece.clip(start, end)
