"""Finding the matching lines of one job."""

import sqlite3
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from itertools import chain, islice
from typing import NamedTuple

from sqlalchemy import select

from prockeep.model.output import Form, Piece, runs
from prockeep.store.candidates import Candidates, Shelves
from prockeep.store.chunks import Texture, decompress
from prockeep.store.log import Filter, Log
from prockeep.store.signatures import Sieve
from prockeep.store.statements import Database, Statement, given
from prockeep.store.tables import bodies
from prockeep.text.clean import clean_bytes
from prockeep.text.patterns import Pattern

LONGEST_SEARCHED_LINE = 32 << 20  # a longer line is searched in parts of this size
_OVERLAP = 16 << 10
_SHARE = 16  # chunks that a thread takes at a time

_BODY = Statement(select(bodies.c.body).where(bodies.c.chunk == given("chunk")))


class Searching(NamedTuple):
    """What a caller lends a search."""

    checkpoint: Callable[[], None]  # raises when the search is no longer wanted
    shelves: Shelves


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
        self._candidates = Candidates(db, Sieve(pattern.required), wanted, lent.shelves)
        self._wanted = wanted
        self._threads = threads
        self._checkpoint = lent.checkpoint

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
        self._checkpoint()
        candidates, share = self._candidates.of(log, after_line), 1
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
