"""Choosing the chunks of a job that a search has to read."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from itertools import compress, takewhile
from typing import NamedTuple

from sqlalchemy import func, select

from prockeep.store.chunks import Stage, Texture
from prockeep.store.indexing import SMALLEST_INDEXED
from prockeep.store.log import Filter, Log
from prockeep.store.signatures import VERSION, Sieve
from prockeep.store.statements import Database, Statement, given
from prockeep.store.tables import chunks, signatures

_SHELF_SPAN = 64 << 20  # of output, for 2 MB of signatures
_MAX_UNSHELVED = 1 << 20  # a shelf is read again once this much has come after it
_REMEMBERED_BYTES = 48 << 20  # for 1.5 GB of output
_PAGE = 1024

_IN_RANGE = (chunks.c.job == given("of"), chunks.c.start >= given("start"), chunks.c.start < given("end"))
_PASSING = select(chunks.c.id, chunks.c.start, chunks.c.size, chunks.c.width, chunks.c.texture).where(
    chunks.c.first_line + chunks.c.lines > given("line"),
    chunks.c.streams.op("&")(given("streams")) > 0,
    (chunks.c.texture == int(Texture.OPEN))
    | (chunks.c.last_time >= given("since")) & (chunks.c.first_time <= given("until")),
)
_BY_RANGE = Statement(_PASSING.where(*_IN_RANGE).order_by(chunks.c.start).limit(given("count")))
_GIVEN_IDS = select(func.json_each(given("ids")).table_valued("value").c.value)
_BY_IDS = Statement(_PASSING.where(chunks.c.id.in_(_GIVEN_IDS)).order_by(chunks.c.start))
_SIGNATURES = Statement(
    select(chunks.c.id, chunks.c.start + chunks.c.size, chunks.c.stage, signatures.c.bits)
    .outerjoin(signatures, (signatures.c.chunk == chunks.c.id) & (signatures.c.version == VERSION))
    .where(*_IN_RANGE)
    .order_by(chunks.c.start)
)


class Shelf(NamedTuple):
    """The signatures of a stretch of chunks. It never goes stale: an indexed chunk can only be deleted."""

    end: int
    unsigned: list[int]
    by_size: dict[int, tuple[list[int], bytes]]  # chunk ids, and their signatures end to end

    @property
    def size(self) -> int:
        return sum(len(joined) for _, joined in self.by_size.values())

    def admitted(self, sieve: Sieve) -> list[int]:
        signed = (compress(ids, sieve.admitted(joined, size)) for size, (ids, joined) in self.by_size.items())
        return [*self.unsigned, *(chunk for ids in signed for chunk in ids)]


class Shelves:
    """What searches of one database have read, kept for the next."""

    def __init__(self) -> None:
        self._kept: dict[tuple[int, int], Shelf] = {}
        self._size = 0

    def __bool__(self) -> bool:
        return bool(self._kept)

    def clear(self) -> None:
        self._kept, self._size = {}, 0

    def get(self, db: Database, job: int, start: int, end: int) -> Shelf:
        kept = self._kept.get((job, start))
        if kept and end - kept.end <= _MAX_UNSHELVED:
            return kept
        shelf = _read_shelf(db, job, start, end)
        growth = shelf.size - (kept.size if kept else 0)
        if shelf.by_size and self._size + growth <= _REMEMBERED_BYTES:
            self._kept[job, start], self._size = shelf, self._size + growth
        return shelf


def _read_shelf(db: Database, job: int, start: int, end: int) -> Shelf:
    rows = _SIGNATURES.rows(db, of=job, start=start, end=end)
    indexed = list(takewhile(lambda row: row["stage"] == Stage.INDEXED, rows))
    groups = defaultdict(list)
    for chunk, _, _, bits in indexed:
        groups[len(bits or b"")].append((chunk, bits))
    unsigned = [chunk for chunk, _ in groups.pop(0, [])]
    by_size = {
        size: ([each[0] for each in group], b"".join(each[1] for each in group)) for size, group in groups.items()
    }
    return Shelf(indexed[-1][1] if indexed else start, unsigned, by_size)


class Candidates:
    def __init__(self, db: Database, sieve: Sieve, wanted: Filter, shelves: Shelves) -> None:
        self._db = db
        self._sieve = sieve
        self._wanted = wanted._asdict()
        self._shelves = shelves

    def of(self, log: Log, after_line: int) -> Iterator[sqlite3.Row]:
        """In order. The filters are in the queries, so a shelf is read only where some chunk passes them."""
        size, bounds = log.tip.size, {"of": log.job, "line": after_line, **self._wanted}
        if size < SMALLEST_INDEXED or not self._sieve.is_useful:
            yield from self._between(0, size, bounds)
            return
        end = 0
        while first := _BY_RANGE.row(self._db, start=end, end=size, count=1, **bounds):
            start = first["start"] - first["start"] % _SHELF_SPAN
            end = min(start + _SHELF_SPAN, size)
            shelf = self._shelves.get(self._db, log.job, start, end)
            if ids := shelf.admitted(self._sieve):
                yield from _BY_IDS.rows(self._db, ids=json.dumps(ids), **bounds)
            if size - end < _MAX_UNSHELVED:  # the last chunks may be merged meanwhile, so one query takes them all
                end = size
            yield from self._between(shelf.end, end, bounds)

    def _between(self, start: int, end: int, bounds: dict[str, object]) -> Iterator[sqlite3.Row]:
        while start < end:
            yield from (rows := _BY_RANGE.rows(self._db, start=start, end=end, count=_PAGE, **bounds))
            start = rows[-1]["start"] + 1 if len(rows) == _PAGE else end
