"""Deciding what goes when history is too old or too large."""

import json
import math
import sqlite3
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from sqlalchemy import func, select

from prockeep.maintenance import routine
from prockeep.model.events import Gap
from prockeep.search.blocks import hole_bytes
from prockeep.store.db.connections import pragma, used_bytes
from prockeep.store.db.statements import Database, Statement, given, given_list
from prockeep.store.db.tables import chunks, jobs, logs
from prockeep.store.jobs import journal, records, samples
from prockeep.store.jobs.records import BeforeRemoval
from prockeep.store.output.appending import drop_chunk

_STEP = 100  # rows in one transaction, so that other writes get their turn
_SAMPLES_SHARE = 10  # samples of CPU and memory take a tenth of the cap at most
_RECORDS_FACTOR = 1.2  # records go only when the file would otherwise outgrow this much of the cap,
_RECORDS_ALLOWANCE = 10 << 20  # plus this

_ENDED = jobs.c.active + 0 == 0
_IS_MIDDLE = (chunks.c.start > 0) & (chunks.c.start + chunks.c.size < logs.c.size)
_CHUNKS = (
    select(chunks.c.id, chunks.c.job, chunks.c.start, chunks.c.size, chunks.c.stored_bytes)
    .join(logs, logs.c.job == chunks.c.job)
    .join(jobs, jobs.c.id == chunks.c.job)
    .limit(_STEP)
)
_OF_JOB = _CHUNKS.where(chunks.c.job == given("of")).order_by(chunks.c.start)
_JOB_MIDDLE, _JOB_ANY = Statement(_OF_JOB.where(_IS_MIDDLE)), Statement(_OF_JOB)
_OLDEST = _CHUNKS.order_by(chunks.c.id)
_OF_THESE = Statement(_CHUNKS.where(chunks.c.job.in_(given_list("ids"))).order_by(chunks.c.job, chunks.c.start))
_ENDED_MIDDLE, _ENDED_ANY = Statement(_OLDEST.where(_ENDED, _IS_MIDDLE)), Statement(_OLDEST.where(_ENDED))
_ANY_MIDDLE, _ANY = Statement(_OLDEST.where(_IS_MIDDLE)), Statement(_OLDEST)
_LARGE = Statement(select(logs.c.job, logs.c.stored_bytes).where(logs.c.stored_bytes > given("size")))
_TOTAL = Statement(select(func.total(logs.c.stored_bytes)))
_ENDED_ENDS_TOTAL = Statement(_CHUNKS.with_only_columns(func.total(chunks.c.stored_bytes)).where(_ENDED, ~_IS_MIDDLE))
_BY_END = (
    select(jobs.c.id, logs.c.stored_bytes, jobs.c.ended_at)
    .join(logs)
    .where(jobs.c.ended_at.is_not(None), _ENDED)
    .order_by(jobs.c.ended_at)
)
_ENDED_BEFORE = Statement(_BY_END.where(jobs.c.ended_at < given("time")).limit(_STEP))
_FIRST_ENDED = Statement(_BY_END.limit(1))


class Limits(NamedTuple):
    """What a sweep keeps to. Sizes are in bytes."""

    total: int
    job: int
    ended_after: float
    spooled: dict[int, int]  # bytes of each job that wait in its spool
    routine_after: int = 0  # an earlier sweep has taken the output of the routine commands up to this job


@dataclass
class SweepResult:
    """What a sweep has deleted so far."""

    removed: list[int] = field(default_factory=list)
    trimmed: set[int] = field(default_factory=set)
    gaps: list[Gap] = field(default_factory=list)
    freed_bytes: int = 0
    last_routine: int = 0  # of the commands whose output has gone


def first_end(db: Database) -> float | None:
    row = _FIRST_ENDED.row(db)
    return row["ended_at"] if row else None


def sweep(db: Database, limits: Limits, swept: SweepResult, before_removal: BeforeRemoval = ()) -> Iterator[None]:
    """Apply the limits. It yields between steps, where the caller may commit."""
    while rows := _ENDED_BEFORE.rows(db, time=limits.ended_after):
        _remove(db, rows, swept, before_removal)
        yield
    spooled = min(sum(limits.spooled.values()), limits.total // 2)  # a passing burst must not empty the history
    if used_bytes(db) + spooled <= min(limits.job, limits.total):
        return
    for job, size in _LARGE.rows(db, size=limits.job - max(limits.spooled.values(), default=0)):
        excess = size + limits.spooled.get(job, 0) - limits.job
        for source in (_JOB_MIDDLE, _JOB_ANY):
            excess = yield from _drop(db, source, excess, swept, of=job)
    sampled = samples.stored_bytes(db)
    while sampled > limits.total // _SAMPLES_SHARE and (freed := samples.drop_oldest(db)):
        sampled -= freed
        swept.freed_bytes += freed
        yield
    excess = int(_TOTAL.value(db)) + sampled + spooled - limits.total
    excess = yield from _drop_routine_output(db, excess, limits.routine_after, swept)
    if excess > 0:
        # A job's first and last chunks go last. But those of ended jobs keep to half of the room, or a home
        # that is full of short jobs would take every long log apart as soon as it ends.
        crowding = min(excess, int(_ENDED_ENDS_TOTAL.value(db)) - limits.total // 2)
        excess -= crowding - (yield from _drop(db, _ENDED_ANY, crowding, swept))
        for source in (_ENDED_MIDDLE, _ANY_MIDDLE, _ENDED_ANY, _ANY):
            excess = yield from _drop(db, source, excess, swept)

    def has_too_many_records() -> bool:
        return used_bytes(db) - hole_bytes(db) > limits.total * _RECORDS_FACTOR + _RECORDS_ALLOWANCE

    pages = chain(routine.records(db), iter(lambda: _ENDED_BEFORE.rows(db, time=math.inf), []))
    while has_too_many_records() and (page := next(pages, None)) is not None:
        _remove(db, page, swept, before_removal)
        yield


def _drop_routine_output(db: Database, excess: int, after: int, swept: SweepResult) -> Generator[None, None, int]:
    pages = routine.outputs(db, after)
    while excess > 0 and (page := next(pages, None)):
        ids, reached = page
        if (excess := (yield from _drop(db, _OF_THESE, excess, swept, ids=json.dumps(ids)))) > 0:
            swept.last_routine = reached
        yield
    return excess


def _remove(db: Database, rows: list[sqlite3.Row], swept: SweepResult, before: BeforeRemoval) -> None:
    for row in rows:
        records.remove(db, row["id"], before)
        swept.removed.append(row["id"])
        swept.freed_bytes += row["stored_bytes"]


def _drop(
    db: Database, source: Statement, excess: int, swept: SweepResult, **values: int | str
) -> Generator[None, None, int]:
    """Drop chunks until `excess` bytes are gone, and return how many are still over."""
    while excess > 0 and (rows := source.rows(db, **values)):
        for row in rows:
            if excess <= 0:
                break
            if drop_chunk(db, row):
                swept.gaps.append(Gap(row["job"], "retention"))
                journal.add_event(db, swept.gaps[-1])
            excess -= row["stored_bytes"]
            swept.freed_bytes += row["stored_bytes"]
            swept.trimmed.add(row["job"])
        yield
    return excess


def shrink(db: Database) -> bool:
    """Give some free pages back to the file system, and say whether more are left."""
    db.executescript("PRAGMA incremental_vacuum(2048)")  # `execute` would free one page
    if pragma(db, "freelist_count") and pragma(db, "auto_vacuum"):
        return True
    db.executescript("PRAGMA busy_timeout = 500; PRAGMA wal_checkpoint(TRUNCATE); PRAGMA busy_timeout = 5000;")
    return False
