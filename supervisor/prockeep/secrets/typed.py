"""Hiding the echo of secrets that were typed at a terminal as part of a line.

A line editor draws such a line in pieces, wraps it, and moves the cursor back over it. So each character of the secret
becomes one star, which keeps the editor's columns right, and a few characters are enough to recognise it.
"""

import re
from collections.abc import Iterable

from prockeep.secrets.labels import Span
from prockeep.secrets.strength import looks_generated

_FRAGMENT = 5
_LONGEST_ECHO = 64 << 10  # a larger read is the program's own output
_CHARACTER = re.compile(rb"\x1b(?:\[[0-?]*[ -/]*[@-~]?|[ -/]*[0-~]?)|[ \\]?[\r\n]|[\x00-\x1f]|(.)")  # or what moves it
_LIKE_WORD = re.compile(rb"[A-Z]?[a-z_. -]*|[A-Z_. -]*|[0-9_. -]*")


class TypedSecrets:
    def __init__(self, values: Iterable[bytes]) -> None:
        self.values = list(values)
        generated = [value for value in self.values if looks_generated(value.decode("latin-1"))]
        fragments = {value[at : at + _FRAGMENT] for value in generated for at in range(len(value) - _FRAGMENT + 1)}
        self._fragments = {each for each in fragments if not _LIKE_WORD.fullmatch(each)}
        self._openings = {each[:size] for each in self._fragments for size in range(1, _FRAGMENT)}

    def starred(self, data: bytes, spans: list[Span]) -> tuple[bytes, list[Span]]:
        """Put stars over the typed secrets, and return the result with the spans of the other secrets."""
        result, others = bytearray(data), []
        shown, places = _characters(data) if len(data) <= _LONGEST_ECHO else (b"", [])
        for at in range(len(shown)):
            if shown[at : at + _FRAGMENT] in self._fragments:
                for place in places[at : at + _FRAGMENT]:
                    result[place] = ord("*")
        for span in spans:
            found = data[span.start : span.end]
            is_typed = any(found in value for value in self.values)
            result[span.start : span.end] = b"*" * len(found) if is_typed else found
            others += [] if is_typed else [span]
        return bytes(result), others

    def start_of_unfinished(self, data: bytes) -> int:
        """Find where a fragment may have begun that the next bytes would continue. With none, return the end."""
        start = max(0, data.rfind(b"\n") + 1, len(data) - 256)
        shown, places = _characters(data[start:])
        sizes = (size for size in range(min(len(shown), _FRAGMENT - 1), 0, -1) if shown[-size:] in self._openings)
        return next((start + places[-size] for size in sizes), len(data))


def _characters(data: bytes) -> tuple[bytes, list[int]]:
    """Take the characters that some output draws, with the place of each."""
    places = [found.start() for found in _CHARACTER.finditer(data) if found[1]]
    return bytes(data[place] for place in places), places


def with_stars(data: bytes, spans: Iterable[Span]) -> bytes:
    result = bytearray(data)
    for start, end, _ in spans:
        result[start:end] = b"*" * (end - start)
    return bytes(result)
