"""Cutting a long line down to the parts around its failures, with a count of what is left out."""

import re
from collections.abc import Iterator
from itertools import islice

from prockeep.text.roles import FAILED, Role, pattern_of

_MARKER = re.compile(r"\[… ([\d,]{1,15}) characters …\]")
_MARKER_CHARS = 30
_SMALLEST_PART = 300
_OPENING_CHARS = 80  # which say what the line is
_MOST_PARTS = 5


def cut(text: str, limit: int) -> str:
    """Shorten a line, which may have been cut before. With no sign of failure in it, it keeps its start."""
    if len(text) <= limit:
        return text
    places = _places(text, most=max(1, min(_MOST_PARTS, limit // _SMALLEST_PART))) or [0]
    opening = _OPENING_CHARS if places[0] > limit // 2 and limit >= _SMALLEST_PART else 0
    width = max(1, (limit - opening - _MARKER_CHARS) // len(places) - _MARKER_CHARS * bool(places[0]))
    earlier = [found.span() for found in _MARKER.finditer(text)]
    parts, done = [text[:opening]], opening
    for place in places:
        start = max(done, min(0 if place < 0.8 * width else place - width // 3, len(text) - width))
        end = min(start + width, len(text))
        start = next((last for first, last in earlier if first < start < last), start)
        end = max(start, next((first for first, last in earlier if first < end < last), end))
        parts += [_left_out(text[done:start]), text[start:end]]
        done = end
    return "".join([*parts, _left_out(text[done:])])


def _left_out(text: str) -> str:
    count = len(text) + sum(int("0" + found[1].replace(",", "")) - len(found[0]) for found in _MARKER.finditer(text))
    marker = f"[… {count:,} characters …]"
    return marker if len(marker) < len(text) else text


def _places(text: str, most: int) -> list[int]:
    return next((found for roles in (FAILED, Role.TROUBLE) if (found := list(islice(_signs(text, roles), most)))), [])


def _signs(text: str, roles: Role) -> Iterator[int]:
    data, at = text.encode(), 0
    while (at := pattern_of(roles, True).find(data, at)) >= 0:
        yield len(data[:at].decode(errors="ignore"))
        at += _SMALLEST_PART // 2
