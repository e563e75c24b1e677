"""Finding the matching lines of one job."""

import sqlite3
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from itertools import chain, islice
from typing import NamedTuple

from sqlalchemy import select

from prockeep.model.output import Form, Piece, runs
from prockeep.store import signatures as signing
from prockeep.store.chunks import Stage, Texture, decompress
from prockeep.store.log import Filter, Log
from prockeep.store.statements import Database, Statement, given
from prockeep.store.tables import bodies, chunks, signatures
from prockeep.text.clean import clean_bytes
from prockeep.text.patterns import Pattern

LONGEST_SEARCHED_LINE = 32 << 20  # a longer line is searched in parts of this size
_OVERLAP = 16 << 10
_PAGE = 1024
_REMEMBERED_SIGNATURES = 6000  # 48 MB at most, for 1.5 GB of output
_SHARE = 16  # chunks that a thread takes at a time

_CHUNKS = Statement(
    select(chunks.c.id, chunks.c.start, chunks.c.size, chunks.c.width, chunks.c.texture, chunks.c.stage)
    .where(
        chunks.c.job == given("of"),
        chunks.c.start > given("after"),
        chunks.c.start < given("end"),
        chunks.c.first_line + chunks.c.lines > given("line"),
        chunks.c.streams.op("&")(given("streams")) > 0,
        (chunks.c.texture == int(Texture.OPEN))
        | (chunks.c.last_time >= given("since")) & (chunks.c.first_time <= given("until")),
    )
    .order_by(chunks.c.start)
    .limit(_PAGE)
)
_SIGNATURE = Statement(
    select(signatures.c.bits).where(signatures.c.chunk == given("chunk"), signatures.c.version == signing.VERSION)
)
_BODY = Statement(select(bodies.c.body).where(bodies.c.chunk == given("chunk")))


class Searching(NamedTuple):
    """What a caller lends a search."""

    checkpoint: Callable[[], None]  # raises when the search is no longer wanted
    remembered: dict[int, bytes]  # signatures by chunk, which a later search of the same database can use


class Hit(NamedTuple):
    piece: Piece  # it gives the stream and the time
    line: int
    text: str


class Block(NamedTuple):
    """Whole clean lines of one stream, and the pieces in which they end."""

    text: bytes
    pieces: list[Piece]


def blocks(pieces: Iterable[Piece]) -> Iterator[Block]:
    """A line that is stored in pieces comes whole."""
    begun: list[bytes] = []
    last: Piece | None = None
    for run in runs(pieces):
        first = run[0]
        if first.form is Form.OVERDRAWN:
            continue
        if begun and last and (last.line != first.line or sum(map(len, begun)) > LONGEST_SEARCHED_LINE):
            yield Block(b"".join(begun), [last])
            begun = [begun[-1][-_OVERLAP:].decode(errors="ignore").encode()] if last.line == first.line else []
        data = b"".join(piece.data for piece in run)
        begun.append(clean_bytes(data, first.width, unfinished=first.form is Form.UNFINISHED))
        last = first
        if first.form is not Form.OPEN:
            text, begun = b"".join([*begun, b"\n"] if first.form in (Form.CLOSED, Form.BROKEN) else begun), []
            yield Block(text, run)
    if begun and last:
        yield Block(b"".join(begun), [last])


class Scanner:
    def __init__(self, db: Database, pattern: Pattern, wanted: Filter, threads: Executor, lent: Searching) -> None:
        self._db = db
        self._pattern = pattern
        self._sieve = signing.Sieve(pattern.required)
        self._wanted = wanted
        self._threads = threads
        self._checkpoint, self._remembered = lent

    def hits(self, log: Log, after_line: int) -> Iterator[Hit]:
        reached = 0
        for start, end in self._stretches(log, after_line):
            if end is not None and end <= reached:
                continue
            for block in blocks(self._lines_that_begin_in(log, max(start, reached), end)):
                self._checkpoint()
                for hit in self._hits_in(block, after_line):
                    after_line = hit.line
                    yield hit
                if block.pieces[0].form is Form.UNFINISHED and end is not None:
                    after_line = max(after_line, block.pieces[0].line)
                reached = block.pieces[-1].end

    def _lines_that_begin_in(self, log: Log, start: int, end: int | None) -> Iterator[Piece]:
        streams, is_open = Filter(self._wanted.streams), False
        for piece in log.pieces(start, end, streams):
            is_open = piece.form is Form.OPEN or (is_open and piece.form is Form.OVERDRAWN)
            yield piece
        if is_open and end is not None:
            for piece in log.pieces(end, None, streams):
                yield piece
                if piece.form not in (Form.OPEN, Form.OVERDRAWN):
                    return

    def _hits_in(self, block: Block, after_line: int) -> Iterator[Hit]:
        lines: list[bytes] = []
        for index in self._pattern.matching_lines(block.text):
            line = block.pieces[0].line + index
            piece = block.pieces[bisect_right(block.pieces, line, key=lambda each: each.line) - 1]
            if line > after_line and self._wanted.passes(piece):
                lines = lines or block.text.split(b"\n")
                yield Hit(piece, line, lines[index].decode())

    def _stretches(self, log: Log, after_line: int) -> Iterator[tuple[int, int | None]]:
        """The chunks that may hold a match, and then the unfinished lines. Two threads try them in bulk first."""
        candidates, share = self._candidates(log, after_line), 1
        while rows := list(islice(candidates, 2 * share)):
            self._checkpoint()
            work = [(row, _BODY.value(self._db, chunk=row["id"])) for row in rows]
            other_half = self._threads.submit(self._try, work[share:]) if work[share:] else None
            for row in chain(self._try(work[:share]), other_half.result() if other_half else ()):
                yield row["start"], row["start"] + row["size"]
            share = min(2 * share, _SHARE)
        yield log.tip.size, None

    def _try(self, work: list[tuple[sqlite3.Row, bytes | None]]) -> list[sqlite3.Row]:
        """A chunk that was merged meanwhile has no body, and is looked at by its offsets."""
        found = []
        for row, body in work:
            self._checkpoint()
            is_plain = body is not None and row["texture"] == Texture.PLAIN
            if not is_plain or self._pattern.occurs_in(clean_bytes(decompress(body or b""), row["width"])):
                found.append(row)
        return found

    def _candidates(self, log: Log, after_line: int) -> Iterator[sqlite3.Row]:
        bounds = {"of": log.job, "end": log.tip.size, "line": after_line, "after": -1, **self._wanted._asdict()}
        while rows := _CHUNKS.rows(self._db, **bounds):
            self._checkpoint()
            is_sieved = self._sieve.is_useful
            for row in rows:
                bits = is_sieved and (self._remembered.get(row[0]) or self._signature(row))
                if not bits or self._sieve.admits(bits):
                    yield row
            if len(rows) < _PAGE:
                return
            bounds["after"] = rows[-1]["start"]

    def _signature(self, row: sqlite3.Row) -> bytes | None:
        bits = self._remembered.get(row["id"])
        if bits is None and row["stage"] == Stage.INDEXED:
            bits = _SIGNATURE.value(self._db, chunk=row["id"]) or b""
            if len(self._remembered) < _REMEMBERED_SIGNATURES:
                self._remembered[row["id"]] = bits
        return bits
