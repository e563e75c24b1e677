"""Finding the matching lines in some stretches of one log."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from prockeep.model.callbacks import Checkpoint
from prockeep.model.output import Form, Piece
from prockeep.search.candidates import Stretch
from prockeep.store.output.blocks import Block, blocks
from prockeep.store.output.log import Log
from prockeep.store.output.sources import Filter
from prockeep.text.patterns import Pattern


class Hit(NamedTuple):
    piece: Piece  # it gives the stream and the time
    line: int
    text: str


class LineMatcher:
    def __init__(self, pattern: Pattern, wanted: Filter, checkpoint: Checkpoint) -> None:
        self._pattern = pattern
        self._wanted = wanted
        self._checkpoint = checkpoint

    def hits(self, log: Log, stretches: Iterable[Stretch], after_line: int) -> Iterator[Hit]:
        """Yield each matching line after `after_line` once, even if it reaches into the next stretch."""
        reached = 0
        for stretch in stretches:
            start, end = stretch.start, stretch.end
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
        """Yield the pieces of a range, and beyond its end the rest of a line that is still open there."""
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
