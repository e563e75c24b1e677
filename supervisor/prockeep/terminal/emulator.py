"""What prockeep needs of a terminal emulator."""

from typing import NamedTuple, Protocol


class View(NamedTuple):
    """The terminal at one moment."""

    rows: int
    cols: int
    cursor_row: int  # from 0
    cursor_col: int
    alternate: bool
    application_cursor: bool
    bracketed_paste: bool
    text: str
    shows_cursor: bool = True
    reports_mouse: bool = False

    @property
    def cursor_line(self) -> str:
        lines = self.text.split("\n")
        return lines[self.cursor_row] if self.cursor_row < len(lines) else ""

    @property
    def before_cursor(self) -> str:
        return self.cursor_line[: self.cursor_col]


class Snapshot(NamedTuple):
    """A terminal as it is stored."""

    rows: int
    cols: int
    drawing: bytes = b""  # what `redraw` gave: any emulator can take it up, but it lacks some hidden state
    state: bytes | None = None  # all of it, in the format of the emulator that made it


class Emulator(Protocol):
    def feed(self, data: bytes) -> bytes:
        """Draw output, and return the answers to the queries in it."""

    def resize(self, rows: int, cols: int) -> None: ...

    def view(self) -> View: ...

    def redraw(self) -> bytes:
        """Return escape sequences that draw the same screen on a fresh terminal of this size."""

    def snapshot(self) -> Snapshot | None:
        """Save the terminal. Return None while it is inside a sequence that it cannot save."""

    def restore(self, snapshot: Snapshot) -> None:
        """Take up a snapshot, as a fresh terminal of that size."""

    def close(self) -> None: ...


def trimmed(screen: str) -> str:
    return "\n".join(line.rstrip() for line in screen.split("\n")).rstrip("\n")
