"""The emulator on libghostty.

pyghostty has no wrapper for some parts, so the functions at the end use its private bindings. Hence the narrow range of
versions; tests/terminal/test_emulators.py fails if they change.
"""

import re
import weakref
from collections.abc import Callable
from contextlib import closing
from typing import Any

from pyghostty import Terminal
from pyghostty._ffi import check, ffi, lib
from pyghostty.core import init_sized

from prockeep.terminal.emulator import Snapshot, View, trimmed

_APPLICATION_CURSOR = 1
_AUTOWRAP = 7
_SHOW_CURSOR = 25
_MOUSE_REPORTS = (1000, 1002, 1003)
_BRACKETED_PASTE = 2004
_GRAPHEME_CLUSTERS = 2027  # it changes widths, so it has to be set before any text
_CANCEL = b"\x18"  # ends any unfinished sequence
_ENTER_ALTERNATE, _LEAVE_ALTERNATE = b"\x1b[?1049h", b"\x1b[?1049l"
_NO_WRAP, _WRAP = b"\x1b[?7l", b"\x1b[?7h"
_MISLEADING_MODES = re.compile(rb"\x1b\[\?(?:3|6|47|104[789])[hl]")  # they would clear the drawing, or move the cursor

_LONGEST_SAVED_SEQUENCE = 1 << 20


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
        if unfinished_sequence(self._terminal) is not None and not save_state(self._terminal):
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
                copy.restore(Snapshot(1, 1, state=save_state(self._terminal)))
            return self._drawing(hidden=copy)

    def snapshot(self) -> Snapshot | None:
        (cols, rows), state = self._terminal.size, save_state(self._terminal)
        return Snapshot(rows, cols, self.redraw(), state) if state else None

    def restore(self, snapshot: Snapshot) -> None:
        if snapshot.state and load_state(self._terminal, snapshot.state):
            self._terminal.on_reply(self._answers.append)
        else:
            self.feed(snapshot.drawing)

    def close(self) -> None:
        self._terminal.close()

    def _open(self, rows: int, cols: int) -> None:
        # With colours set, a program that asks for them gets an answer and does not wait for one.
        self._terminal = Terminal(cols, rows, scrollback=0, fg=(229, 229, 229), bg=(0, 0, 0))
        track_sequences(self._terminal)
        self._terminal.on_reply(self._answers.append)

    def _is_alternate(self) -> bool:
        return bool(self._terminal.get("active_screen", "int"))

    def _rows(self) -> bytes:
        rows = (styled_row(self._terminal, row) for row in range(self._terminal.size[1]))
        drawn = (b"\x1b[%dH%s\x1b[0m" % (number, row) for number, row in enumerate(rows, start=1) if row)
        clusters = b"\x1b[?%dh" % _GRAPHEME_CLUSTERS * self._terminal.mode(_GRAPHEME_CLUSTERS)
        return b"".join([clusters, _NO_WRAP, *drawn, _WRAP])

    def _drawing(self, hidden: "Ghostty") -> bytes:
        """Draw the screen. `hidden` is an equal terminal that may be spoilt, to see behind a full-screen program."""
        modes, cursor_and_pen = settings(self._terminal)
        sequence = unfinished_sequence(self._terminal) or b""
        wrap = _WRAP if self._terminal.mode(_AUTOWRAP) else b""  # a cursor at the edge draws its cell again
        shown = b"".join([self._rows(), _MISLEADING_MODES.sub(b"", modes), _NO_WRAP, cursor_and_pen, wrap, sequence])
        return hidden._leave_alternate() + _ENTER_ALTERNATE + shown if self._is_alternate() else shown

    def _leave_alternate(self) -> bytes:
        """Return a drawing of the screen that appears."""
        self.feed(_CANCEL + _LEAVE_ALTERNATE)
        col, row = self._terminal.cursor
        return self._rows() + b"\x1b[%d;%dH" % (row + 1, col + 1)


def track_sequences(terminal: Terminal) -> None:
    """Have a terminal remember the sequence or character that it is in the middle of."""
    option = lib.GHOSTTY_TERMINAL_OPT_CONTINUATION_MAX_BYTES
    size = ffi.new("size_t*", _LONGEST_SAVED_SEQUENCE)
    check(lib.ghostty_terminal_set(terminal._t[0], option, size), "track sequences")


def unfinished_sequence(terminal: Terminal) -> bytes | None:
    """Return the sequence that a terminal is in the middle of. None if it is too long to have been kept."""
    return _read(lambda *into: lib.ghostty_terminal_continuation_buf(terminal._t[0], *into))


def save_state(terminal: Terminal) -> bytes | None:
    """Save a terminal's state.

    That gives None inside a sequence that is too long to save, and once a resize has cut a wide character in two.
    """
    return _read(lambda *into: lib.ghostty_snapshot_encode_buf(terminal._t[0], *into))


def load_state(terminal: Terminal, state: bytes) -> bool:
    """Put a saved state in place of a terminal's own. False if this version of the library cannot read it."""
    decoder, loaded = ffi.new("GhosttySnapshotDecoder*"), ffi.new("GhosttyTerminal*")
    check(lib.ghostty_snapshot_decoder_new_buf(ffi.NULL, decoder, state, len(state)), "load a state")
    try:
        option = lib.GHOSTTY_SNAPSHOT_DECODER_OPT_RETAIN_CONTINUATION
        check(lib.ghostty_snapshot_decoder_set(decoder[0], option, ffi.new("bool*", True)), "load a state")
        if lib.ghostty_snapshot_decoder_decode(decoder[0], loaded) != lib.GHOSTTY_SUCCESS:
            return False
    finally:
        lib.ghostty_snapshot_decoder_free(decoder[0])
    terminal.close()
    terminal._t, terminal._free = loaded, weakref.finalize(terminal, lib.ghostty_terminal_free, loaded[0])
    track_sequences(terminal)
    return True


def styled_row(terminal: Terminal, row: int) -> bytes:
    """Return one row of the screen, with the sequences that colour it."""
    options = init_sized("GhosttyFormatterTerminalOptions")
    selection = init_sized("GhosttySelection")
    selection.start, selection.end = terminal.ref(0, row)[0], terminal.ref(terminal.size[0] - 1, row)[0]
    selection.rectangle = True  # or a wide character that wraps would bring the next row along
    options.emit, options.selection = lib.GHOSTTY_FORMATTER_FORMAT_VT, selection
    return _formatted(terminal, options)


def settings(terminal: Terminal) -> tuple[bytes, bytes]:
    """Return the sequences that set the modes; and those for the scrolling region, the cursor and the pen.

    The formatter gives them only before and after the text, which it draws a row too low once the screen has scrolled.
    """
    options = init_sized("GhosttyFormatterTerminalOptions")
    options.emit, extra = lib.GHOSTTY_FORMATTER_FORMAT_VT, options.extra
    text = _formatted(terminal, options)
    extra.modes = True
    with_modes = _formatted(terminal, options)
    extra.scrolling_region = extra.screen.cursor = extra.screen.style = extra.screen.charsets = True
    return with_modes.removesuffix(text), _formatted(terminal, options).removeprefix(with_modes)


def _formatted(terminal: Terminal, options: Any) -> bytes:
    formatter = ffi.new("GhosttyFormatter*")
    check(lib.ghostty_formatter_terminal_new(ffi.NULL, formatter, terminal._t[0], options[0]), "format")
    try:
        return _read(lambda *into: lib.ghostty_formatter_format_buf(formatter[0], *into)) or b""
    finally:
        lib.ghostty_formatter_free(formatter[0])


def _read(call: Callable[..., int]) -> bytes | None:
    """Ask for a result's size, and then for the result. None if the library refuses."""
    size = ffi.new("size_t*")
    call(ffi.NULL, 0, size)
    buffer = ffi.new("uint8_t[]", max(size[0], 1))
    is_read = call(buffer, len(buffer), size) == lib.GHOSTTY_SUCCESS
    return bytes(ffi.buffer(buffer, size[0])) if is_read else None
