"""What leaves the machine. All of it is searched for secrets once more, and unmasked output stays at home."""

import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

from prockeep.config.secrets import finder_of
from prockeep.fleet.shipments import Shipment
from prockeep.fleet.shipped import ShippedJob, describe
from prockeep.model.output import Form, Piece, joined
from prockeep.model.record import Record
from prockeep.store.db.statements import Database
from prockeep.store.jobs import journal, records
from prockeep.store.jobs.journal import StoredEvent
from prockeep.store.output.chunks import Draft
from prockeep.store.output.log import Log
from prockeep.store.output.screening import Screening
from prockeep.text.reading import lines_of
from prockeep.text.redaction import Redactor

_SECTION_LINES, _SECTION_BYTES = 100, 64 << 10


class EventParcel(NamedTuple):
    """One event to send, with its job."""

    job: ShippedJob
    id: int
    time: float
    kind: str
    detail: dict[str, Any]


class JobParcel(NamedTuple):
    """A job's record to send, with the next part of its output."""

    job: ShippedJob
    shipment: Shipment  # as it stood before
    sections: list[Draft]
    gaps: list[tuple[int, int]]  # output that was deleted before its turn
    sent: int  # the offset after it
    version: int

    @property
    def is_last(self) -> bool:
        return not self.job.record.active and (self.sent == self.job.size or not self.shipment.sends_output)


class RequestRoom(NamedTuple):
    """How much output one request may carry."""

    bytes: int
    lines: int


class Packer:
    """Reads parcels from one snapshot of the database."""

    def __init__(self, db: Database, host: str, environment: Mapping[str, str], sends_unmasked: bool) -> None:
        self._sends_unmasked = sends_unmasked
        self._environment = environment
        self._db = db
        self._host = host
        self._known: dict[int, tuple[ShippedJob, Redactor]] = {}

    def event(self, stored: StoredEvent) -> EventParcel:
        job, redactor = self._job(stored.event.job)
        return EventParcel(job, stored.id, stored.time, stored.event.kind, redactor.value(stored.event.detail))

    def jobs(self, due: list[Shipment], room: RequestRoom) -> Iterator[JobParcel]:
        for shipment in due:
            if min(room) <= 0:
                return
            yield (parcel := self._parcel(shipment, room))
            size = sum(len(piece.data) for each in parcel.sections for piece in each.pieces)
            room = RequestRoom(room.bytes - size, room.lines - sum(each.lines for each in parcel.sections))

    def _parcel(self, shipment: Shipment, room: RequestRoom) -> JobParcel:
        start, version = shipment.sent, max(time.time_ns() // 1000, shipment.version + 1)
        if shipment.removed:
            job = replace(shipment.removed, host=self._host)
            end = job.size if shipment.sends_output else start
            return JobParcel(job, shipment, [], [(start, end)] if start < end else [], end, version)
        job, redactor = self._job(shipment.job)
        if not shipment.sends_output:
            return JobParcel(job, shipment, [], [], start, version)
        log = Log.as_stored(self._db, shipment.job).redacted(redactor.finder)
        start = max(start, self._end_of_withheld(job.record, log))
        sections, end = _next_sections(log, start, room)
        gaps = [(max(start, before), min(end, after)) for before, after in log.gaps if before < end and after > start]
        return JobParcel(job, shipment, sections, gaps, end, version)

    def _end_of_withheld(self, record: Record, log: Log) -> int:
        """Find where the output of a job's unmasked attempts ends, unless the settings have that sent too."""
        if self._sends_unmasked:
            return 0
        if first_masked := record.spec.masked_from:
            return journal.start_of_attempt(self._db, record.id, first_masked) if first_masked > 1 else 0
        return 0 if record.spec.is_masked else log.tip.size

    def _job(self, job: int) -> tuple[ShippedJob, Redactor]:
        if job not in self._known:
            record = records.get(self._db, job)
            finder = Screening(self._environment).finder(self._db, job) or finder_of(record.spec, self._environment)
            self._known[job] = replace(describe(self._db, record, finder), host=self._host), Redactor(finder)
        return self._known[job]


def _next_sections(log: Log, start: int, room: RequestRoom) -> tuple[list[Draft], int]:
    """Return whole sections, and the offset after them.

    A section's end depends only on its start, unless the log ends first. So a repeat gives the same sections.
    """
    pieces, is_all = _next_pieces(log, start, room.bytes + 2 * _SECTION_BYTES)
    sections, lines = list[Draft](), 0
    for section in _sections(pieces):
        is_cut_short = not is_all and section.pieces[-1].end == pieces[-1].end
        if sections and (is_cut_short or lines >= room.lines):
            return sections, sections[-1].pieces[-1].end
        sections.append(section)
        lines += section.lines
    return sections, log.tip.size if is_all else sections[-1].pieces[-1].end


def _next_pieces(log: Log, start: int, enough_bytes: int) -> tuple[list[Piece], bool]:
    """Read some pieces, and tell whether the log ended with them."""
    pieces, size = [], 0
    for piece in log.pieces(start, log.tip.size):
        pieces.append(piece)
        if (size := size + len(piece.data)) > enough_bytes and len(pieces) > 1:
            return pieces, False
    return pieces, True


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
