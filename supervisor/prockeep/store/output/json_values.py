"""The JSON value in an attempt's stdout. All but a short search with no schema runs in a worker process."""

import json
from bisect import bisect_right
from collections.abc import Callable

from prockeep.model import limits
from prockeep.model.cursors import Cursor
from prockeep.model.output import Stream, joined, runs
from prockeep.model.results.base import JSON_HAS_GAP, JSON_TOO_DEEP, NO_JSON
from prockeep.model.results.replies import FoundJson
from prockeep.secrets.labels import Labels
from prockeep.store.db.statements import Database
from prockeep.store.jobs import journal
from prockeep.store.output.log import Log
from prockeep.store.output.sources import Filter
from prockeep.text.extraction import Extraction
from prockeep.text.reading import Reader


class _Stdout:
    """An attempt's clean stdout, and on which line each part of it stands."""

    def __init__(self, db: Database, job: int, attempt: int, labels: Labels) -> None:
        self._starts: list[int] = []
        self._lines: list[int] = []
        log, reader = Log.of(db, job), Reader(Cursor(job), one_stream=True)
        reader.labels = labels
        parts, size = [], 0
        start, end = journal.attempt_bounds(db, job, attempt) if attempt else (0, 0)
        self.has_gap = log.dropped(start, end) > 0
        for piece in () if self.has_gap else map(joined, runs(log.pieces(start, end, Filter(Stream.STDOUT)))):
            parts.append(reader.row(piece).text)
            self._starts.append(size)
            self._lines.append(piece.line)
            size += len(parts[-1])
            hint = f"the job has run, as j{job}; have it write its JSON to a file"
            limits.check_size("the stdout to extract JSON from", size, limits.MAX_JSON_OUTPUT_CHARS, hint)
        self.text = "".join(parts)

    def line_at(self, position: int) -> int:
        index = bisect_right(self._starts, position) - 1
        return self._lines[index] + self.text.count("\n", self._starts[index], position)


def find_json(db: Database, job: int, attempt: int, schema: str | None, labels: Labels) -> FoundJson:
    """Find the value in stored output, with the secrets of `labels` put back.

    With a gap there is none, since a piece of it could pass for the whole.
    """
    stdout = _Stdout(db, job, attempt, labels)
    if stdout.has_gap:
        return FoundJson(errors=() if schema is None else (NO_JSON,), note=JSON_HAS_GAP)
    return find_in_text(stdout.text, schema, stdout.line_at)


def find_in_text(text: str, schema: str | None, line_at: Callable[[int], int] | None = None) -> FoundJson:
    found = Extraction(text)
    note = JSON_TOO_DEEP if found.met_too_deep else None
    if not found.candidates:
        return FoundJson(errors=() if schema is None else (NO_JSON,), note=note)
    chosen, is_valid, errors = found.candidates[0], None, tuple[str, ...]()
    if schema is not None:
        from prockeep.text.validation import validate

        verdict = validate(json.loads(schema), list(map(found.source, found.candidates)))
        chosen = found.candidates[verdict.chosen]
        if verdict.problem:
            errors = (f"root: {verdict.problem}",)
        else:
            is_valid, errors = not verdict.errors, verdict.errors
    lines = [line_at(chosen.start), line_at(chosen.end - 1)] if line_at else None
    return FoundJson(len(found.candidates), json.dumps(json.loads(found.source(chosen))), lines, is_valid, errors, note)


def schema_problem(schema: str) -> str | None:
    from prockeep.text.validation import validate

    return validate(json.loads(schema), []).problem
