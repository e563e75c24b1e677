"""A line's colours, as runs of clean text for a page to draw."""

import re
from functools import reduce
from typing import NamedTuple

from prockeep.text.clean import clean

_SGR = re.compile(rb"\x1b\[([0-9;:]{0,100})m")
_ATTRIBUTES = {1: "bold", 2: "dim", 3: "italic", 4: "underline", 7: "inverse"}
_CLEARS = {22: ("bold", "dim"), 23: ("italic",), 24: ("underline",), 27: ("inverse",), 39: ("fg",), 49: ("bg",)}

# `fg` and `bg` are one of the 16 named colours, by number, or "#rrggbb".
Style = dict[str, int | str]


class StyledText(NamedTuple):
    text: str
    style: Style


def styled(line: bytes, width: int, before: Style | None = None) -> list[StyledText]:
    """Split a line's clean text into runs, from the style that earlier lines left on.

    Where redraws hide which colour is whose, the line has none.
    """
    text = clean(line, width).removesuffix("\n")
    overdrawn, _, visible = line.rstrip(b"\r\n").rpartition(b"\r")
    runs: list[StyledText] = []
    style = style_after(overdrawn, before or {})
    for index, part in enumerate(_SGR.split(visible)):
        if index % 2:
            style = _apply(style, part)
        elif run := clean(part):
            runs.append(StyledText(run, style))
    return runs if "".join(run.text for run in runs) == text else [StyledText(text, {})]


def style_after(output: bytes, before: Style) -> Style:
    """Return the style that some output leaves on."""
    return reduce(_apply, _SGR.findall(output), before)


def _apply(before: Style, parameters: bytes) -> Style:
    style, remaining = dict(before), (int(code[:4] or 0) for code in re.split(rb";|::?", parameters))
    for code in remaining:
        layer = "fg" if code // 10 in (3, 9) else "bg"
        if code == 0:
            style.clear()
        elif code in _ATTRIBUTES:
            style[_ATTRIBUTES[code]] = 1
        elif code in _CLEARS:
            style = {name: value for name, value in style.items() if name not in _CLEARS[code]}
        elif code in (38, 48):
            is_rgb = next(remaining, 0) == 2
            style[layer] = _rgb([next(remaining, 0) for _ in "rgb"]) if is_rgb else _indexed(next(remaining, 0))
        elif code // 10 in (3, 4, 9, 10) and code % 10 < 8:
            style[layer] = code % 10 + (8 if code >= 90 else 0)
    return style


def _indexed(number: int) -> int | str:
    if number < 16:
        return number
    if number >= 232:
        return _rgb([8 + 10 * (number - 232)] * 3)
    levels = [(number - 16) // step % 6 for step in (36, 6, 1)]
    return _rgb([55 + 40 * level if level else 0 for level in levels])


def _rgb(channels: list[int]) -> str:
    return "#" + "".join(f"{min(channel, 255):02x}" for channel in channels)
