"""A job's record as it may leave the machine."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import select

from prockeep.findings import baselines
from prockeep.model.jobs import Job, job_id
from prockeep.model.record import Origin, Record
from prockeep.model.results.base import Baseline
from prockeep.model.results.reports import Trend
from prockeep.secrets.finder import SecretFinder
from prockeep.store.db.statements import Database, Statement, given
from prockeep.store.db.tables import logs
from prockeep.store.jobs import facts, journal, listings, samples

_LOG = Statement(select(logs.c.size, logs.c.lines, logs.c.width).where(logs.c.job == given("of")))


@dataclass(frozen=True, kw_only=True)
class ShippedJob:
    """A job as the fleet stores it, in JSON: add fields, never change one."""

    host: str = ""
    uid: str  # a host name and a job id come again with every new container
    record: Record
    attempts: list[dict[str, Any]]
    pipeline: list[int] | None
    trend: Trend | None
    last_good: Baseline | None
    dropped_events: int
    size: int
    lines: int
    width: int

    @property
    def reference(self) -> str:
        return f"{self.host}/{job_id(self.record.id)}"

    def shown(self, reference: str | None = None) -> Job:
        return replace(self.record.shown(self.lines), id=reference or self.reference, host=self.host)


def describe(db: Database, record: Record, finder: SecretFinder) -> ShippedJob:
    """Gather what is sent of a job, with its secrets masked and its private fields emptied."""
    spec = record.spec.as_shown()
    public = replace(
        record,
        spec=replace(spec, command=finder.masked_words(spec.command)),
        error=record.error and finder.masked(record.error),
        token="",
        origin=Origin(),
        stop=record.stop and replace(record.stop, reader=None),
    )
    return ShippedJob(
        uid=hashlib.sha256(f"{record.token} {record.id} {record.created_at}".encode()).hexdigest()[:20],
        record=public,
        attempts=journal.attempt_rows(db, record.id),
        pipeline=facts.load(db, facts.AttemptId(record.id, record.attempt), "pipeline"),
        trend=samples.trend(db, record.id, record.attempt),
        last_good=baselines.recent_baseline(db, record),
        dropped_events=listings.dropped_events(db, record.id),
        **dict(_LOG.rows(db, of=record.id)[0]),
    )
