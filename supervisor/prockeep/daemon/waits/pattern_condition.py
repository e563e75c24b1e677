"""Waiting for a pattern in the output of a job."""

import math
import time
from collections.abc import Iterable, Iterator

from prockeep.daemon.runtime.database import Store
from prockeep.daemon.waits.echoes import echo_for_matching
from prockeep.model.cursors import Cursor
from prockeep.model.output import Form, Piece, Stream, joined, runs
from prockeep.store.db.statements import Database
from prockeep.store.output.log import Log
from prockeep.terminal.echo.inputs import Echo
from prockeep.terminal.typed_inputs import TypedInputs
from prockeep.text.clean import clean_bytes
from prockeep.text.patterns import Pattern
from prockeep.text.pickers import without_closed_picker
from prockeep.text.printable import shortened
from prockeep.text.reading import Reader

_SCAN_S = 0.1  # a scan pauses after this long, so that its caller can look at the deadline
_UNSURE_S = 0.25  # within this time, a line editor draws a line that was typed ahead

_MATCH_CHARS = 200
_OVERLAP_CHARS = 4096  # of a very long line's last piece, for a match that spans two


class PatternCondition:
    """Tells whether a job's output after a cursor matches a regex. Echo does not count."""

    def __init__(self, store: Store, pattern: Pattern, cursor: Cursor, inputs: TypedInputs | None) -> None:
        self.has_more = False
        self._store = store
        self._pattern = pattern
        self._cursor = cursor
        self._inputs = inputs
        self._watch: Watch | None = None  # made by the first scan, since it may have to read earlier output
        self._unsure: tuple[int, float] | None = None  # where a match waits to be confirmed, and until when

    @property
    def match(self) -> str:
        return self._watch.match if self._watch else ""

    @property
    def look_again_in(self) -> float:
        return max(0.0, self._unsure[1] - time.monotonic()) if self._unsure else math.inf

    async def is_met(self, at_once: bool = False) -> bool:
        """Scan the new output, and tell whether it has matched.

        A match at a prompt that still has typed lines to draw may turn out to be echo. Unless `at_once`, it counts only
        once it has lasted for a moment.
        """
        is_found = await self._store.read(self._scan)
        if not (is_found and self._watch and self._watch.is_unsure and not at_once):
            self._unsure = None
            return is_found
        if not self._unsure or self._unsure[0] != self._watch.offset:
            self._unsure = self._watch.offset, time.monotonic() + _UNSURE_S
        return not self.look_again_in

    def _scan(self, db: Database) -> bool:
        self.has_more, log = False, Log.as_stored(db, self._cursor.job)
        if not self._watch:
            self._watch = Watch(self._pattern, self._cursor, echo_for_matching(self._inputs, log, self._cursor))
        return self._watch.finds_in(self._one_time_slice(log.pieces(self._watch.offset)))

    def _one_time_slice(self, pieces: Iterator[Piece]) -> Iterator[Piece]:
        """Yield pieces until the time for one scan is up, and then set `has_more`."""
        stop_at = time.monotonic() + _SCAN_S
        for piece in pieces:
            yield piece
            if time.monotonic() > stop_at:
                self.has_more = True
                return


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
