"""Following a terminal's output through all the input that was typed at it."""

from collections.abc import Callable
from typing import NamedTuple

from prockeep.model.cursors import Cursor, Shown
from prockeep.model.output import Form, Piece
from prockeep.terminal.echo.drawn import DrawnEcho
from prockeep.text.reading import Reader, Row


class Typed(NamedTuple):
    """The input of one `send`, and the state of the terminal when it went in."""

    at: Cursor
    offset: int  # of the next byte of output, which may be inside the unfinished line
    text: str = ""  # with a newline for each Enter
    by_kernel: bool = False
    by_editor: bool = False
    has_edits: bool = False  # keys other than Enter followed the text
    ends_in_tab: bool = False
    is_fresh: bool = False  # all earlier input had been read and echoed
    at_editor: bool = False  # a line editor was waiting for it
    is_marked: bool = False  # bracketed paste was on
    is_relayed: bool = False  # it went to another terminal, as through ssh
    prompts: tuple[str, ...] | None = ()  # the last that editors have shown; None at a shell that has shown none yet
    time: float = 0.0
    number: int = 0  # counts an attempt's inputs


class Echo:
    """Leaves echo out of rows. This base class is for output in which none is due."""

    is_unsure = False  # what `without` gave last may yet turn out to be echo, or the prompt before it

    def concerns(self, piece: Piece) -> bool:
        """Tell whether a piece may hold echo. If not, it need not be given to `without`."""
        return False

    def without(self, row: Row) -> str:
        """Return the row's unseen text, less any echo. Give it each line once; the unfinished one may come again."""
        return row.unseen

    def held(self) -> str:
        """Return the whole lines that are kept back until the next shows whether they are echo."""
        return ""


class TypedEcho(Echo):
    """Leaves out the echo of each input, for a reader at `cursor`.

    `after` gives the input that follows the one with a given number. It is asked again, since more may be typed.
    """

    def __init__(self, after: Callable[[int], Typed | None], cursor: Cursor, is_for_matching: bool) -> None:
        self._after = after
        self._cursor = cursor
        self._is_for_matching = is_for_matching
        self._number = -1
        self._drawn = DrawnEcho()
        self._first: Typed | None = None  # of those that `_drawn` follows
        self._before = ""  # what the inputs before that one still held back

    def next_offset(self, offset: int) -> int | None:
        """Return where the first line from `offset` on begins that may hold echo."""
        if self._drawn.is_due:
            return offset
        typed = self._after(self._number)
        return max(offset, typed.at.offset) if typed else None

    def concerns(self, piece: Piece) -> bool:
        typed = self._after(self._number)
        return self._drawn.is_due or (typed is not None and typed.offset < piece.offset + len(piece.data))

    def without(self, row: Row) -> str:
        piece = row.piece
        self._reach(piece)
        if not (self._first and piece.width):
            return row.unseen
        is_first_line = piece.offset == self._first.at.offset and piece.form is not Form.OVERDRAWN
        start = Reader(self._first.at).row(piece).start if is_first_line else 0
        text = self._drawn.without(row._replace(start=start))
        before, self._before, self.is_unsure = self._before, "", self._drawn.is_unsure
        if piece.form is Form.OVERDRAWN:
            return before
        text = self._unseen(text, row)
        return before + text + ("\n" if text and row.text.endswith("\n") and not text.endswith("\n") else "")

    def held(self) -> str:
        return "".join(self._drawn.held)

    def forget_held(self) -> None:
        self._drawn.held = ()

    def _reach(self, piece: Piece) -> None:
        """Take up each input that went in before the end of a line."""
        end = piece.offset + len(piece.data) + (piece.form is Form.UNFINISHED)
        while (typed := self._after(self._number)) and typed.offset < end:
            self._number = typed.number
            begins = typed.is_fresh or not self._drawn.is_due
            if begins:
                self._before += self.held()
                self._drawn, self._first = DrawnEcho(), typed
                self._drawn.is_for_matching = self._is_for_matching
                self._drawn.lines.is_at_editor = typed.at_editor
            drawn, lines = self._drawn, self._drawn.lines
            drawn.shows_edits = typed.has_edits and not typed.text.endswith("\n")
            drawn.is_completing = typed.ends_in_tab
            lines.is_edited = typed.has_edits or (lines.is_edited and lines.is_open)
            lines.is_relayed, lines.known_prompts = typed.is_relayed, typed.prompts
            lines.add(typed.text, typed.by_kernel, typed.by_editor, typed.time)
            if not begins and typed.at.offset == piece.offset:
                row = Reader(typed.at).row(piece)
                lines.typed_after = row.text[: row.start]
            if begins:
                drawn.begin(typed.offset, typed.is_marked and lines.editor_count > 0, typed.at_editor)

    def _unseen(self, text: str, row: Row) -> str:
        """Cut off what the reader has had of a line. A redraw may since have changed that part."""
        shown = self._cursor.stdout
        if row.piece.offset != self._cursor.offset or not shown.chars:
            return text
        if not self._drawn.has_hidden and (row.start or (self._drawn.shows_edits and not self._is_for_matching)):
            return row.unseen
        if Shown.of(text[: shown.chars]) == shown:
            return text[shown.chars :]
        if row.start and not row.unseen:
            return ""
        seen = self._drawn.before_input or row.text[: row.start]
        differences = (at for at, (new, old) in enumerate(zip(text, seen, strict=False)) if new != old)
        return text[next(differences, len(seen)) :]
