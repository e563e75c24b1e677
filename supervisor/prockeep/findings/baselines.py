"""Finding the last good run of a job's command, and what has changed in the repository since."""

from sqlalchemy import exists, func, select

from prockeep.model.events import Ready
from prockeep.model.jobs import State, job_id
from prockeep.model.record import Record
from prockeep.model.results.base import Baseline
from prockeep.model.wire import from_json, to_json
from prockeep.store.db.statements import Database, Statement, given, storable
from prockeep.store.db.tables import attempts, events, jobs
from prockeep.store.jobs import facts, records
from prockeep.store.jobs.facts import AttemptId, FactKind
from prockeep.system import git

_LISTED_FILES = 200

IS_EARLIER = (jobs.c.id <= given("of")) & ((jobs.c.id < given("of")) | (attempts.c.number < given("at")))
_IS_READY_EVENT = (events.c.kind == Ready.kind) & (events.c.job == attempts.c.job)
_IS_READY_EVENT &= func.json_extract(events.c.detail, "$.attempt") == attempts.c.number
# A service with no check of its readiness was good if it ran until someone stopped it.
_HAS_NO_CHECK = (func.json_type(jobs.c.spec, "$.service") == "object") & (
    func.json_extract(jobs.c.spec, "$.service.ready").is_(None)
)
_WAS_GOOD = (
    ((attempts.c.state == State.EXITED.value) & (attempts.c.exit_code == 0))
    | exists().where(_IS_READY_EVENT)
    | ((attempts.c.state == State.STOPPED.value) & _HAS_NO_CHECK)
)
_GOOD = (
    select(attempts.c.job, attempts.c.number)
    .select_from(jobs.join(attempts))
    .where(IS_EARLIER, _WAS_GOOD)
    .order_by(jobs.c.id.desc(), attempts.c.number.desc())
    .limit(1)
)
_GOOD_OF_NAME = Statement(_GOOD.where(jobs.c.name == given("label"), jobs.c.workspace == given("place")))
_GOOD_OF_COMMAND = Statement(_GOOD.where(jobs.c.command_key == given("key"), jobs.c.workspace + "" == given("place")))
_READY_AT = Statement(
    select(func.min(events.c.time))
    .select_from(attempts.join(events, _IS_READY_EVENT))
    .where(attempts.c.job == given("of"), attempts.c.number == given("at"))
)


def last_good_run(db: Database, record: Record) -> AttemptId | None:
    """Find the last attempt that exited 0 or was ready, of the same name, or the same command and directory."""
    spec = record.spec
    where = {"of": record.id, "at": record.attempt, "place": storable(spec.workspace)}
    rows = [
        _GOOD_OF_NAME.row(db, label=spec.name, **where),
        _GOOD_OF_COMMAND.row(db, key=records.command_key(to_json(spec)), **where),
    ]
    return max((AttemptId(*row) for row in rows if row), default=None)


def ready_at(db: Database, run: AttemptId) -> float | None:
    moment: float | None = _READY_AT.value(db, of=run.job, at=run.attempt)
    return moment


def git_state(db: Database, run: AttemptId, kind: FactKind = "git") -> git.GitState | None:
    stored = facts.load(db, run, kind)
    return from_json(git.GitState, stored) if stored else None


def compared(db: Database, other: AttemptId, run: AttemptId) -> Baseline:
    """Describe another run, with how the repository differed from its start to this one's.

    If they are one run, or if nothing had changed by this one's start, edits up to its end count.
    """
    old, new, at_end = git_state(db, other), git_state(db, run), git_state(db, run, "git_at_end")
    if not (old and new):
        return Baseline(job_id(other.job), other.attempt)
    changes = git.changes(old, new)
    if at_end and changes and not changes.files:
        changes = git.changes(old, new := at_end)
    if changes is None:
        return Baseline(job_id(other.job), other.attempt, old.commit, new.commit)
    files, is_partial = changes
    return Baseline(
        job_id(other.job), other.attempt, old.commit, new.commit, files[:_LISTED_FILES], len(files), is_partial
    )


def recent_baseline(db: Database, record: Record) -> Baseline | None:
    """Describe the last good run, for a job that has failed."""
    other = last_good_run(db, record) if record.failed else None
    return other and compared(db, other, AttemptId(record.id, record.attempt))
