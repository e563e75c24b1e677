"""Carrying a job's colours from one line to the next, as a terminal does."""

from bisect import bisect_right

from prockeep.client.session import Session
from prockeep.client.streams.following import Follower
from prockeep.model import requests
from prockeep.model.callbacks import ignore
from prockeep.model.jobs import Job
from prockeep.model.output import Piece, Stream
from prockeep.model.replies import Attempts
from prockeep.text.styles import Style, StyledText, style_after, styled

_REACH = 1000  # lines that are looked at before the first that is read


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
