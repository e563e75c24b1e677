"""Lists of jobs and of events."""

import math
from typing import Any, NamedTuple

from sqlalchemy import Select, case, func, select

from prockeep.model import requests
from prockeep.model.jobs import job_id
from prockeep.model.results.listings import Events, Jobs
from prockeep.model.transfers import Printer, PrinterList
from prockeep.model.units import format_time
from prockeep.store.db.statements import Database, Statement, given, storable
from prockeep.store.db.tables import events, jobs, logs, totals
from prockeep.store.jobs import journal, records
from prockeep.store.jobs.records import IS_ACTIVE, IS_IN_TROUBLE, WITH_LINES

_FEW_JOBS = 2000
_BEYOND_ALL_IDS = 1 << 62

_ENDED_SINCE = Statement(select(jobs.c.id).where(jobs.c.ended_at >= given("since")).limit(given("few")))
_HAS_MANY_JOBS = Statement(
    select(jobs.c.id).where(jobs.c.workspace == given("workspace")).limit(1).offset(given("few"))
)
_OLDEST_ACTIVE = Statement(select(func.min(jobs.c.id)).where(IS_ACTIVE))
_ELSEWHERE = Statement(select(func.count()).where(IS_ACTIVE, jobs.c.workspace != given("workspace")))
_DROPPED_EVENTS = Statement(select(jobs.c.dropped_events).where(jobs.c.id == given("job")))
_PRINTERS = select(jobs.c.id).where(
    given("workspace").is_(None) | (jobs.c.workspace == given("workspace")), jobs.c.created_at <= given("until")
)
_ACTIVE_PRINTERS = Statement(_PRINTERS.where(IS_ACTIVE))
_STREAM_AT = case({"stdout": logs.c.stdout_at, "stderr": logs.c.stderr_at}, value=given("stream"))
_ENDED_PRINTERS = Statement(
    _PRINTERS.add_columns(jobs.c.printed_at)
    .join(logs)
    .where(jobs.c.printed_at >= given("since"), jobs.c.active + 0 == 0, func.coalesce(_STREAM_AT, 1) > 0)
    .order_by(jobs.c.printed_at.desc())
    .limit(given("limit"))
)
_TROUBLED_ANYWHERE = select(jobs.c.id).where(IS_IN_TROUBLE).correlate(None)
_TOTALS = Statement(
    select(func.total(totals.c.jobs), func.total(totals.c.dropped_bytes)).where(
        given("workspace").is_(None) | (totals.c.workspace == given("workspace"))
    )
)


class Totals(NamedTuple):
    jobs: int
    dropped_bytes: int


def totals_of(db: Database, workspace: str | None) -> Totals:
    return Totals(*map(int, _TOTALS.rows(db, workspace=storable(workspace))[0]))


def _scoped(query: Select[Any], workspace: str | None) -> Select[Any]:
    return query if workspace is None else query.where(jobs.c.workspace == storable(workspace))


def ps(db: Database, request: requests.Ps, workspace: str | None) -> Jobs:
    rows = [row for row in records.active_rows(db) if workspace is None or row["workspace"] == storable(workspace)]
    if request.all or request.recent:
        ended = _scoped(WITH_LINES, workspace).where(jobs.c.ended_at.is_not(None), jobs.c.active + 0 == 0)
        ended = ended.order_by(jobs.c.ended_at.desc()).limit(None if request.all else request.recent)
        rows = sorted(rows + Statement(ended).rows(db), key=lambda row: row["id"])
    return Jobs([records.shown(row) for row in rows], elsewhere=_elsewhere(db, workspace))


def _elsewhere(db: Database, workspace: str | None) -> int:
    """Count the active jobs of other workspaces."""
    return int(_ELSEWHERE.value(db, workspace=storable(workspace)))


def history(db: Database, request: requests.History, workspace: str | None) -> Jobs:
    query = WITH_LINES
    if workspace is not None:  # the concatenation leaves SQLite the owner's index, which is the narrower
        query = query.where((jobs.c.workspace + "" if request.owner else jobs.c.workspace) == storable(workspace))
    if request.name:
        query = query.where(jobs.c.name == storable(request.name))
    if request.owner:
        query = query.where(jobs.c.owner == storable(request.owner))
    if request.crashed or request.failed:
        query = query.where(IS_IN_TROUBLE if workspace else jobs.c.id.in_(_TROUBLED_ANYWHERE))
        if not request.crashed:
            query = query.where(jobs.c.failed == 1)
    if request.before:
        query = query.where(jobs.c.id < records.resolve(db, request.before, workspace))
    if request.since:  # a job counts for all the time that it was live
        since = request.since.timestamp()
        query = query.where(IS_ACTIVE | (jobs.c.ended_at >= since), jobs.c.id >= _oldest_live_since(db, since))
    if request.until_time:
        query = query.where(jobs.c.created_at <= request.until_time.timestamp())
    rows = Statement(query.order_by(jobs.c.id.desc()).limit(request.limit + 1)).rows(db)
    shown = [records.shown(row) for row in rows[: request.limit]]
    return Jobs(shown, more=len(rows) > request.limit, elsewhere=_elsewhere(db, workspace))


def _oldest_live_since(db: Database, since: float) -> int:
    """Return an id below which no job was live since a time, so that `history` can stop its walk there.

    Where many jobs have ended since, this returns 0: the walk then fills its page soon anyway.
    """
    ended = [row[0] for row in _ENDED_SINCE.rows(db, since=since, few=_FEW_JOBS)]
    if len(ended) == _FEW_JOBS:
        return 0
    return min([*ended, _OLDEST_ACTIVE.value(db) or _BEYOND_ALL_IDS])


def printers(db: Database, request: requests.Printers, workspace: str | None) -> PrinterList:
    since, until = request.since, request.until_time
    scope = {"workspace": storable(workspace), "until": until.timestamp() if until else math.inf}
    active = [Printer(job_id(row[0]), None) for row in _ACTIVE_PRINTERS.rows(db, **scope)]
    bounds = {"since": since.timestamp() if since else -math.inf, "limit": request.limit or -1}
    rows = _ENDED_PRINTERS.rows(db, stream=request.stream, **bounds, **scope)
    ended = [Printer(job_id(job), format_time(at)) for job, at in rows]
    return PrinterList(active + ended, more=len(ended) == request.limit)


def ended_ids(db: Database, workspace: str | None) -> list[int]:
    return [row[0] for row in Statement(_scoped(select(jobs.c.id), workspace).where(~IS_ACTIVE)).rows(db)]


def all_ids(db: Database, workspace: str | None) -> list[int]:
    return [row[0] for row in Statement(_scoped(select(jobs.c.id), workspace).order_by(jobs.c.id)).rows(db)]


def list_events(db: Database, request: requests.EventsQuery, job: int | None, workspace: str | None) -> Events:
    query = select(events)
    if job is not None:
        query = query.where(events.c.job == job)
    elif workspace is not None and not _HAS_MANY_JOBS.row(db, workspace=storable(workspace), few=_FEW_JOBS):
        query = query.where(events.c.job.in_(_scoped(select(jobs.c.id), workspace)))
    elif workspace is not None:  # a walk back through all events soon fills its page
        query = query.where(_scoped(select(jobs.c.id), workspace).where(jobs.c.id == events.c.job).exists())
    if request.after is None:
        query = query.order_by(events.c.id.desc())
    else:
        query = query.where(events.c.id > request.after).order_by(events.c.id)
    rows = Statement(query.limit(request.limit + 1)).rows(db)
    found = sorted((journal.event(row) for row in rows[: request.limit]), key=lambda event: event.id)
    return Events(found, len(rows) > request.limit, dropped_events(db, job))


def dropped_events(db: Database, job: int | None) -> int:
    return int(_DROPPED_EVENTS.value(db, job=job) or 0)
