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

    @property
    def before_cursor(self) -> str:
        lines = self.text.split("\n")
        return lines[self.cursor_row][: self.cursor_col] if self.cursor_row < len(lines) else ""


class Emulator(Protocol):
    def feed(self, data: bytes) -> bytes:
        """Draw output, and return the answers to the queries in it."""

    def resize(self, rows: int, cols: int) -> None: ...

    def view(self) -> View: ...

    def redraw(self) -> bytes:
        """Escape sequences that bring a fresh terminal of this size to the same state."""

    def close(self) -> None: ...


def trimmed(screen: str) -> str:
    return "\n".join(line.rstrip() for line in screen.split("\n")).rstrip("\n")
