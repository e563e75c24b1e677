"""Pages of a log, as runs of styled text."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from prockeep.client.client import Client
from prockeep.model.callbacks import ignore
from prockeep.model.replies import Line
from prockeep.text.styles import StyledText
from prockeep.web.marks import Marker, slice_of

_PAGE_LINES = 200
_LONGEST_LINE = 10_000
_LONGEST_WHOLE_LINE = 1_000_000  # a browser lays out no more in a few seconds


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
