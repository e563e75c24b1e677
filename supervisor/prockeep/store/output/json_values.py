"""The JSON value in an attempt's stdout. All but a short search with no schema runs in a worker process."""

import json
from bisect import bisect_right
from typing import NamedTuple

from prockeep.model import limits
from prockeep.model.cursors import Cursor
from prockeep.model.output import Stream, joined, runs
from prockeep.model.replies import NO_JSON
from prockeep.store.db.statements import Database
from prockeep.store.jobs import journal
from prockeep.store.output.log import Log
from prockeep.store.output.sources import Filter
from prockeep.text.extraction import Extraction
from prockeep.text.reading import Reader

_GAP = "\0\n"  # no JSON holds this, so no value is read across a gap


class FoundJson(NamedTuple):
    candidates: int = 0
    text: str | None = None  # the value stays text until it reaches the client, since it may be very large
    lines: list[int] | None = None
    is_valid: bool | None = None
    errors: tuple[str, ...] = ()
    note: str | None = None


class _Stdout:
    """An attempt's clean stdout, and on which line each part of it stands."""

    def __init__(self, db: Database, job: int, attempt: int) -> None:
        self._starts: list[int] = []
        self._lines: list[int] = []
        log, reader = Log.of(db, job), Reader(Cursor(job), one_stream=True)
        parts, size = [], 0
        reached, end = journal.attempt_bounds(db, job, attempt) if attempt else (0, 0)
        for piece in map(joined, runs(log.pieces(reached, end, Filter(Stream.STDOUT)))):
            follows_gap = log.dropped(reached, piece.offset) > 0
            parts.append(_GAP * follows_gap + reader.row(piece).text)
            self._starts.append(size)
            self._lines.append(piece.line - follows_gap)
            reached, size = piece.end, size + len(parts[-1])
            hint = f"the job has run, as j{job}; have it write its JSON to a file"
            limits.check_size("the stdout to extract JSON from", size, limits.MAX_JSON_OUTPUT_CHARS, hint)
        self.text = "".join(parts)

    def line_at(self, position: int) -> int:
        index = bisect_right(self._starts, position) - 1
        return self._lines[index] + self.text.count("\n", self._starts[index], position)


def find_json(db: Database, job: int, attempt: int, schema: str | None) -> FoundJson:
    stdout = _Stdout(db, job, attempt)
    found, note = Extraction(stdout.text), None
    if found.met_too_deep:
        note = f"JSON nested deeper than the limit of {limits.MAX_JSON_DEPTH} was passed over"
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
    lines = [stdout.line_at(chosen.start), stdout.line_at(chosen.end - 1)]
    return FoundJson(len(found.candidates), json.dumps(json.loads(found.source(chosen))), lines, is_valid, errors, note)


def schema_problem(schema: str) -> str | None:
    from prockeep.text.validation import validate

    return validate(json.loads(schema), []).problem
