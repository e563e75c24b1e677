"""What happened to a job: its attempts, events and receipts. Each list is trimmed, so a crash loop stays small."""

import json
import sqlite3
import time
from typing import Any, NamedTuple

from sqlalchemy import Table, delete, func, insert, select, update

from prockeep.model.errors import ProckeepError
from prockeep.model.events import LifecycleEvent, Unhealthy, Warned, stored_event
from prockeep.model.jobs import Attempt, State, job_id
from prockeep.model.outcomes import Outcome
from prockeep.model.results.listings import Event
from prockeep.model.units import format_time
from prockeep.store.db.statements import Database, Statement, all_given, given
from prockeep.store.db.tables import attempts, events, jobs, logs, receipts

KEPT_ATTEMPTS = 500
KEPT_EVENTS = 1000
KEPT_FIRST_EVENTS = 10
_KEPT_RECEIPTS = 500
_SHOWN_WARNINGS = 3
_OUTCOME = ["state", "exit_code", "signal", "ended_at", "duration_s", "cpu_s", "peak_rss_bytes"]


def _nth_id(table: Table, skip: int, newest_first: bool) -> Any:
    """Build a subquery for the id of a job's row that comes after `skip` others."""
    rows = table.alias()
    order = rows.c.id.desc() if newest_first else rows.c.id
    return select(rows.c.id).where(rows.c.job.is_(given("of"))).order_by(order).limit(1).offset(skip).scalar_subquery()


_OF_JOB = attempts.c.job == given("of")
_BEGIN_ATTEMPT = Statement(
    insert(attempts).values(all_given(["job", "number", "state", "pid", "started_at", "start_offset", "first_line"]))
)
_ADD_ATTEMPT = Statement(insert(attempts).values(all_given(attempts.c.keys())))
_LOG_END = Statement(select(logs.c.size, logs.c.lines).where(logs.c.job == given("of")))
_END_ATTEMPT = Statement(update(attempts).where(_OF_JOB, attempts.c.number == given("at")).values(all_given(_OUTCOME)))
_TRIM_ATTEMPTS = Statement(delete(attempts).where(_OF_JOB, attempts.c.number > 1, attempts.c.number <= given("upto")))
_LAST_ATTEMPTS = Statement(select(attempts).where(_OF_JOB).order_by(attempts.c.number.desc()).limit(given("count")))
_ATTEMPT_STARTS = Statement(
    select(attempts.c.number, attempts.c.start_offset)
    .where(_OF_JOB, attempts.c.number >= given("first"))
    .order_by(attempts.c.number)
    .limit(2)
)
_ADD_EVENT = Statement(insert(events).values(all_given(["job", "time", "kind", "detail"])))
_LAST_EVENT = Statement(select(func.max(events.c.id)))
_LAST_OF_JOB = select(func.max(events.c.id)).where(events.c.job == given("of"))
_LAST_EVENT_OF_JOB = Statement(_LAST_OF_JOB)
_IS_OVER = (jobs.c.id == given("of"), jobs.c.attempt == given("at"), jobs.c.ended_at.is_not(None))
_LAST_EVENT_IF_OVER = Statement(_LAST_OF_JOB.where(select(jobs.c.id).where(*_IS_OVER).exists()))
_EVENTS_AFTER = Statement(
    select(events).where(events.c.job == given("of"), events.c.id > given("after")).order_by(events.c.id)
)
_UNHEALTHY_AT = Statement(select(events.c.time).where(events.c.job == given("of"), events.c.kind == Unhealthy.kind))
_WARNINGS = Statement(
    select(events.c.detail).where(events.c.job == given("of"), events.c.kind == Warned.kind).order_by(events.c.id)
)
_TRIM_EVENTS = Statement(
    delete(events).where(
        events.c.job == given("of"),
        events.c.id >= _nth_id(events, KEPT_FIRST_EVENTS, newest_first=False),
        events.c.id <= _nth_id(events, KEPT_EVENTS, newest_first=True),
    )
)
_COUNT_DROPPED = Statement(
    update(jobs).where(jobs.c.id == given("of")).values(dropped_events=jobs.c.dropped_events + given("count"))
)
_ADD_RECEIPT = Statement(insert(receipts).prefix_with("OR IGNORE").values(all_given(["job", "request", "result"])))
_TRIM_RECEIPTS = Statement(
    delete(receipts).where(
        receipts.c.job.is_(given("of")), receipts.c.id <= _nth_id(receipts, _KEPT_RECEIPTS, newest_first=True)
    )
)
_RECEIPT = Statement(select(receipts.c.result, receipts.c.job).where(receipts.c.request == given("request")))
_JOBLESS_REQUESTS = Statement(
    select(receipts.c.request).where(receipts.c.job.is_(None), receipts.c.result == given("result"))
)


class StoredEvent(NamedTuple):
    id: int
    time: float
    event: LifecycleEvent

    @classmethod
    def of(cls, row: sqlite3.Row) -> "StoredEvent":
        return cls(row["id"], row["time"], stored_event(row["job"], row["kind"], json.loads(row["detail"])))


def begin_attempt(db: Database, job: int, number: int, pid: int | None, started_at: float) -> None:
    size, lines = _LOG_END.rows(db, of=job)[0]
    place = {"start_offset": size, "first_line": lines + 1}
    _BEGIN_ATTEMPT.run(db, job=job, number=number, state=State.RUNNING.value, pid=pid, started_at=started_at, **place)
    if number > KEPT_ATTEMPTS:
        _TRIM_ATTEMPTS.run(db, of=job, upto=number - KEPT_ATTEMPTS)


def end_attempt(db: Database, job: int, number: int, state: State, outcome: Outcome) -> None:
    facts = {name: getattr(outcome, name) for name in _OUTCOME if hasattr(outcome, name)}
    _END_ATTEMPT.run(db, of=job, at=number, state=state.value, ended_at=outcome.time, **facts)


def last_attempts(db: Database, job: int, count: int) -> list[Attempt]:
    return list(map(attempt, attempt_rows(db, job, count)))


def all_attempts(db: Database, job: int) -> list[Attempt]:
    return last_attempts(db, job, KEPT_ATTEMPTS + 1)


def attempt_rows(db: Database, job: int, count: int = -1) -> list[dict[str, Any]]:
    """Give a job's last attempts as they are stored. Only its events tell which a health check has stopped."""
    rows = [dict(row) for row in reversed(_LAST_ATTEMPTS.rows(db, of=job, count=count))]
    stopped = [row for row in rows if row["state"] == State.STOPPED]
    times = [row[0] for row in _UNHEALTHY_AT.rows(db, of=job)] if stopped else []
    for row in stopped:
        if any(row["started_at"] <= at <= row["ended_at"] for at in times):
            row["unhealthy"] = True
    return rows


def add_attempt_rows(db: Database, rows: list[dict[str, Any]]) -> None:
    for row in rows:
        _ADD_ATTEMPT.run(db, **row)


def attempt(row: dict[str, Any]) -> Attempt:
    return Attempt(
        number=row["number"],
        state=row["state"],
        pid=row["pid"],
        exit_code=row["exit_code"],
        signal=row["signal"],
        started_at=format_time(row["started_at"]),
        ended_at=row["ended_at"] and format_time(row["ended_at"]),
        duration_s=row["duration_s"] and round(row["duration_s"], 3),
        first_line=row["first_line"],
        cpu_s=row["cpu_s"] and round(row["cpu_s"], 3),
        peak_rss_bytes=row["peak_rss_bytes"],
        unhealthy="unhealthy" in row,
    )


def attempt_bounds(db: Database, job: int, number: int) -> tuple[int, int | None]:
    """Return the offsets at which an attempt's output starts and ends. The last attempt has no end."""
    rows = _ATTEMPT_STARTS.rows(db, of=job, first=number)
    if not rows or rows[0]["number"] != number:
        raise ProckeepError("not_found", f"j{job} has no attempt {number} on record", "`status` lists its attempts")
    return rows[0]["start_offset"], rows[1]["start_offset"] if len(rows) > 1 else None


def start_of_attempt(db: Database, job: int, number: int) -> int:
    """Return the offset at which an attempt's output starts; for one that has not begun, the end of the output."""
    rows = _ATTEMPT_STARTS.rows(db, of=job, first=number)
    return int(rows[0]["start_offset"] if rows else _LOG_END.value(db, of=job) or 0)


def add_event(db: Database, event: LifecycleEvent, at: float | None = None) -> None:
    _ADD_EVENT.run(db, job=event.job, time=at or time.time(), kind=event.kind, detail=json.dumps(event.detail))
    if count := _TRIM_EVENTS.run(db, of=event.job).rowcount:
        _COUNT_DROPPED.run(db, of=event.job, count=count)


def last_event(db: Database, job: int | None = None) -> int:
    """Return the id of a job's newest event, or of the newest of all."""
    newest = _LAST_EVENT.value(db) if job is None else _LAST_EVENT_OF_JOB.value(db, of=job)
    return int(newest or 0)


def last_event_if_over(db: Database, job: int, attempt: int) -> int | None:
    """Return the id of a job's newest event, if it has ended with that attempt and has not been restarted."""
    event: int | None = _LAST_EVENT_IF_OVER.value(db, of=job, at=attempt)
    return event


def events_after(db: Database, job: int, after: int) -> list[StoredEvent]:
    return [StoredEvent.of(row) for row in _EVENTS_AFTER.rows(db, of=job, after=after)]


def warnings(db: Database, job: int, attempt: int) -> list[str]:
    """List the warnings that still hold."""
    details = (json.loads(row["detail"]) for row in _WARNINGS.rows(db, of=job))
    texts = (each["text"] for each in details if each.get("attempt", attempt) == attempt)
    return list(dict.fromkeys(texts))[-_SHOWN_WARNINGS:]


def event(row: sqlite3.Row) -> Event:
    return Event(row["id"], job_id(row["job"]), format_time(row["time"]), row["kind"], json.loads(row["detail"]))


def add_receipt(db: Database, job: int | None, request: str, result: Any) -> None:
    _ADD_RECEIPT.run(db, job=job, request=request, result=json.dumps(result))
    _TRIM_RECEIPTS.run(db, of=job)


def receipt(db: Database, request: str) -> Any:
    """Return the stored result of a call, or None if it has not been carried out."""
    return json.loads(_RECEIPT.value(db, request=request) or "null")


def jobless_requests(db: Database, result: Any) -> list[str]:
    """List the calls that concern no job and had this result."""
    return [row["request"] for row in _JOBLESS_REQUESTS.rows(db, result=json.dumps(result))]


def job_of_receipt(db: Database, request: str) -> int:
    row = _RECEIPT.row(db, request=request)
    return int(row["job"]) if row else 0
