"""Named keys, and the bytes that an xterm sends for them."""

from prockeep.model.errors import bad_argument, quoted, suggest

CTRL_C, CTRL_D, ESCAPE, TAB = b"\x03", b"\x04", b"\x1b", b"\t"

_PLAIN = {"enter": "\r", "tab": "\t", "escape": "\x1b", "space": " ", "backspace": "\x7f", "shift-tab": "\x1b[Z"}
_CURSOR = {"up": "A", "down": "B", "right": "C", "left": "D", "home": "H", "end": "F"}
_FUNCTION = {"f1": "P", "f2": "Q", "f3": "R", "f4": "S"}
_NUMBERED = {"insert": 2, "delete": 3, "page-up": 5, "page-down": 6} | {
    f"f{index}": number for index, number in enumerate((15, 17, 18, 19, 20, 21, 23, 24), start=5)
}
_ALIASES = {
    "return": "enter",
    "esc": "escape",
    "del": "delete",
    "pageup": "page-up",
    "pgup": "page-up",
    "pagedown": "page-down",
    "pgdn": "page-down",
}
_MODIFIERS = {"shift": 1, "alt": 2, "meta": 2, "m": 2, "ctrl": 4, "control": 4, "c": 4}
_ALT, _CTRL = 2, 4

NAMES = [*_PLAIN, *_CURSOR, *_FUNCTION, *_NUMBERED, "ctrl-c", "ctrl-d", "ctrl-z", "alt-b"]


def key_bytes(name: str, application_cursor: bool = False) -> bytes:
    """Return the bytes for a named key.

    `application_cursor` is the mode in which full-screen programs expect other sequences for the arrows.
    """
    sequence = _sequence(name, application_cursor)
    if sequence is None:
        raise bad_argument(f"{quoted(name)} is not a key", suggest(name, NAMES))
    return sequence.encode(errors="replace")


def _sequence(name: str, application_cursor: bool) -> str | None:
    if len(name) == 1:
        return name
    key, held = name.lower().replace("+", "-").replace("_", "-"), 0
    while key not in _PLAIN and (prefix := key.partition("-")[0]) in _MODIFIERS and key != prefix:
        key, held = key[len(prefix) + 1 :], held | _MODIFIERS[prefix]
    key = _ALIASES.get(key, key)
    if key in _NUMBERED:
        return f"\x1b[{_NUMBERED[key]};{held + 1}~" if held else f"\x1b[{_NUMBERED[key]}~"
    if letter := _CURSOR.get(key) or _FUNCTION.get(key):
        if held:
            return f"\x1b[1;{held + 1}{letter}"
        return f"\x1bO{letter}" if application_cursor or key in _FUNCTION else f"\x1b[{letter}"
    text = _PLAIN.get(key, name[-1] if len(key) == 1 else None)
    if text is not None and held & _CTRL:
        text = chr(ord(text) & 0x1F) if len(text) == 1 and (text == " " or "@" <= text <= "z") else None
    return f"\x1b{text}" if text is not None and held & _ALT else text
