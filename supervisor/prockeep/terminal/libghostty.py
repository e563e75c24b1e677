"""The parts of libghostty that pyghostty has no wrapper for, through its private bindings.

Hence the narrow version range; tests/terminal/test_emulators.py fails if they change.
"""

import weakref
from collections.abc import Callable
from typing import Any

from pyghostty import Terminal
from pyghostty._ffi import check, ffi, lib
from pyghostty.core import init_sized

_LONGEST_SAVED_SEQUENCE = 1 << 20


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
