"""The emulator on libghostty."""

import re
from contextlib import closing

from pyghostty import Terminal

from prockeep.terminal import libghostty
from prockeep.terminal.emulator import Snapshot, View, trimmed

_APPLICATION_CURSOR = 1
_AUTOWRAP = 7
_SHOW_CURSOR = 25
_MOUSE_REPORTS = (1000, 1002, 1003)
_BRACKETED_PASTE = 2004
_CANCEL = b"\x18"  # ends any unfinished sequence
_ENTER_ALTERNATE, _LEAVE_ALTERNATE = b"\x1b[?1049h", b"\x1b[?1049l"
_NO_WRAP, _WRAP = b"\x1b[?7l", b"\x1b[?7h"
_MISLEADING_MODES = re.compile(rb"\x1b\[\?(?:3|6|47|104[789])[hl]")  # they would clear the drawing, or move the cursor


class Ghostty:
    def __init__(self, rows: int, cols: int) -> None:
        self._answers: list[bytes] = []
        self._open(rows, cols)

    def feed(self, data: bytes) -> bytes:
        self._terminal.feed(data)
        answers = b"".join(self._answers)
        self._answers.clear()
        return answers

    def resize(self, rows: int, cols: int) -> None:
        self._terminal.resize(cols, rows)
        if libghostty.unfinished_sequence(self._terminal) is not None and not libghostty.save_state(self._terminal):
            # Half a wide character is left at the edge. A fresh terminal has none, and so can be saved again.
            drawing = self._drawing(hidden=self)
            self.close()
            self._open(rows, cols)
            self._terminal.feed(drawing)

    def view(self) -> View:
        terminal = self._terminal
        (cols, rows), (col, row) = terminal.size, terminal.cursor
        modes = terminal.mode(_APPLICATION_CURSOR), terminal.mode(_BRACKETED_PASTE)
        pointers = terminal.mode(_SHOW_CURSOR), any(map(terminal.mode, _MOUSE_REPORTS))
        return View(rows, cols, row, col, self._is_alternate(), *modes, trimmed(terminal.text()), *pointers)

    def redraw(self) -> bytes:
        with closing(Ghostty(1, 1)) as copy:
            if self._is_alternate():
                copy.restore(Snapshot(1, 1, state=libghostty.save_state(self._terminal)))
            return self._drawing(hidden=copy)

    def snapshot(self) -> Snapshot | None:
        (cols, rows), state = self._terminal.size, libghostty.save_state(self._terminal)
        return Snapshot(rows, cols, self.redraw(), state) if state else None

    def restore(self, snapshot: Snapshot) -> None:
        if snapshot.state and libghostty.load_state(self._terminal, snapshot.state):
            self._terminal.on_reply(self._answers.append)
        else:
            self.feed(snapshot.drawing)

    def close(self) -> None:
        self._terminal.close()

    def _open(self, rows: int, cols: int) -> None:
        # With colours set, a program that asks for them gets an answer and does not wait for one.
        self._terminal = Terminal(cols, rows, scrollback=0, fg=(229, 229, 229), bg=(0, 0, 0))
        libghostty.track_sequences(self._terminal)
        self._terminal.on_reply(self._answers.append)

    def _is_alternate(self) -> bool:
        return bool(self._terminal.get("active_screen", "int"))

    def _rows(self) -> bytes:
        rows = (libghostty.styled_row(self._terminal, row) for row in range(self._terminal.size[1]))
        drawn = (b"\x1b[%dH%s\x1b[0m" % (number, row) for number, row in enumerate(rows, start=1) if row)
        return b"".join([_NO_WRAP, *drawn, _WRAP])

    def _drawing(self, hidden: "Ghostty") -> bytes:
        """Draw the screen. `hidden` is an equal terminal that may be spoilt, to see behind a full-screen program."""
        modes, cursor_and_pen = libghostty.settings(self._terminal)
        sequence = libghostty.unfinished_sequence(self._terminal) or b""
        wrap = _WRAP if self._terminal.mode(_AUTOWRAP) else b""  # a cursor at the edge draws its cell again
        shown = b"".join([self._rows(), _MISLEADING_MODES.sub(b"", modes), _NO_WRAP, cursor_and_pen, wrap, sequence])
        return hidden._leave_alternate() + _ENTER_ALTERNATE + shown if self._is_alternate() else shown

    def _leave_alternate(self) -> bytes:
        """Return a drawing of the screen that appears."""
        self.feed(_CANCEL + _LEAVE_ALTERNATE)
        col, row = self._terminal.cursor
        return self._rows() + b"\x1b[%d;%dH" % (row + 1, col + 1)
