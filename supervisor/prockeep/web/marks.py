"""Marking what a search has found in a line."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate, islice, pairwise

import regex  # noqa: F401  # `compile_backtracking` would import it late

from prockeep.model.errors import ProckeepError
from prockeep.text.patterns import compile_backtracking
from prockeep.text.styles import StyledText

Span = tuple[int, int]

_MOST_MARKS = 200
_TIME_LIMIT_S = 0.5


class Marker:
    """Finds the matches of a pattern. One that is too slow or too odd for this marks nothing; its lines still show."""

    def __init__(self, pattern: str | None, is_regex: bool, ignore_case: bool) -> None:
        self._regex = None
        with suppress(ProckeepError):
            if pattern:
                self._regex = compile_backtracking(f"(?f){pattern if is_regex else re.escape(pattern)}", ignore_case)

    def spans(self, text: str) -> list[Span]:
        try:
            matches = self._regex.finditer(text, timeout=_TIME_LIMIT_S) if self._regex else ()
            return list(islice((match.span() for match in matches if match[0]), _MOST_MARKS))
        except TimeoutError:
            self._regex = None
            return []

    def runs(self, text: str) -> list[StyledText]:
        return slice_of([StyledText(text, {})], 0, len(text), self.spans(text))


def slice_of(runs: Sequence[StyledText], start: int, end: int, marked: list[Span]) -> list[StyledText]:
    """Return the runs between two columns, split where a mark begins or ends."""
    result = []
    for run, (first, last) in zip(runs, pairwise(accumulate((len(run.text) for run in runs), initial=0)), strict=True):
        low, high = max(first, start), min(last, end)
        edges = sorted({low, high, *(edge for span in marked for edge in span if low < edge < high)})
        for left, right in pairwise(edges if low < high else ()):
            is_marked = any(begin <= left < stop for begin, stop in marked)
            result.append(
                StyledText(run.text[left - first : right - first], run.style | {"mark": 1} if is_marked else run.style)
            )
    return result
