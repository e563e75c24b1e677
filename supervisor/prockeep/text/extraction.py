"""Finding the JSON objects and arrays in a text, in time that is linear in its size."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from prockeep.model.limits import MAX_JSON_DEPTH

_OPENER = re.compile(r'\{[ \t\r\n]*+["}]|\[[ \t\r\n]*+[-0-9"\[{\]tfnNI]')
_UNINDENTED_OPENER = re.compile(r"\n[\[{]")
_INDENTED = re.compile(r"\n[ \t]")
_UNINDENTED_WITH_OPENER = re.compile(r"\n(?![ \t])[^\n\[{]*+[\[{]")
_BRACKETS = re.compile(r'[\[{]+|[\]}]+|"(?:[^"\\\n]++|\\.)*+"?')
_BLANK_TO_LINE_END = re.compile(r"[ \t\r]*+(?:\n|\Z)")
_FIRST_WINDOW = 1024  # a decoder's error costs as much as the text that it was given, so it gets little
_LONGEST_TOKEN = 16
_MAX_SECOND_LOOKS = 4
_OWN_LINES, _OBJECT, _ARRAY = range(3)


class Candidate(NamedTuple):
    rank: int
    start: int
    end: int


class Extraction:
    """The JSON values in a text.

    `candidates` are the outermost values: those on lines of their own, then objects, then arrays.
    """

    def __init__(self, text: str) -> None:
        self.candidates: list[Candidate] = []
        self.met_too_deep = False
        self._text = text
        self._is_usable = True
        self._broken_until = 0  # the end of a value that something, such as a log line, broke in the middle
        self._fruitless_searches = 0
        self._decoder = json.JSONDecoder(parse_constant=self._constant, parse_float=self._float, parse_int=self._int)
        at = 0
        while opener := _OPENER.search(text, at):
            at = self._look_at(opener.start())
        self.candidates.sort()

    def source(self, candidate: Candidate) -> str:
        return self._text[candidate.start : candidate.end]

    def _look_at(self, start: int) -> int:
        """Note what begins here, and return where to go on: a piece of a broken value is no result."""
        end, is_whole = self._scan(start)
        if is_whole:
            rank = _OBJECT if self._text[start] == "{" else _ARRAY
            self._add(_OWN_LINES if self._has_own_lines(start, end) else rank, start, end)
            return end
        if end >= len(self._text) and self._begins_line(start):
            return end
        if start >= self._broken_until and self._text.find('":', start, end) >= 0:
            self._broken_until = self._end_of_broken(start, end)
        # Log noise that ends in an opening bracket seems to hold the value on the next line.
        for _ in range(_MAX_SECOND_LOOKS):
            if not (inner := _UNINDENTED_OPENER.search(self._text, start, end)):
                break
            start = inner.start() + 1
            inner_end, is_whole = self._scan(start)
            if is_whole:
                if self._has_own_lines(start, inner_end):
                    self._add(_OWN_LINES, start, inner_end)
                return max(end, inner_end)
        return end

    def _add(self, rank: int, start: int, end: int) -> None:
        stands_alone = rank == _OWN_LINES and self._text[start - 1 : start] in ("", "\n")
        if self._is_usable and (stands_alone or start >= self._broken_until):
            self.candidates.append(Candidate(rank, start, end))

    def _scan(self, start: int) -> tuple[int, bool]:
        """Return how far the JSON from `start` reaches, and whether it is a whole value."""
        size = _FIRST_WINDOW
        while True:
            window, self._is_usable = self._text[start : start + size], True
            try:
                value, end = self._decoder.raw_decode(window)
            except json.JSONDecodeError as error:
                reached = len(window) if error.msg.startswith("Unterminated") else error.pos
                if len(window) < size or reached < size - _LONGEST_TOKEN:
                    return start + max(reached, 1), False
                size *= 4
            except RecursionError:
                self.met_too_deep = True
                return self._end_of_line_too_deep(start), False
            else:
                if end > 2 * MAX_JSON_DEPTH and is_too_deep(value):
                    self.met_too_deep, self._is_usable = True, False
                return start + end, True

    def _end_of_broken(self, start: int, broken_at: int) -> int:
        """Find where a broken value's brackets close.

        If they never do, a pretty-printed value takes the indented lines that follow.
        """
        if self._fruitless_searches < _MAX_SECOND_LOOKS:
            closed_at = next((end for end, depth in self._depths(start) if depth <= 0), None)
            if closed_at and self._text[start] + self._text[closed_at - 1] in ("{}", "[]"):
                return closed_at
            self._fruitless_searches += 1
        if not (self._begins_line(start) and _INDENTED.search(self._text, start, broken_at)):
            return broken_at
        found = _UNINDENTED_WITH_OPENER.search(self._text, broken_at - 1)
        return found.start() if found else len(self._text)

    def _depths(self, start: int) -> Iterator[tuple[int, int]]:
        """Yield the end of each run of brackets, and the depth there."""
        depth = 0
        for token in _BRACKETS.finditer(self._text, start):
            if token[0][0] != '"':
                depth += len(token[0]) if token[0][0] in "[{" else -len(token[0])
                yield token.end(), depth

    def _end_of_line_too_deep(self, start: int) -> int:
        end = next((end for end, depth in self._depths(start) if depth > MAX_JSON_DEPTH), len(self._text))
        return self._text.find("\n", end) + 1 or len(self._text)

    def _begins_line(self, start: int) -> bool:
        while start and self._text[start - 1] in " \t\ufeff":
            start -= 1
        return start == 0 or self._text[start - 1] == "\n"

    def _has_own_lines(self, start: int, end: int) -> bool:
        return self._begins_line(start) and _BLANK_TO_LINE_END.match(self._text, end) is not None

    # These let the decoder run to the value's end, so that none of its parts is taken for a result.

    def _constant(self, text: str) -> None:
        self._is_usable = False

    def _float(self, text: str) -> None:
        self._is_usable &= math.isfinite(float(text))

    def _int(self, text: str) -> None:
        self._is_usable &= len(text) <= 4300  # Python refuses to convert more


def is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_JSON_DEPTH + 1):
        level = [each for each in level if isinstance(each, list | dict)]
        if not level:
            return False
        level = [child for each in level for child in (each.values() if isinstance(each, dict) else each)]
    return True
