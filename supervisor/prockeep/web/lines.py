"""Pages of a log as runs of styled text, with marks on what a search has found."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import accumulate, islice, pairwise, takewhile
from typing import Any

from prockeep.client.client import Client
from prockeep.model.callbacks import ignore
from prockeep.model.errors import ProckeepError
from prockeep.model.results.pages import Line
from prockeep.text.patterns import compile_backtracking
from prockeep.text.styles import StyledText

Span = tuple[int, int]

_MOST_MARKS = 200
_TIME_LIMIT_S = 0.5
_PAGE_LINES = 200
_LONGEST_LINE = 10_000
_LONGEST_WHOLE_LINE = 1_000_000  # a browser lays out no more in a few seconds
_MOST_COPIED_CHARS = 20_000_000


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


def page_from(client: Client, job: str, first: int, marker: Marker) -> dict[str, Any]:
    """Read forward. Lines beyond `ended` may still change."""
    ended = client.job(job).lines
    lines = [_shown(line, marker, _LONGEST_LINE) for line in _read(client, job, first, _PAGE_LINES)]
    return {"lines": lines, "ended": ended, "more": len(lines) >= _PAGE_LINES and lines[-1]["line"] < ended}


def page_before(client: Client, job: str, following: int, marker: Marker) -> dict[str, Any]:
    """Read the stored lines that come last before a line, however long a gap lies between."""

    def has_none_from(number: int) -> bool:
        return next((line.line for line in _read(client, job, number, 1)), following) >= following

    last = following - 1
    if last and has_none_from(last):
        last = bisect_left(range(1, following), True, key=has_none_from)
    read = _read(client, job, max(1, last - _PAGE_LINES + 1), _PAGE_LINES)
    return {"lines": [_shown(each, marker, _LONGEST_LINE) for each in takewhile(lambda line: line.line <= last, read)]}


def whole_line(client: Client, job: str, number: int, marker: Marker) -> dict[str, Any]:
    return {"lines": [_shown(line, marker, _LONGEST_WHOLE_LINE) for line in _read(client, job, number, 1)]}


def texts(client: Client, job: str, first: int, last: int) -> list[tuple[int, str]]:
    """Read a range of lines whole, for the clipboard."""
    found, room = [], _MOST_COPIED_CHARS
    for line in client.iter_lines(job, from_line=first, tail=max(1, last - first + 1), on_gap=ignore):
        if line.line > last:
            break
        if (room := room - len(line.text) - 1) < 0:
            message = f"that is more than {_MOST_COPIED_CHARS:,} characters"
            raise ProckeepError("too_large", message, f"select less, or run prockeep logs {job} --from-line {first}")
        found.append((line.line, line.text))
    return found


def _read(client: Client, job: str, first: int, count: int) -> Iterator[Line]:
    """The page sees a gap by its missing line numbers, so it needs no word of one."""
    return client.iter_lines(job, from_line=first, tail=count, styles=True, on_gap=ignore)


def _shown(line: Line, marker: Marker, limit: int) -> dict[str, Any]:
    """Cut a long line around its first match."""
    spans, length = marker.spans(line.text), len(line.text)
    start = max(0, min(spans[0][0] - limit // 4, length - limit)) if spans and spans[0][1] > limit else 0
    end = min(length, start + limit)
    runs = slice_of(line.styles or [StyledText(line.text, {})], start, end, spans)
    return {"line": line.line, "time": line.time, "stream": line.stream, "runs": runs, "cut": [start, length - end]}
