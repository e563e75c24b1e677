"""Job records as rows."""

import json
import sqlite3
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from functools import lru_cache
from typing import Any

from sqlalchemy import Select, case, delete, func, insert, select, update

from prockeep.model.errors import ProckeepError, bad_argument, quoted, suggest
from prockeep.model.jobs import Job, State, job_number
from prockeep.model.lifecycle import Wanted
from prockeep.model.record import Origin, PendingStop, Record, Spec
from prockeep.model.wire import from_json, to_json, without_defaults
from prockeep.store.db.statements import Database, Statement, all_given, constant, given, last_id_in, storable
from prockeep.store.db.tables import attempts, jobs, logs
from prockeep.text.printable import command_text

_FIELDS = [each.name for each in fields(Record)]
_CHANGING = [name for name in _FIELDS if name not in ("id", "spec")]
_OF_SPEC = ["spec", "command_key"]
_DERIVED = ["name", "active", "failed"]
_CACHED_PARTS, _LONGEST_CACHED_PART = 512, 2000

WITH_LINES = select(jobs, logs.c.lines).join(logs)
IS_ACTIVE = jobs.c.active == constant(1)
IS_RECORDED = func.json_extract(jobs.c.spec, "$.recorded_from").is_not(None)
IS_IN_TROUBLE = (jobs.c.failed == constant(1)) | (jobs.c.crashes > constant(0))  # as their partial index has it

_LAST_OUTPUT = select(func.max(logs.c.stdout_at, logs.c.stderr_at)).where(logs.c.job == jobs.c.id, logs.c.size > 0)

_INSERT = Statement(
    insert(jobs).values(all_given(["id", *_CHANGING, *_DERIVED, "workspace", "owner", "request", *_OF_SPEC]))
)
_INSERT_LOG = Statement(insert(logs).values(job=given("job")))
_UPDATE = Statement(update(jobs).where(jobs.c.id == given("job")).values(all_given([*_CHANGING, *_DERIVED])))
_NOTE_LAST_OUTPUT = Statement(
    update(jobs).where(jobs.c.id == given("job")).values(printed_at=case((~IS_ACTIVE, _LAST_OUTPUT.scalar_subquery())))
)
_UPDATE_SPEC = Statement(update(jobs).where(jobs.c.id == given("job")).values(all_given(_OF_SPEC)))
_REMOVABLE = Statement(select(jobs.c.id).where(jobs.c.id == given("job"), ~IS_ACTIVE))
_DELETE = Statement(delete(jobs).where(jobs.c.id == given("job")))
_BY_ID = Statement(WITH_LINES.where(jobs.c.id == given("job")))
_EXISTS = Statement(select(jobs.c.id).where(jobs.c.id == given("job")))
_BY_REQUEST = Statement(select(jobs.c.id).where(jobs.c.request == given("request")))
_NAMED = select(jobs.c.id).where(jobs.c.name == given("name")).order_by(jobs.c.id.desc()).limit(1)
_BY_NAME = Statement(_NAMED.where(jobs.c.workspace == given("workspace")))
_PREDECESSOR = Statement(_NAMED.where(jobs.c.workspace == given("workspace"), jobs.c.id < given("job")))
_BY_NAME_ANYWHERE = Statement(_NAMED)
# The concatenations keep SQLite on the index of active jobs: a name may have 100,000 past ones.
_LIVE_BY_NAME = Statement(
    select(jobs.c.id).where(
        IS_ACTIVE,
        jobs.c.ended_at.is_(None),
        jobs.c.name + "" == given("name"),
        jobs.c.workspace + "" == given("workspace"),
    )
)
_BY_PID = Statement(
    select(attempts.c.job).where(attempts.c.pid == given("pid")).order_by(attempts.c.job.desc()).limit(1)
)
_NAMES = Statement(
    select(jobs.c.name).where(jobs.c.workspace == given("workspace")).order_by(jobs.c.id.desc()).limit(500)
)
_ACTIVE = Statement(WITH_LINES.where(IS_ACTIVE).order_by(jobs.c.id))
_STOPPING = Statement(select(jobs).where(IS_ACTIVE, jobs.c.stop.is_not(None)))
_FAILED_SINCE = Statement(
    WITH_LINES.where(jobs.c.workspace == given("workspace"), jobs.c.ended_at >= given("time"), jobs.c.failed == 1)
)
_TO_RESUME = Statement(WITH_LINES.where(jobs.c.resume == 1).order_by(jobs.c.id))
_FORGET_RESUME = Statement(
    update(jobs).where(jobs.c.name == given("service"), jobs.c.workspace == given("place")).values(resume=0)
)

BeforeRemoval = Sequence[Callable[[Database, int], object]]


class ScopedStatement:
    """A query on one workspace, or with None on all."""

    def __init__(self, query: Select[*tuple[Any, ...]]) -> None:
        self._anywhere, self._here = Statement(query), Statement(query.where(jobs.c.workspace == given("workspace")))

    def rows(self, db: Database, workspace: str | None, **values: object) -> list[sqlite3.Row]:
        return (self._anywhere if workspace is None else self._here).rows(db, workspace=storable(workspace), **values)


def _columns(record: Record) -> dict[str, object]:
    return {name: getattr(record, name) for name in (*_CHANGING, *_DERIVED)} | {
        "state": record.state.value,
        "wanted": record.wanted.value,
        "stop": record.stop and json.dumps(to_json(record.stop)),
        "origin": _compact(without_defaults(record.origin)),
        "error": storable(record.error),
    }


def command_key(spec: Mapping[str, Any]) -> int:
    """Sum up the directory and the shown command of a spec in JSON. It is the same for a shell string and its words."""
    text = f"{spec['cwd']}\0{command_text(spec.get('masked_command') or spec['command'])}"
    return zlib.crc32(text.encode(errors="backslashreplace"))


def spec_columns(spec: Mapping[str, Any]) -> dict[str, object]:
    """Give the columns that hold a spec in JSON, and that follow from it. Its workspace is by default its `cwd`."""
    stored = {name: value for name, value in spec.items() if (name, value) != ("workspace", spec["cwd"])}
    return {"spec": _compact(stored), "command_key": command_key(spec)}


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def add(db: Database, record: Record, request: str | None) -> None:
    spec = record.spec
    labels = {"workspace": storable(spec.workspace), "owner": storable(spec.owner)}
    _INSERT.run(db, id=record.id, request=request, **spec_columns(without_defaults(spec)), **labels, **_columns(record))
    _INSERT_LOG.run(db, job=record.id)


def save(db: Database, record: Record) -> None:
    if not _UPDATE.run(db, job=record.id, **_columns(record)).rowcount:  # retention has just removed it
        raise no_such_job(f"j{record.id}")


def note_last_output(db: Database, job: int) -> None:
    """Store when a job that has just ended last printed. With that, a merged `logs` can skip older jobs."""
    _NOTE_LAST_OUTPUT.run(db, job=job)


def save_spec(db: Database, record: Record) -> None:
    _UPDATE_SPEC.run(db, job=record.id, **spec_columns(without_defaults(record.spec)))


def remove(db: Database, job: int, before: BeforeRemoval = ()) -> bool:
    """Delete a job with its output and events, unless it is active. Return whether it went.

    Each function in `before` gets a last look at a job that goes.
    """
    if not _REMOVABLE.row(db, job=job):
        return False
    for look in before:
        look(db, job)
    _DELETE.run(db, job=job)
    return True


def _parse(kind: Any, text: str) -> Any:
    values = json.loads(text)
    return from_json(kind, {"workspace": values["cwd"], **values} if kind is Spec else values)


_parse_cached = lru_cache(_CACHED_PARTS)(_parse)


def _part(kind: Any, text: str) -> Any:
    """Parse one JSON column of a row.

    Short ones are cached: parsing is most of the cost of a list, and each call reads the same live jobs again.
    """
    return (_parse_cached if len(text) <= _LONGEST_CACHED_PART else _parse)(kind, text)


def from_row(row: sqlite3.Row) -> Record:
    columns = dict(zip(row.keys(), row, strict=True))  # a row looks for a name from its start each time
    values = {name: columns[name] for name in _FIELDS}
    values.update(
        spec=_part(Spec, values["spec"]),
        state=State(values["state"]),
        wanted=Wanted(values["wanted"]),
        stop=values["stop"] and _part(PendingStop, values["stop"]),
        origin=_part(Origin, values["origin"]),
        ready=bool(values["ready"]),
        has_closed_port=bool(values["has_closed_port"]),
        resume=bool(values["resume"]),
    )
    return Record(**values)


def shown(row: sqlite3.Row) -> Job:
    return from_row(row).shown(row["lines"])


def find(db: Database, job: int) -> Record | None:
    row = _BY_ID.row(db, job=job)
    return from_row(row) if row else None


def exists(db: Database, job: int) -> bool:
    return _EXISTS.row(db, job=job) is not None


def get(db: Database, job: int) -> Record:
    return from_row(_row(db, job))


def show(db: Database, job: int) -> Job:
    return shown(_row(db, job))


def show_record(db: Database, record: Record) -> Job:
    """Show a job as it was at some moment. It may have been restarted or removed since."""
    row = _BY_ID.row(db, job=record.id)
    return record.shown(row["lines"] if row else 0)


def _row(db: Database, job: int) -> sqlite3.Row:
    if row := _BY_ID.row(db, job=job):
        return row
    raise no_such_job(f"j{job}")


def no_such_job(reference: str, hint: str = "") -> ProckeepError:
    message = f"there is no job {quoted(reference) if job_number(reference) is None else reference}"
    return ProckeepError("not_found", message, hint or "`prockeep history` lists the jobs", subject=reference)


def resolve(db: Database, reference: str, workspace: str | None) -> int:
    """Find the job that an id, a name or `pid:N` stands for."""
    if (job := job_number(reference)) is not None:
        return int(_row(db, job)["id"])
    if reference.isdecimal() and len(reference) < 20:
        raise bad_argument(f"{quoted(reference)} is ambiguous", f"write j{reference} for a job, or pid:{reference}")
    if reference.startswith("pid:") and reference[4:].isdecimal() and len(reference) < 20:
        job = _BY_PID.value(db, pid=int(reference[4:]))
    elif workspace is None:
        job = _BY_NAME_ANYWHERE.value(db, name=storable(reference))
    else:
        job = newest_named(db, reference, workspace)
    if job is None:
        raise no_such_job(reference, _hint_for_name(db, reference, workspace))
    return int(job)


def newest_named(db: Database, name: str, workspace: str) -> int | None:
    """Find the live job of a name, or else its newest."""
    where = {"name": storable(name), "workspace": storable(workspace)}
    job: int | None = _LIVE_BY_NAME.value(db, **where) or _yielding(db, name, workspace) or _BY_NAME.value(db, **where)
    return job


def _yielding(db: Database, name: str, workspace: str) -> int | None:
    """Find a job that is stopping to give its name up.

    It still answers to the name while no successor does, as happens between the commits of the two.
    """
    nameless = (from_row(row) for row in _STOPPING.rows(db) if row["name"] is None)
    return next((each.id for each in nameless if (each.spec.name, each.spec.workspace) == (name, workspace)), None)


def predecessor(db: Database, record: Record) -> int | None:
    """Find the job that had a job's name before it."""
    job: int | None = _PREDECESSOR.value(
        db, name=record.spec.name, workspace=storable(record.spec.workspace), job=record.id
    )
    return job


def _hint_for_name(db: Database, name: str, workspace: str | None) -> str:
    if "/" in name:
        return "for a job of another host, pass `fleet`"
    if other := _BY_NAME_ANYWHERE.value(db, name=storable(name)):
        return f"{name} is j{other} in the workspace {get(db, other).spec.workspace}; an id works anywhere"
    hint = suggest(name, {row[0] for row in _NAMES.rows(db, workspace=storable(workspace)) if row[0]})
    return hint if hint.endswith("?") else ""


def request_of(db: Database, job: int) -> str | None:
    request: str | None = _row(db, job)["request"]
    return request


def made_by(db: Database, request: str) -> int | None:
    """Find the job that the call with this request id has made."""
    job: int | None = _BY_REQUEST.value(db, request=request)
    return job


def active_rows(db: Database) -> list[sqlite3.Row]:
    return _ACTIVE.rows(db)


def active(db: Database) -> list[Record]:
    return [from_row(row) for row in active_rows(db)]


def failed_since(db: Database, workspace: str, moment: float) -> list[Record]:
    return [from_row(row) for row in _FAILED_SINCE.rows(db, workspace=storable(workspace), time=moment)]


def to_resume(db: Database) -> list[Record]:
    """List the services that were up before a reboot, and have not been resumed."""
    return [from_row(row) for row in _TO_RESUME.rows(db)]


def forget_resume(db: Database, workspace: str, names: list[str]) -> None:
    for name in names:
        _FORGET_RESUME.run(db, place=storable(workspace), service=name)


def last_id(db: Database) -> int:
    return last_id_in(db, jobs)


def spec_from(text: str) -> Spec:
    spec: Spec = _part(Spec, text)
    return spec
