"""What each of the fleet's sinks has been sent, and what waits for it.

A sink is a subscriber to the events. Sending an event opens its job's shipment, which then carries the job's record and
its output, and closes once the job is over and all of that has gone.
"""

import json
import math
import os
import sqlite3
from contextlib import closing
from typing import Any, NamedTuple

from sqlalchemy import case, delete, func, insert, select, union, update
from sqlalchemy.dialects import sqlite

from prockeep.config.secrets import finder_of
from prockeep.fleet.shipped import ShippedJob, describe
from prockeep.model.wire import from_json, to_json
from prockeep.store.db.statements import (
    Database,
    Statement,
    all_given,
    constant,
    given,
    last_id_in,
)
from prockeep.store.db.tables import chunks, events, jobs, logs, shipments, shipping_losses
from prockeep.store.jobs import records, subscribers
from prockeep.store.jobs.records import IS_ACTIVE

_MOST_COUNTED = 1000  # of removed jobs that wait


def _sends_output(setting: Any, failed: Any, crashes: Any, sent: Any) -> Any:
    """Tell whether a job's output is sent, under a setting of `fleet.output`. What has begun to be sent goes on.

    It uses only `&` and `|`, so that it serves both for SQL columns and for the values of a deleted job.
    """
    has_failed = (failed == 1) | (crashes > 0) | (sent > 0)
    return (setting == "all") | ((setting == "failed") & has_failed)


_OF_SINK = shipments.c.sink == given("to")
_OF_JOB, _IS_REMOVED = shipments.c.job == given("of"), shipments.c.removed.is_not(None)
_WITH_JOBS = shipments.join(jobs, jobs.c.id == shipments.c.job).join(logs)
_IS_PENDING = (events.c.id > given("after"), events.c.id <= given("upto"))
_IS_OPEN = shipments.c.is_open == constant(1)
_SENT = func.coalesce(shipments.c.sent, 0)
_SENDS_OUTPUT = _sends_output(given("output"), jobs.c.failed, jobs.c.crashes, _SENT)
_HAS_NEW_OUTPUT = _SENDS_OUTPUT & (logs.c.size > _SENT)

_DUE = Statement(
    select(shipments.c.job, shipments.c.sent, shipments.c.version, shipments.c.due_event, _SENDS_OUTPUT)
    .select_from(_WITH_JOBS)
    .where(_OF_SINK, _IS_OPEN, shipments.c.due_event.is_not(None) | (jobs.c.active == 0) | _HAS_NEW_OUTPUT)
    .order_by(shipments.c.version)
    .limit(given("count"))
)
_FIRST_EVENTS = (
    select(events.c.job, given("to"), constant(0), constant(0), func.min(events.c.id), constant(1))
    .where(*_IS_PENDING)
    .group_by(events.c.job)
)
_ADD = sqlite.insert(shipments).from_select(["job", "sink", "sent", "version", "due_event", "is_open"], _FIRST_EVENTS)
_OPEN = Statement(
    _ADD.on_conflict_do_update(
        set_={"is_open": constant(1), "due_event": func.coalesce(shipments.c.due_event, _ADD.excluded.due_event)}
    )
)
_SAVE = Statement(
    update(shipments).where(_OF_SINK, _OF_JOB).values(due_event=None, **all_given(["sent", "version", "is_open"]))
)
_UNDER_WAY = Statement(select(shipments.c.job).where(_OF_JOB, shipments.c.is_open + 0 == 1))
_MARK_REMOVED = Statement(update(shipments).where(_OF_JOB).values(removed=given("last_record")))
_FORGET_REMOVED = Statement(delete(shipments).where(_OF_JOB, _IS_REMOVED, shipments.c.is_open == 0))
_DUE_REMOVED = Statement(select(shipments).where(_OF_SINK, _IS_OPEN, _IS_REMOVED).limit(given("count")))

_LOSSES = Statement(select(shipping_losses).where(shipping_losses.c.sink == given("to")))
_SAVE_LOSSES = Statement(insert(shipping_losses).prefix_with("OR REPLACE").values(all_given(shipping_losses.c.keys())))

_PENDING_EVENTS = Statement(select(func.count(), func.min(events.c.time)).where(*_IS_PENDING))
_ACTIVE_SIZES = Statement(select(logs.c.job, logs.c.size).join(jobs).where(IS_ACTIVE))
_UNFINISHED = union(select(events.c.job).where(*_IS_PENDING), select(shipments.c.job).where(_OF_SINK, _IS_OPEN))
_NEXT_CHUNK_AT = (
    select(func.max(chunks.c.first_time, func.coalesce(shipments.c.version, 0) / 1e6 * (chunks.c.start < _SENT)))
    .where(chunks.c.job == jobs.c.id, chunks.c.start + chunks.c.size > _SENT)
    .order_by(chunks.c.start)
    .limit(1)
    .scalar_subquery()
)
_JOBS = jobs.join(logs).outerjoin(shipments, (shipments.c.job == jobs.c.id) & _OF_SINK)
_PENDING_JOBS = Statement(
    select(
        func.total(_HAS_NEW_OUTPUT | shipments.c.due_event.is_not(None) | shipments.c.job.is_(None)),
        func.total(case((_HAS_NEW_OUTPUT, logs.c.size - _SENT))),
        func.min(case((_HAS_NEW_OUTPUT, _NEXT_CHUNK_AT))),
    )
    .select_from(_JOBS)
    .where(jobs.c.id.in_(_UNFINISHED))
)
_WAITING = Statement(
    select(shipments.c.job, shipments.c.sent, shipments.c.due_event, _HAS_NEW_OUTPUT)
    .select_from(_WITH_JOBS)
    .where(_OF_SINK, _IS_OPEN, shipments.c.job <= given("last_job"))
    .where((shipments.c.due_event <= given("event")) | _HAS_NEW_OUTPUT)
)
_LAST_JOB = Statement(select(func.max(jobs.c.id)))


class Shipment(NamedTuple):
    """How far one job has been sent to one sink. The table `shipments` explains the fields."""

    job: int
    sent: int
    version: int
    due_event: int | None
    sends_output: bool
    removed: ShippedJob | None = None


class Losses(NamedTuple):
    """What a sink will never get."""

    dropped_events: int = 0
    dropped_bytes: int = 0
    rejected: int = 0


class Backlog(NamedTuple):
    """What waits to be sent to a sink, and since when."""

    events: int
    jobs: int
    bytes: int
    since: float | None


class HighWater(NamedTuple):
    """A mark for all that had happened at some moment.

    A flush waits only for what lies below its mark, so jobs that go on printing cannot keep it waiting.
    """

    event: int
    last_job: int
    sizes: dict[int, int]  # of the jobs that were active


def last_event_id(db: Database) -> int:
    """Return the last id that an event was given. Unlike `journal.last_event`, this counts deleted ones too."""
    return last_id_in(db, events)


def begin(db: Database, sink: str) -> None:
    """Note that a sink is in use from now on, unless it has been before."""
    if not _LOSSES.row(db, to=sink):
        _SAVE_LOSSES.run(db, sink=sink, first_event=last_event_id(db) + 1, reported=0, **Losses()._asdict())


def has_work(db: Database, sink: str, output: str) -> bool:
    return subscribers.position(db, sink) < last_event_id(db) or bool(due(db, sink, output, 1))


def due(db: Database, sink: str, output: str, count: int) -> list[Shipment]:
    """List the shipments that have something to carry. The one that has waited longest comes first."""
    removed = [_of_removed(row, output, last_event_id(db)) for row in _DUE_REMOVED.rows(db, to=sink, count=count)]
    return removed + [Shipment(*row) for row in _DUE.rows(db, to=sink, output=output, count=count - len(removed))]


def _of_removed(row: sqlite3.Row, output: str, last_event: int) -> Shipment:
    job = from_json(ShippedJob, json.loads(row["removed"]))
    sends_output = _sends_output(output, job.record.failed, job.record.crashes, row["sent"])
    return Shipment(row["job"], row["sent"], row["version"], last_event, sends_output, job)


def note_removal(db: Database, job: int) -> None:
    """Keep the last record of a job that is being deleted with its open shipments, and drop those that are closed."""
    last_record = None
    if _UNDER_WAY.row(db, of=job):
        record = records.get(db, job)
        last_record = describe(db, record, finder_of(record.spec, os.environ))
    _MARK_REMOVED.run(db, of=job, last_record=json.dumps(to_json(last_record)))
    _FORGET_REMOVED.run(db, of=job)


def note_events_sent(db: Database, sink: str, sent: list[int], upto: int) -> None:
    """Record that a sink has had the events up to an id, and open the shipments of their jobs.

    Ids have no holes, so each one that is missing from `sent` was deleted before its turn, and counts as lost.
    """
    after = subscribers.position(db, sink)
    first = max(after + 1, _LOSSES.rows(db, to=sink)[0]["first_event"])
    expected, delivered = max(0, upto + 1 - first), sum(each >= first for each in sent)
    add_losses(db, sink, Losses(dropped_events=expected - delivered))
    _OPEN.run(db, to=sink, after=after, upto=upto)
    subscribers.advance(db, sink, upto)


def note_job_sent(db: Database, sink: str, job: int, sent: int, version: int, is_open: bool) -> None:
    _SAVE.run(db, to=sink, of=job, sent=sent, version=version, is_open=is_open)
    _FORGET_REMOVED.run(db, of=job)


def losses(db: Database, sink: str) -> Losses:
    row = _LOSSES.row(db, to=sink)
    return Losses._make(row[name] for name in Losses._fields) if row else Losses()


def add_losses(db: Database, sink: str, new: Losses) -> None:
    if any(new):
        row = dict(_LOSSES.rows(db, to=sink)[0])
        _SAVE_LOSSES.run(db, **row | {name: row[name] + count for name, count in new._asdict().items()})


def take_unreported(db: Database, sink: str) -> int:
    """Count the rejected records that no flush has failed for yet. The next call counts them no more."""
    if not (row := _LOSSES.row(db, to=sink)):
        return 0
    _SAVE_LOSSES.run(db, **dict(row) | {"reported": row["rejected"]})
    return int(row["rejected"] - row["reported"])


def backlog(db: Database, sink: str, output: str) -> Backlog:
    pending = {"after": subscribers.position(db, sink), "upto": last_event_id(db)}
    event_count, event_at = _PENDING_EVENTS.rows(db, **pending)[0]
    job_count, size, output_at = _PENDING_JOBS.rows(db, to=sink, output=output, **pending)[0]
    job_count += len(_DUE_REMOVED.rows(db, to=sink, count=_MOST_COUNTED))
    since = min(filter(None, (event_at, output_at)), default=None)
    return Backlog(event_count, int(job_count), int(size), since)


def high_water(db: Database) -> HighWater:
    return HighWater(last_event_id(db), _LAST_JOB.value(db) or 0, dict(map(tuple, _ACTIVE_SIZES.rows(db))))


def has_reached(db: Database, sink: str, output: str, mark: HighWater) -> bool:
    """Tell whether a sink has been sent all up to a mark."""
    if subscribers.position(db, sink) < mark.event or _DUE_REMOVED.row(db, to=sink, count=1):
        return False
    with closing(_WAITING.run(db, to=sink, output=output, event=mark.event, last_job=mark.last_job)) as rows:
        return not any(
            (due_event and due_event <= mark.event) or (has_new_output and sent < mark.sizes.get(job, math.inf))
            for job, sent, due_event, has_new_output in rows
        )
