"""What features have learnt about an attempt: small facts, and its findings.

Both are stored as JSON: add fields, never change one.
"""

import json
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from sqlalchemy import insert, select, update

from prockeep.model.jobs import job_id
from prockeep.model.record import Record
from prockeep.model.results.reports import OpenErrors
from prockeep.model.wire import from_json
from prockeep.store.db.compression import compress, decompress
from prockeep.store.db.statements import Database, Statement, all_given, given
from prockeep.store.db.tables import attempts, facts, findings

FactKind = Literal["git", "git_at_end", "pipeline", "errors"]

_HAS_ATTEMPT = Statement(select(attempts.c.job).where(attempts.c.job == given("of"), attempts.c.number == given("at")))
_SAVE = Statement(insert(facts).prefix_with("OR REPLACE").values(all_given(facts.c.keys())))
_LOAD = Statement(
    select(facts.c.value).where(
        facts.c.job == given("of"), facts.c.attempt == given("at"), facts.c.kind == given("what")
    )
)
_ERRORS_OF_JOB = Statement(
    select(facts.c.attempt, facts.c.value).where(facts.c.job == given("of"), facts.c.kind == "errors")
)
_SAVE_FINDINGS = Statement(insert(findings).prefix_with("OR REPLACE").values(all_given(findings.c.keys())))
_OF_JOB, _OF_ATTEMPT = findings.c.job == given("of"), findings.c.attempt == given("at")
_FINDINGS_OF_JOB = Statement(select(findings).where(_OF_JOB))
_FINDINGS = Statement(select(findings).where(_OF_JOB, _OF_ATTEMPT))
_REWRITE_FINDINGS = Statement(update(findings).where(_OF_JOB, _OF_ATTEMPT).values(body=given("body")))


class AttemptId(NamedTuple):
    job: int
    attempt: int


def save(db: Database, run: AttemptId, kind: FactKind, value: Any) -> None:
    """Store a fact, unless its attempt has been deleted meanwhile."""
    if _HAS_ATTEMPT.row(db, of=run.job, at=run.attempt):
        _SAVE.run(db, job=run.job, attempt=run.attempt, kind=kind, value=json.dumps(value))


def load(db: Database, run: AttemptId, kind: FactKind) -> Any:
    return json.loads(_LOAD.value(db, of=run.job, at=run.attempt, what=kind) or "null")


def open_errors(db: Database, record: Record) -> OpenErrors | None:
    """Give the open errors of a job that is up, if it has any."""
    stored = load(db, AttemptId(record.id, record.attempt), "errors") if record.is_up else None
    if not (stored and stored["now"]["errors"]):
        return None
    return from_json(OpenErrors, {"job": job_id(record.id), "name": record.name, **stored, **stored["now"]})


def rewrite_errors(db: Database, job: int, change: Callable[[Any], Any], is_dry: bool) -> None:
    for attempt, text in _ERRORS_OF_JOB.rows(db, of=job):
        if (changed := change(value := json.loads(text))) != value and not is_dry:
            save(db, AttemptId(job, attempt), "errors", changed)


def packed(value: Any) -> bytes:
    return compress(json.dumps(value, separators=(",", ":")).encode())


def save_findings(db: Database, run: AttemptId, body: bytes, has_tests: bool) -> None:
    """Store findings that have been `packed`, unless their attempt has been deleted meanwhile."""
    if _HAS_ATTEMPT.row(db, of=run.job, at=run.attempt):
        _SAVE_FINDINGS.run(db, **run._asdict(), has_tests=has_tests, body=body)


def load_findings(db: Database, run: AttemptId) -> Any:
    row = _FINDINGS.row(db, of=run.job, at=run.attempt)
    return row and json.loads(decompress(row["body"]))


def all_findings(db: Database, job: int) -> dict[int, Any]:
    """Load the findings of a job, by attempt."""
    return {row["attempt"]: json.loads(decompress(row["body"])) for row in _FINDINGS_OF_JOB.rows(db, of=job)}


def rewrite_findings(db: Database, job: int, change: Callable[[Any], Any], is_dry: bool) -> None:
    for attempt, value in all_findings(db, job).items():
        if (changed := change(value)) != value and not is_dry:
            _REWRITE_FINDINGS.run(db, of=job, at=attempt, body=packed(changed))
