"""Finding the last good run of a job's command, and what has changed in the repository since."""

import json

from sqlalchemy import func, select

from prockeep.model.jobs import State, job_id
from prockeep.model.record import Record
from prockeep.model.results.base import Baseline
from prockeep.model.wire import from_json
from prockeep.store.db.statements import Database, Statement, given, storable
from prockeep.store.db.tables import attempts, jobs
from prockeep.store.jobs import facts
from prockeep.store.jobs.facts import AttemptId
from prockeep.system import git

RECENT_JOBS = 2000  # how far back a reply looks, since every failure pays for it; `diff` looks at all
_LISTED_FILES = 200

_EARLIER = (
    select(jobs.c.id, jobs.c.attempt, jobs.c.name, jobs.c.state, jobs.c.exit_code, jobs.c.spec)
    .where(jobs.c.workspace == given("workspace"), jobs.c.id < given("job"))
    .order_by(jobs.c.id.desc())
    .limit(given("reach"))
    .subquery()
)
_HAS_COMMAND = func.json_extract(_EARLIER.c.spec, "$.command", "$.cwd") == func.json(given("command"))
_EARLIER_JOB = Statement(
    select(_EARLIER.c.id, _EARLIER.c.attempt)
    .where(_EARLIER.c.state == State.EXITED.value, _EARLIER.c.exit_code == 0)
    .where((_EARLIER.c.name == given("name")) | _HAS_COMMAND)
    .order_by(_EARLIER.c.id.desc())
    .limit(1)
)
_EARLIER_ATTEMPT = Statement(
    select(func.max(attempts.c.number)).where(
        attempts.c.job == given("job"),
        attempts.c.number < given("attempt"),
        attempts.c.state == State.EXITED.value,
        attempts.c.exit_code == 0,
    )
)


def last_good_run(db: Database, record: Record, reach: int = -1) -> AttemptId | None:
    """Find an earlier attempt that exited 0, or else an earlier job with the same name, or command and directory."""
    if attempt := _EARLIER_ATTEMPT.value(db, job=record.id, attempt=record.attempt):
        return AttemptId(record.id, attempt)
    spec = record.spec
    same = {"workspace": storable(spec.workspace), "name": spec.name, "command": json.dumps([spec.command, spec.cwd])}
    row = _EARLIER_JOB.row(db, job=record.id, reach=reach, **same)
    return AttemptId(*row) if row else None


def compared(db: Database, other: AttemptId, record: Record) -> Baseline:
    """Describe another run, with how the repository differed between it and a job's last attempt."""
    stored = [facts.load(db, run, "git") for run in (other, AttemptId(record.id, record.attempt))]
    if not all(stored):
        return Baseline(job_id(other.job), other.attempt)
    old, new = (from_json(git.GitState, each) for each in stored)
    files, is_partial = git.changed_files(old, new), not (old.is_whole and new.is_whole)
    listed, count = (None, None) if files is None else (files[:_LISTED_FILES], len(files))
    return Baseline(job_id(other.job), other.attempt, old.commit, new.commit, listed, count, is_partial)


def recent_baseline(db: Database, record: Record) -> Baseline | None:
    """Describe the last good run, for a job that has failed."""
    other = last_good_run(db, record, RECENT_JOBS) if record.failed else None
    return other and compared(db, other, record)
