"""What features have learnt about an attempt: small facts, and its findings.

Both are stored as JSON: add fields, never change one.
"""

import json
import zlib
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from sqlalchemy import delete, insert, select, update

from prockeep.model.jobs import job_id
from prockeep.model.record import Record
from prockeep.model.results.reports import OpenErrors
from prockeep.model.wire import from_json
from prockeep.store.db.compression import compress, decompress
from prockeep.store.db.statements import Database, Statement, all_given, given
from prockeep.store.db.tables import attempts, facts, findings, git_states, jobs

FactKind = Literal["git", "git_at_end", "pipeline", "hidden_failure", "errors"]
_OF_GIT = ("git", "git_at_end")

_HAS_ATTEMPT = Statement(select(attempts.c.job).where(attempts.c.job == given("of"), attempts.c.number == given("at")))
_THIS = (facts.c.job == given("of"), facts.c.attempt == given("at"), facts.c.kind == given("what"))
_DELETE = Statement(delete(facts).where(*_THIS))
_ADD = Statement(insert(facts).values(all_given(facts.c.keys())))
_REWRITE = Statement(update(facts).where(*_THIS).values(value=given("text")))
_LOAD = Statement(
    select(facts.c.value, git_states.c.body).outerjoin(git_states, git_states.c.id == facts.c.git_state).where(*_THIS)
)
_SAME_STATE = Statement(
    select(git_states.c.id).where(git_states.c.checksum == given("checksum"), git_states.c.body == given("body"))
)
_ADD_STATE = Statement(insert(git_states).values(all_given(["checksum", "body"])))
_ERRORS_OF_JOB = Statement(
    select(facts.c.attempt, facts.c.value).where(facts.c.job == given("of"), facts.c.kind == "errors")
)
_SAVE_FINDINGS = Statement(insert(findings).prefix_with("OR REPLACE").values(all_given(findings.c.keys())))
_NOTE_TESTS = Statement(update(jobs).where(jobs.c.id == given("of")).values(has_run_tests=1))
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
        _DELETE.run(db, of=run.job, at=run.attempt, what=kind)  # a replacement would not run the table's trigger
        text, state = ("", _shared(db, packed(value))) if kind in _OF_GIT else (json.dumps(value), None)
        _ADD.run(db, **run._asdict(), kind=kind, value=text, git_state=state)


def _shared(db: Database, body: bytes) -> int | None:
    state = {"checksum": zlib.crc32(body), "body": body}
    return _SAME_STATE.value(db, **state) or _ADD_STATE.run(db, **state).lastrowid


def load(db: Database, run: AttemptId, kind: FactKind) -> Any:
    row = _LOAD.row(db, of=run.job, at=run.attempt, what=kind)
    return row and json.loads(row["value"] or decompress(row["body"]))


def open_errors(db: Database, record: Record) -> OpenErrors | None:
    """Give the open errors of a job that is up, if it has any."""
    stored = load(db, AttemptId(record.id, record.attempt), "errors") if record.is_up else None
    if not (stored and stored["now"]["errors"]):
        return None
    return from_json(OpenErrors, {"job": job_id(record.id), "name": record.name, **stored, **stored["now"]})


def rewrite_errors(db: Database, job: int, change: Callable[[Any], Any], is_dry: bool) -> None:
    for attempt, text in _ERRORS_OF_JOB.rows(db, of=job):
        if (changed := change(value := json.loads(text))) != value and not is_dry:
            _REWRITE.run(db, of=job, at=attempt, what="errors", text=json.dumps(changed))


def packed(value: Any) -> bytes:
    return compress(json.dumps(value, separators=(",", ":")).encode())


def save_findings(db: Database, run: AttemptId, body: bytes, has_tests: bool) -> None:
    """Store findings that have been `packed`, unless their attempt has been deleted meanwhile."""
    if _HAS_ATTEMPT.row(db, of=run.job, at=run.attempt):
        _SAVE_FINDINGS.run(db, **run._asdict(), has_tests=has_tests, body=body)
        if has_tests:
            _NOTE_TESTS.run(db, of=run.job)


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
