"""The emulator in pure Python, for systems that pyghostty has no wheel for."""

import re
from typing import Any

from bittty import Board, MemoryConnection

from prockeep.terminal.emulator import Snapshot, View, trimmed

_UNFINISHED = re.compile(
    rb"(?:\x1b(?:\[[ -?]*|[\]PX^_][^\x07\x1b]*\x1b?|[ -/]*)"  # the start of a sequence
    rb"|[\xc2-\xf4]|[\xe0-\xf4][\x80-\xbf]|[\xf0-\xf4][\x80-\xbf]{2})\Z"  # or of a character
)
_LONGEST_UNFINISHED = 4096


class Bittty:
    def __init__(self, rows: int, cols: int) -> None:
        self._size = (rows, cols)
        self._unfinished = b""
        self._board = Board(width=cols, height=rows)
        self._host = MemoryConnection()
        self._board.host.attach(self._host)

    def feed(self, data: bytes) -> bytes:
        self._board.feed_host_data(data)
        found = _UNFINISHED.search((self._unfinished + data)[-_LONGEST_UNFINISHED:])
        self._unfinished = found[0] if found else b""
        answers = b"".join(each.encode() if isinstance(each, str) else each for each in self._host.data)
        self._host.data.clear()
        return answers

    def resize(self, rows: int, cols: int) -> None:
        self._size = (rows, cols)
        self._board.resize(cols, rows)

    def view(self) -> View:
        board, (rows, cols) = self._board, self._size
        cursor = board.cursor.y, min(board.cursor.x, cols - 1)
        modes = board.blitter.in_alt_screen, board.modes.cursor_application_mode, board.modes.bracketed_paste
        pointers = board.modes.cursor_visible, board.mouse.protocol.name != "OFF"
        return View(rows, cols, *cursor, *modes, trimmed(board.capture_text()), *pointers)

    def redraw(self) -> bytes:
        view, screens = self.view(), self._board.blitter
        parts = [self._rows(screens.primary_page), "\x1b[?1049h"] if view.alternate else []
        parts.append(self._rows(screens.main_page))
        modes = {
            "\x1b[?1h": view.application_cursor,
            "\x1b[?2004h": view.bracketed_paste,
            "\x1b[?25l": not view.shows_cursor,
            "\x1b[?1000h": view.reports_mouse,
        }
        parts += [sequence for sequence, is_set in modes.items() if is_set]
        return "".join([*parts, f"\x1b[{view.cursor_row + 1};{view.cursor_col + 1}H"]).encode() + self._unfinished

    def snapshot(self) -> Snapshot:
        """bittty cannot save its state, so this is only a drawing."""
        return Snapshot(*self._size, self.redraw())

    def restore(self, snapshot: Snapshot) -> None:
        self.feed(snapshot.drawing)

    def close(self) -> None:
        """It holds nothing but memory."""

    def _rows(self, page: Any) -> str:
        rows, cols = self._size
        return "".join(f"\x1b[{row + 1}H{page.get_line(row, width=cols)}\x1b[0m" for row in range(rows))
