"""One round of shipping. A worker process sends it, and the supervisor then commits its receipt."""

import os
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Protocol

from prockeep.fleet import shipments
from prockeep.fleet.access import Access
from prockeep.fleet.failures import Rejection
from prockeep.fleet.parcels import EventParcel, JobParcel, Packer, RequestRoom
from prockeep.fleet.settings import OTLP, FleetSettings
from prockeep.store.db.connections import read_file, transaction
from prockeep.store.db.statements import Database
from prockeep.store.jobs import subscribers

_EVENTS, _JOBS = 500, 200  # in one request


class Sender(Protocol):
    """Sends parcels to one kind of sink.

    A send raises if it should be repeated. What the server will never take is a `Rejection`.
    """

    room: RequestRoom

    def send_events(self, parcels: list[EventParcel]) -> Rejection: ...

    def send_jobs(self, parcels: list[JobParcel]) -> Rejection: ...

    def publish(self) -> None:
        """Make all that was sent visible to queries."""

    def expire(self) -> None:
        """Delete what is past `max_age`."""

    def close(self) -> None: ...


class SentJob(NamedTuple):
    job: int
    sent: int
    version: int
    is_open: bool


@dataclass
class DeliveryReceipt:
    """What a worker has sent, for the supervisor to commit."""

    sink: str
    rejection: Rejection
    events: list[int] = field(default_factory=list)
    last_event: int = 0
    jobs: list[SentJob] = field(default_factory=list)
    dropped_bytes: int = 0

    def store(self, db: Database) -> None:
        if self.last_event:
            shipments.note_events_sent(db, self.sink, self.events, self.last_event)
        for job in self.jobs:
            shipments.note_job_sent(db, self.sink, *job)
        losses = shipments.Losses(dropped_bytes=self.dropped_bytes, rejected=self.rejection.records)
        shipments.add_losses(db, self.sink, losses)


@dataclass
class Courier:
    """Reads a sink's backlog and sends it. Its methods run in a worker.

    No snapshot is held while a server answers, since that would hold the WAL back.
    """

    database: str
    sink: str
    settings: FleetSettings
    variables: Mapping[str, str]

    def send_events(self) -> DeliveryReceipt | None:
        parcels, last_event = read_file(self.database, self._pending_events)
        if not last_event:
            return None
        with closing(self._sender()) as sender:
            rejection = sender.send_events(parcels) if parcels else Rejection()
        return DeliveryReceipt(self.sink, rejection, [each.id for each in parcels], last_event)

    def send_jobs(self) -> DeliveryReceipt | None:
        with closing(self._sender()) as sender:
            if not (parcels := read_file(self.database, lambda db: self._due_jobs(db, sender.room))):
                return None
            rejection = sender.send_jobs(parcels)
        sent = [SentJob(each.shipment.job, each.sent, each.version, not each.is_last) for each in parcels]
        dropped = sum(end - start for each in parcels for start, end in each.gaps)
        return DeliveryReceipt(self.sink, rejection, jobs=sent, dropped_bytes=dropped)

    def publish(self) -> None:
        with closing(self._sender()) as sender:
            sender.publish()

    def expire(self) -> None:
        with closing(self._sender()) as sender:
            sender.expire()

    @cached_property
    def _access(self) -> Access:
        return Access(self.settings, self.variables)

    def _pending_events(self, db: Database) -> tuple[list[EventParcel], int]:
        with transaction(db):
            pending = subscribers.pending(db, self.sink, _EVENTS)
            last_event = pending[-1].id if len(pending) == _EVENTS else shipments.last_event_id(db)
            is_new = last_event > subscribers.position(db, self.sink)
            return list(map(self._packer(db).event, pending)), last_event if is_new else 0

    def _due_jobs(self, db: Database, room: RequestRoom) -> list[JobParcel]:
        with transaction(db):
            due = shipments.due(db, self.sink, self.settings.output, _JOBS)
            return list(self._packer(db).jobs(due, room))

    def _packer(self, db: Database) -> Packer:
        """Make a packer that masks the fleet's own credentials too."""
        return Packer(
            db, self.settings.host_name, {**os.environ, **self._access.variables}, self.settings.unmasked_output
        )

    def _sender(self) -> Sender:
        if self.sink == OTLP:
            from prockeep.fleet.otlp.sender import OtlpSender

            return OtlpSender(self._access)
        from prockeep.fleet.opensearch.sender import OpenSearchSender

        return OpenSearchSender(self._access)
