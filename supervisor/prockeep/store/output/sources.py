"""Where a log's chunks come from."""

import math
import sqlite3
from datetime import datetime
from typing import NamedTuple, Protocol

from sqlalchemy import ColumnElement, func, select

from prockeep.model.output import Piece, Stream
from prockeep.store.db.statements import Database, Statement, constant, given
from prockeep.store.db.tables import bodies, chunks
from prockeep.store.output.chunks import Chunk, Packed, Stage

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
    """Which output is wanted: that of some streams, between two times."""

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
    """Build the conditions for the chunks at a stage. The first lets SQLite use the partial index."""
    return chunks.c.stage < constant(Stage.FINAL), chunks.c.stage == int(stage)


def packed_from(row: sqlite3.Row) -> Packed:
    return Packed(Chunk._make(row[name] for name in Chunk._fields), row["spans"], row["body"])


class ChunkSource(Protocol):
    """One job's chunks. It may pass over those in which nothing is `wanted`."""

    def following(self, offset: int, end: int, wanted: Filter) -> Packed | None:
        """Return the first chunk that has any output between two offsets."""

    def preceding(self, offset: int, wanted: Filter) -> Packed | None:
        """Return the last chunk that begins before an offset."""

    def start_before_line(self, line: int) -> int:
        """Return the offset of the last chunk that begins before a line, or 0."""


class StoredChunks(NamedTuple):
    db: Database
    job: int

    def following(self, offset: int, end: int, wanted: Filter) -> Packed | None:
        row = _NEXT.row(self.db, of=self.job, offset=offset, end=end, **wanted._asdict())
        return packed_from(row) if row else None

    def preceding(self, offset: int, wanted: Filter) -> Packed | None:
        row = _PREVIOUS.row(self.db, of=self.job, offset=offset, **wanted._asdict())
        return packed_from(row) if row else None

    def start_before_line(self, line: int) -> int:
        return _BEFORE_LINE.value(self.db, of=self.job, line=line) or 0
