"""Reading pieces as the text that a cursor has not seen."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from prockeep.model.cursors import Cursor, Shown
from prockeep.model.output import Form, Piece, Stream
from prockeep.secrets.labels import Labels
from prockeep.text.clean import clean
from prockeep.text.pickers import without_closed_picker

UP_AND_DOWN = b"\x1b[1A\n"  # Python's REPL sends this before each prompt; a person sees no new line


class Row(NamedTuple):
    piece: Piece
    text: str  # all of the piece's clean text
    start: int  # how much of it the reader has seen

    @property
    def unseen(self) -> str:
        return self.text[self.start :]


class Reader:
    """Turns pieces into rows of clean text, and moves a cursor over them.

    `final_offset` is where an ended job's output stops: its last line gets no newline that it lacked.
    """

    def __init__(self, cursor: Cursor, final_offset: int | None = None, one_stream: bool = False) -> None:
        self.labels: Labels | None = None  # if it is set, rows have the secrets in place of these
        self.offset = cursor.offset
        self.final_offset = final_offset
        self.shown = {Stream.STDOUT: cursor.stdout, Stream.STDERR: cursor.stderr}
        self._job = cursor.job
        self._one_stream = one_stream

    @property
    def cursor(self) -> Cursor:
        return Cursor(self._job, self.offset, self.shown[Stream.STDOUT], self.shown[Stream.STDERR])

    def row(self, piece: Piece) -> Row:
        if piece.form is Form.OVERDRAWN:
            return Row(piece, "", 0)
        data = self.labels.restored(piece.data) if self.labels else piece.data
        data = without_closed_picker(data).replace(UP_AND_DOWN, b"") if piece.width else data
        text = clean(data, piece.width, unfinished=piece.form is Form.UNFINISHED)
        if (piece.form is Form.CLOSED and piece.end != self.final_offset) or (
            piece.form is Form.BROKEN and not self._one_stream
        ):
            text += "\n"
        shown = self.shown[piece.stream]
        return Row(piece, text, shown.chars if shown.chars and Shown.of(text[: shown.chars]) == shown else 0)

    def advance(self, row: Row, upto: int | None = None) -> None:
        """Move past a row, or past its first `upto` characters."""
        piece = row.piece
        if upto is not None or piece.form is Form.UNFINISHED:
            self.offset = piece.offset
            self.shown[piece.stream] = Shown.of(row.text[:upto])
            return
        self.offset = piece.end
        if piece.form is not Form.OVERDRAWN:
            self.shown[piece.stream] = Shown()


def lines_of(pieces: Iterable[Piece]) -> Iterator[Piece]:
    return (line for piece in pieces for line in piece.split())


def lines_backwards(pieces: Iterable[Piece]) -> Iterator[Piece]:
    return (line for piece in pieces for line in piece.split_backwards())


class Joiner:
    """Puts text of two streams together without ever mixing them in a line."""

    def __init__(self) -> None:
        self.open_stream: Stream | None = None

    def lead(self, stream: Stream) -> str:
        return "" if self.open_stream in (None, stream) else "\n"

    def add(self, stream: Stream, text: str) -> str:
        if not text:
            return ""
        text = self.lead(stream) + text
        self.open_stream = None if text.endswith("\n") else stream
        return text
