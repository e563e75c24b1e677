"""Whole lines and events of several jobs, in the order of time."""

import heapq
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from prockeep.client.session import Session
from prockeep.client.streams.following import Follower
from prockeep.model import requests
from prockeep.model.callbacks import OnGap, ignore
from prockeep.model.errors import ProckeepError, bad_argument
from prockeep.model.jobs import Job, job_number
from prockeep.model.output import Form, Piece, Stream
from prockeep.model.results.listings import Event, Events
from prockeep.model.results.pages import Line
from prockeep.model.results.replies import OneJob
from prockeep.model.results.runs import Attempts
from prockeep.model.transfers import Changed, PrinterList
from prockeep.model.units import format_time
from prockeep.text.clean import clean
from prockeep.text.reading import lines_of
from prockeep.text.styles import Style, StyledText, style_after, styled

_REACH = 1000  # lines that are looked at before the first that is read

_ABOUT_ONE_JOB = ("from_line", "cursor", "attempt")
_FIRST_PRINTERS = 16
_CLOCK_GRAIN = timedelta(milliseconds=1)  # of a line's time


class StyleTracker:
    """Give it one job's lines in order. Each stream has a style of its own, and each attempt starts with none."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._left_on: dict[tuple[int, Stream], Style] = {}  # by the first line of the attempt
        self._first_lines = [1]
        self._known_attempts = 1

    def of_line(self, job: Job, parts: list[Piece]) -> list[StyledText] | None:
        """Return None for a line that is so long that it comes in parts."""
        first = parts[0]
        start = self._start_of_attempt(job, first.line)
        key = start, first.stream
        before = self._left_on[key] if key in self._left_on else self._look_back(job, first, start)
        self._left_on[key] = style_after(b"".join(part.data for part in parts), before)
        return styled(first.data, first.width, before) if len(parts) == 1 else None

    def _start_of_attempt(self, job: Job, line: int) -> int:
        if job.attempt > self._known_attempts:
            attempts = self._session.call(requests.AttemptsQuery({"job": job.id}), Attempts).attempts
            self._first_lines, self._known_attempts = [1, *(each.first_line for each in attempts)], job.attempt
        return self._first_lines[bisect_right(self._first_lines, line) - 1]

    def _look_back(self, job: Job, first: Piece, start: int) -> Style:
        from_line, style = max(start, first.line - _REACH), Style()
        part = {"job": job.id, "from_line": from_line, "tail": first.line - from_line}
        for batch in Follower(self._session, part, ignore).batches():
            # From inside a gap, the reading runs on past the line.
            earlier = (each for each in batch.pieces if each.stream == first.stream and each.offset < first.offset)
            style = style_after(b"".join(each.data[: first.offset - each.offset] for each in earlier), style)
        return style


class _Lines:
    def __init__(self, follower: Follower, raw: bool, with_styles: bool) -> None:
        self.follower = follower
        self._raw = raw
        self._styles = StyleTracker(follower.session) if with_styles else None
        self._begun: dict[Stream, list[Piece]] = {stream: [] for stream in Stream}

    def is_among(self, changed: list[str] | None) -> bool:
        return changed is None or not self.follower.job or self.follower.job.id in changed

    def read(self, will_follow: bool) -> Iterator[Line]:
        for batch in self.follower.batches():
            for piece in lines_of(batch.pieces):
                if piece.form is Form.UNFINISHED and will_follow and not self.follower.is_over:
                    continue
                self._begun[piece.stream].append(piece)
                if piece.form not in (Form.OPEN, Form.OVERDRAWN):
                    parts, self._begun[piece.stream] = self._begun[piece.stream], []
                    text = self._text(parts)
                    time, job = format_time(piece.time), batch.job
                    styles = self._styles.of_line(job, parts) if self._styles else None
                    yield Line(job.id, job.name, piece.line, time, piece.stream.label, text, styles)

    def _text(self, parts: list[Piece]) -> str:
        if self._raw:
            return b"".join(part.data for part in parts).decode(errors="replace")
        visible = (part for part in parts if part.form is not Form.OVERDRAWN)
        text = "".join(clean(part.data, part.width, part.form is Form.UNFINISHED) for part in visible)
        return text.removesuffix("\n")


class _Merger:
    def __init__(
        self, session: Session, part: requests.Output, follow: bool, raw: bool, styles: bool, on_gap: OnGap
    ) -> None:
        self._session = session
        self._part = part
        self._follow = follow
        self._raw = raw
        self._styles = styles
        self._on_gap = on_gap
        self._sources: dict[str, _Lines] = {}
        self._listed_at = datetime.now(UTC)

    def of_jobs(self, jobs: list[str]) -> Iterator[Line]:
        sources = [self._open(job) for job in dict.fromkeys(jobs)]
        lines = _merged(each.read(self._follow) for each in sources)
        yield from deque(lines, self._part.tail) if self._part.tail and len(sources) > 1 else lines
        for changed in self._changes(until=lambda: all(each.follower.is_over for each in sources)):
            yield from _merged(each.read(True) for each in sources if each.is_among(changed))

    def of_workspace(self) -> Iterator[Line]:
        tail = self._part.tail
        first = {job: self._read(job) for job, _ in self._printers().jobs} if tail is None else self._last_lines(tail)
        lines = _merged(first[job] for job in sorted(first, key=_number))
        yield from deque(lines, tail) if tail else lines
        for changed in self._changes():
            if changed is None or not self._sources.keys() >= set(changed):
                self._open_newcomers()
            due = sorted((job for job, each in self._sources.items() if each.is_among(changed)), key=_number)
            for job in due:
                self._sources[job].follower.is_over = False  # it may have been restarted
            yield from _merged(map(self._read, due))

    def _last_lines(self, count: int) -> Mapping[str, Iterable[Line]]:
        """Read back through the jobs, until the next one printed last before all the lines that are wanted."""
        read, latest, limit = dict[str, list[Line]](), list[str](), _FIRST_PRINTERS
        while True:
            listing = self._printers(limit=limit)
            for job, printed_at in listing.jobs:
                if printed_at and len(latest) == count and (not count or printed_at < latest[0]):
                    return read
                if job not in read:
                    read[job] = list(self._read(job))
                    for line in read[job]:
                        (heapq.heappush if len(latest) < count else heapq.heappushpop)(latest, line.time)
            if not listing.more:
                return read
            limit *= 8

    def _open_newcomers(self) -> None:
        """Take up the jobs that have begun, or begun again. What they printed earlier has been passed over."""
        since = max(filter(None, (self._part.since, self._listed_at - _CLOCK_GRAIN)))
        self._listed_at = datetime.now(UTC)
        for job, _ in self._printers(since=since).jobs:
            self._sources[job] = self._sources.get(job) or self._open(job, tail=None, since=since)

    def _open(self, job: str, **changes: Any) -> _Lines:
        follower = Follower(self._session, self._part.given() | {"job": job, **changes}, self._on_gap)
        return _Lines(follower, self._raw, self._styles)

    def _printers(self, **changes: Any) -> PrinterList:
        filters = {name: getattr(self._part, name) for name in ("since", "until_time", "stream", "everywhere")}
        return self._session.call(requests.Printers(filters | changes), PrinterList)

    def _read(self, job: str) -> Iterator[Line]:
        source = self._sources[job] = self._sources.get(job) or self._open(job)
        try:
            yield from source.read(self._follow)
        except ProckeepError as error:
            if error.code != "not_found":  # a job of the workspace may be removed meanwhile
                raise

    def _changes(self, until: Callable[[], bool] = lambda: False) -> Iterator[list[str] | None]:
        token = None
        while self._follow and not (self._session.db or until()):
            news = self._session.call(requests.Changes({"after": token}), Changed, is_continuing=True)
            token = news.token
            yield news.jobs


def _merged(sources: Iterable[Iterable[Line]]) -> Iterator[Line]:
    return heapq.merge(*sources, key=lambda line: line.time)


def _number(job: str) -> int:
    return job_number(job) or 0


def merged_lines(
    session: Session, jobs: list[str], arguments: dict[str, Any], follow: bool, raw: bool, styles: bool, on_gap: OnGap
) -> Iterator[Line]:
    """Yield the lines of some jobs. With none, take those of the workspace, and while following also later ones."""
    part = requests.Output({**arguments, "job": "any"})
    if len(jobs) != 1 and any(getattr(part, name) for name in _ABOUT_ONE_JOB):
        raise bad_argument(f"{', '.join(_ABOUT_ONE_JOB)} are about one job", "name exactly one, or leave them out")
    merger = _Merger(session, part, follow, raw, styles, on_gap)
    yield from merger.of_jobs(jobs) if jobs else merger.of_workspace()


def followed_events(session: Session, arguments: dict[str, Any]) -> Iterator[Event]:
    """Yield events as they come; for one job, until it has ended."""
    request, token, is_continuing = requests.EventsQuery(arguments), None, False
    last: Event | None = None
    while True:
        is_live = not request.job or _is_live(session, request, is_continuing)
        page = session.call(request, Events, is_continuing=is_continuing)
        yield from page.events
        last, is_continuing, was_paging = (page.events[-1] if page.events else last, True, request.after is not None)
        request.after = last.id if last else request.after or 0
        if page.more and was_paging:
            continue
        if not is_live or page.stale or session.db:
            return
        token = session.call(requests.Changes({"job": request.job, "after": token}), Changed, is_continuing=True).token


def _is_live(session: Session, request: requests.EventsQuery, is_continuing: bool) -> bool:
    """Tell whether the request's job is live, and pin its name to its id."""
    glance = requests.Show({"job": request.job, "everywhere": request.everywhere})
    job = session.call(glance, OneJob, is_continuing=is_continuing).job
    request.job = job.id
    return job.live
