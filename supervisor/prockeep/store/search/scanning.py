"""Finding the matching lines."""

import json
from bisect import bisect_right
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from itertools import groupby, islice
from typing import NamedTuple

from sqlalchemy import select

from prockeep.model.output import Form, Piece
from prockeep.store.db.statements import Database, Statement, given_list
from prockeep.store.db.tables import bodies
from prockeep.store.output.blocks import Block, blocks
from prockeep.store.output.chunks import TextKind, decompress
from prockeep.store.output.log import Filter, Log
from prockeep.store.search.candidates import Candidates, Scope, Stretch
from prockeep.store.search.signatures import SignatureFilter
from prockeep.text.clean import clean_bytes
from prockeep.text.patterns import Pattern

_SHARE = 16  # chunks that a thread takes at a time
_WORTH_A_THREAD_BYTES = 512 << 10

_BODIES = Statement(select(bodies.c.chunk, bodies.c.body).where(bodies.c.chunk.in_(given_list("ids"))))

Checkpoint = Callable[[], None]  # raises when the search is no longer wanted


class Hit(NamedTuple):
    piece: Piece  # it gives the stream and the time
    line: int
    text: str


class Scanner:
    def __init__(
        self, db: Database, pattern: Pattern, wanted: Filter, threads: Executor, checkpoint: Checkpoint
    ) -> None:
        self._db = db
        self._pattern = pattern
        self._wanted = wanted
        self._threads = threads
        self._checkpoint = checkpoint

    def hits(self, scope: Scope) -> Iterator[tuple[Log, Hit]]:
        signature_filter = SignatureFilter(self._pattern.required)
        candidates = Candidates(self._db, signature_filter, scope, self._wanted, self._checkpoint)
        for job, stretches in groupby(self._promising(iter(candidates)), key=lambda each: each.job):
            if log := Log.if_present(self._db, job):
                after_line = scope.after_line if job == scope.first_job else 0
                yield from ((log, hit) for hit in self._hits_of_job(log, stretches, after_line))

    def _hits_of_job(self, log: Log, stretches: Iterator[Stretch], after_line: int) -> Iterator[Hit]:
        reached = 0
        for _, start, end, *_ in stretches:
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

    def _promising(self, candidates: Iterator[Stretch]) -> Iterator[Stretch]:
        """Yield the candidates in which the pattern may occur. Where there is much to try, two threads share it."""
        share = 1
        while stretches := list(islice(candidates, 2 * share)):
            ids = json.dumps([each.chunk for each in stretches if each.texture == TextKind.PLAIN])
            bodies_by_id: dict[int | None, bytes] = dict(map(tuple, _BODIES.rows(self._db, ids=ids)))
            work = [(each, bodies_by_id.get(each.chunk)) for each in stretches]
            is_shared = sum((each.end or 0) - each.start for each, body in work[share:] if body) > _WORTH_A_THREAD_BYTES
            other_half = self._threads.submit(self._try, work[share:]) if is_shared else None
            yield from self._try(work[:share])
            yield from other_half.result() if other_half else self._try(work[share:])
            share = min(2 * share, _SHARE)

    def _try(self, work: list[tuple[Stretch, bytes | None]]) -> list[Stretch]:
        """One with no body is kept: it is not plain, or was merged meanwhile."""
        found = []
        for stretch, body in work:
            self._checkpoint()
            if body is None or self._pattern.occurs_in(clean_bytes(decompress(body), stretch.width)):
                found.append(stretch)
        return found
