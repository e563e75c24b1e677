"""What leaves the machine. All of it is masked here, also that of jobs which were not."""

import hashlib
import os
import time
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

from prockeep.masking.discovery import finder_for
from prockeep.model.jobs import Job, job_id
from prockeep.model.output import Form, Piece, joined
from prockeep.model.record import Origin, Record
from prockeep.model.replies import Baseline, Trend
from prockeep.model.values import Value, replace
from prockeep.store.db.statements import Database
from prockeep.store.jobs import baselines, facts, journal, listings, records, samples
from prockeep.store.jobs.journal import StoredEvent
from prockeep.store.jobs.shipments import Shipment
from prockeep.store.output.chunks import Draft
from prockeep.store.output.log import Log
from prockeep.text.reading import lines_of
from prockeep.text.redaction import Redactor

_SECTION_LINES, _SECTION_BYTES = 100, 64 << 10
_CONTEXT_BYTES = 16 << 10  # in which a private key may have begun


class ShippedJob(Value, kw_only=True):
    """A job as the fleet has it. It is stored there as JSON: add fields, never change one."""

    host: str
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
        return replace(self.record.shown(self.lines), id=reference or self.reference)


class EventParcel(NamedTuple):
    job: ShippedJob
    id: int
    time: float
    kind: str
    detail: dict[str, Any]


class JobParcel(NamedTuple):
    job: ShippedJob
    shipment: Shipment  # as it stood before
    sections: list[Draft]
    gaps: list[tuple[int, int]]  # output that was deleted before its turn
    sent: int  # the offset after it
    version: int

    @property
    def is_last(self) -> bool:
        return not self.job.record.active and (self.sent == self.job.size or not self.shipment.sends_output)


class Room(NamedTuple):
    """How much output one request may carry."""

    bytes: int
    lines: int


class Packer:
    """Reads parcels from one snapshot of the database."""

    def __init__(self, db: Database, host: str) -> None:
        self._db = db
        self._host = host
        self._known: dict[int, tuple[ShippedJob, Redactor]] = {}

    def event(self, stored: StoredEvent) -> EventParcel:
        job, redactor = self._job(stored.event.job)
        return EventParcel(job, stored.id, stored.time, stored.event.kind, redactor.value(stored.event.detail))

    def jobs(self, due: list[Shipment], room: Room) -> Iterator[JobParcel]:
        for shipment in due:
            if min(room) <= 0:
                return
            yield (parcel := self._parcel(shipment, room))
            size = sum(len(piece.data) for each in parcel.sections for piece in each.pieces)
            room = Room(room.bytes - size, room.lines - sum(each.lines for each in parcel.sections))

    def _parcel(self, shipment: Shipment, room: Room) -> JobParcel:
        (job, redactor), start = self._job(shipment.job), shipment.sent
        version = max(time.time_ns() // 1000, shipment.version + 1)
        if not shipment.sends_output:
            return JobParcel(job, shipment, [], [], start, version)
        log = Log.of(self._db, shipment.job)
        sections, end = _next_sections(log, start, room, redactor)
        gaps = [(max(start, before), min(end, after)) for before, after in log.gaps if before < end and after > start]
        return JobParcel(job, shipment, sections, gaps, end, version)

    def _job(self, job: int) -> tuple[ShippedJob, Redactor]:
        """An ended job's environment is gone, so the supervisor's own stands in for it."""
        if job not in self._known:
            record = records.get(self._db, job)
            redactor = Redactor(finder_for({**os.environ, **record.spec.env}, record.spec.command))
            self._known[job] = self._shipped(record, redactor), redactor
        return self._known[job]

    def _shipped(self, record: Record, redactor: Redactor) -> ShippedJob:
        db, spec, tip = self._db, record.spec.as_shown(), Log.of(self._db, record.id).tip
        public = replace(
            record,
            spec=replace(spec, command=list(map(redactor.finder.masked, spec.command))),
            error=record.error and redactor.finder.masked(record.error),
            token="",
            origin=Origin(),
            stop=record.stop and replace(record.stop, reader=None),
        )
        return ShippedJob(
            host=self._host,
            uid=hashlib.sha256(f"{record.token} {record.id} {record.created_at}".encode()).hexdigest()[:20],
            record=public,
            attempts=journal.attempt_rows(db, record.id),
            pipeline=facts.load(db, facts.AttemptId(record.id, record.attempt), "pipeline"),
            trend=samples.trend(db, record.id, record.attempt),
            last_good=baselines.recent_baseline(db, record),
            dropped_events=listings.dropped_events(db, record.id),
            size=tip.size,
            lines=tip.lines,
            width=tip.width,
        )


def _next_sections(log: Log, start: int, room: Room, redactor: Redactor) -> tuple[list[Draft], int]:
    """Return whole sections, and the offset after them.

    A section's end depends only on its start, unless the log ends first. So a repeat gives the same sections.
    """
    before, pieces, size = list(log.pieces(max(0, start - _CONTEXT_BYTES), start)), list[Piece](), 0
    for piece in log.pieces(start, log.tip.size):
        pieces.append(piece)
        if (size := size + len(piece.data)) > room.bytes + 2 * _SECTION_BYTES and len(pieces) > 1:
            break
    else:
        size = 0
    sections, lines = list[Draft](), 0
    for section in _sections(redactor.pieces(before + pieces)[len(before) :]):
        is_cut_short = size and section.pieces[-1].end == pieces[-1].end
        if sections and (is_cut_short or lines >= room.lines):
            return sections, sections[-1].pieces[-1].end
        sections.append(section)
        lines += section.lines
    return sections, sections[-1].pieces[-1].end if size else log.tip.size


def _sections(pieces: Iterable[Piece]) -> Iterator[Draft]:
    lines: list[Piece] = []
    for line in lines_of(pieces):
        if lines and (
            (lines[-1].end, lines[-1].width) != (line.offset, line.width)
            or len(lines) == _SECTION_LINES
            or line.end - lines[0].offset > _SECTION_BYTES
        ):
            yield _section(lines)
            lines = []
        lines.append(line)
    if lines:
        yield _section(lines)


def _section(lines: list[Piece]) -> Draft:
    alike = groupby(lines, lambda each: (each.stream, each.time) if each.form is Form.LINES else each.offset)
    pieces = [joined(list(run)) for _, run in alike]
    return Draft(pieces, sum(piece.lines_ended for piece in pieces))
