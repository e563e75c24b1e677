"""A job's output: one sequence of bytes, in which each line stands where it ended."""

from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple

_SAMPLE_BYTES = 1024
_RUN_BYTES = 256 << 10


class Stream(IntEnum):
    STDOUT = 1
    STDERR = 2

    @property
    def label(self) -> str:
        return self.name.lower()


class Form(IntEnum):
    """What a piece holds. The numbers are stored."""

    LINES = 0  # whole lines, each with its newline
    CLOSED = 1  # a line that the end of its stream ended
    OPEN = 2  # part of a line too long to hold back; the line goes on in the next piece
    BROKEN = 3  # the end of an OPEN line, forced by a line of the other stream
    OVERDRAWN = 4  # early redraws of a line, which clean text leaves out
    UNFINISHED = 5  # a line that has not ended, and so has no place in the sequence yet


def count_newlines(data: bytes) -> int:
    """Count the newlines in some bytes, in the faster of two ways.

    `count` looks at each byte. `replace` leaps from line to line, which is five times as fast unless lines are tiny.
    """
    if len(data) < _SAMPLE_BYTES * 4 or data.count(b"\n", 0, _SAMPLE_BYTES) > _SAMPLE_BYTES // 24:
        return data.count(b"\n")
    return len(data) - len(data.replace(b"\n", b""))


class Piece(NamedTuple):
    """A stretch of one stream's output, with its place in the job's sequence."""

    offset: int
    line: int  # the number of the line that it begins in
    stream: Stream
    form: Form
    time: float
    width: int  # columns of the terminal; 0 on pipes
    data: bytes

    @property
    def end(self) -> int:
        return self.offset if self.form is Form.UNFINISHED else self.offset + len(self.data)

    @property
    def lines_ended(self) -> int:
        return count_newlines(self.data) if self.form is Form.LINES else int(self.form in (Form.CLOSED, Form.BROKEN))

    def split(self) -> Iterator["Piece"]:
        """Yield one piece for each line."""
        if self.form is not Form.LINES:
            yield self
            return
        at, line = 0, self.line
        while end := self.data.find(b"\n", at) + 1:
            yield Piece(self.offset + at, line, self.stream, self.form, self.time, self.width, self.data[at:end])
            at, line = end, line + 1

    def split_backwards(self) -> Iterator["Piece"]:
        if self.form is not Form.LINES:
            yield self
            return
        end, line = len(self.data), self.line + self.lines_ended
        while end:
            at, line = self.data.rfind(b"\n", 0, end - 1) + 1, line - 1
            yield Piece(self.offset + at, line, self.stream, self.form, self.time, self.width, self.data[at:end])
            end = at

    def clip(self, start: int, end: int) -> "Piece":
        """Return the part between two offsets."""
        skipped = max(0, start - self.offset)
        line = self.line + self.data.count(b"\n", 0, skipped)
        return self._replace(offset=self.offset + skipped, line=line, data=self.data[skipped : end - self.offset])


def runs(pieces: Iterable[Piece]) -> Iterator[list[Piece]]:
    """Group the neighbours that can be treated as one text: whole lines of one stream and width."""
    run: list[Piece] = []
    for piece in pieces:
        if run:
            last = run[-1]
            alike = (last.end, last.stream, last.width) == (piece.offset, piece.stream, piece.width)
            if not (alike and last.form is piece.form is Form.LINES and last.end - run[0].offset < _RUN_BYTES):
                yield run
                run = []
        run.append(piece)
    if run:
        yield run


def joined(run: list[Piece]) -> Piece:
    return run[0] if len(run) == 1 else run[0]._replace(data=b"".join(piece.data for piece in run))
