"""Looking for a pattern in output as it grows."""

from collections.abc import Iterable

from prockeep.model.cursors import Cursor
from prockeep.model.output import Form, Piece, Stream, joined, runs
from prockeep.text.clean import clean_bytes
from prockeep.text.echo import Echo
from prockeep.text.patterns import Pattern
from prockeep.text.pickers import without_closed_picker
from prockeep.text.printable import shortened
from prockeep.text.reading import Reader

_MATCH_CHARS = 200
_OVERLAP_CHARS = 4096  # of a very long line's last piece, for a match that spans two


class Watch:
    """Looks for a pattern after a cursor, and goes on from where it stopped."""

    def __init__(self, pattern: Pattern, cursor: Cursor, echo: Echo) -> None:
        self.match = ""  # the line that matched, shortened
        self.is_unsure = False  # the match is in what may yet turn out to be echo, or the prompt before it
        self._pattern = pattern
        self._echo = echo
        self._reader = Reader(cursor)
        self._overlap: dict[Stream, str] = {}

    @property
    def offset(self) -> int:
        """Where to read on from."""
        return self._reader.offset

    def finds_in(self, pieces: Iterable[Piece]) -> bool:
        self.is_unsure = False
        if any(self._finds_in(piece) for run in runs(pieces) for piece in self._in_bulk(run)):
            return True
        self.is_unsure = bool(held := self._echo.held()) and self._occurs_in(held.encode())
        return self.is_unsure

    def _in_bulk(self, run: list[Piece]) -> list[Piece]:
        """Join pieces, unless they may hold echo, which is also told by the time of each."""
        return run if self._echo.concerns(run[-1]) else [joined(run)]

    def _finds_in(self, piece: Piece) -> bool:
        reader, stream = self._reader, piece.stream
        for line in piece.split():
            is_plain = line.form is Form.LINES and not (reader.shown[stream].chars or self._overlap)
            if is_plain and not self._echo.concerns(piece):
                reader.offset = piece.end
                data = piece.data[line.offset - piece.offset :]
                data = without_closed_picker(data) if piece.width else data
                # A line that draws over a secret looks different from one that draws over its label.
                printed = self._pattern.as_printed(data) if b"\r" in data else data
                real = None if printed is data else clean_bytes(printed, piece.width)
                return self._occurs_in(clean_bytes(data, piece.width), real)
            if self._finds_in_line(line):
                self.is_unsure = self._echo.is_unsure
                return True
        return False

    def _finds_in_line(self, piece: Piece) -> bool:
        row = self._reader.row(piece)
        new = self._echo.without(row)
        old = row.text[: row.start] or self._overlap.get(piece.stream, "")
        if piece.form is not Form.UNFINISHED:
            self._reader.advance(row)
        if piece.form is Form.OPEN:
            self._overlap[piece.stream] = row.text[-_OVERLAP_CHARS:]
        elif piece.lines_ended:
            self._overlap.pop(piece.stream, None)
        if not new:
            return False
        # A match may begin in text that was seen, but one that lies wholly there is old.
        if self._occurs_in(new.encode()):
            return True
        return bool(old) and self._occurs_in((old + new).encode()) and not self._pattern.occurs_in(old.encode())

    def _occurs_in(self, block: bytes, as_printed: bytes | None = None) -> bool:
        if (index := next(self._pattern.matching_lines(as_printed or block), None)) is not None:
            line = block.split(b"\n")[index].decode()
            self.match = shortened(line, _MATCH_CHARS, self._pattern.place(line) if len(line) > _MATCH_CHARS else 0)
        return index is not None
