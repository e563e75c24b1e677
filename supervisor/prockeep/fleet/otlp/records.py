"""Parcels as log records, with the attribute names of OpenTelemetry's semantic conventions."""

import os
import time
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from opentelemetry.proto.common.v1.common_pb2 import AnyValue, ArrayValue, KeyValue, KeyValueList
from opentelemetry.proto.logs.v1.logs_pb2 import SEVERITY_NUMBER_ERROR, SEVERITY_NUMBER_INFO, LogRecord
from opentelemetry.proto.resource.v1.resource_pb2 import Resource

from prockeep.fleet.parcels import EventParcel, JobParcel
from prockeep.fleet.shipped import ShippedJob
from prockeep.model.jobs import has_failed, job_id
from prockeep.model.output import Form
from prockeep.model.wire import to_json
from prockeep.store.db.statements import storable
from prockeep.text.clean import clean
from prockeep.text.reading import lines_of


class Entry(NamedTuple):
    resource: Resource
    record: LogRecord


class Encoder:
    """Turns the parcels of one request into log records."""

    def __init__(self, own_attributes: Mapping[str, str]) -> None:
        self._own_attributes = own_attributes
        self._resources: dict[tuple[str, int | None], Resource] = {}
        self._now = time.time_ns()

    def event(self, parcel: EventParcel) -> Entry:
        detail, job = parcel.detail, parcel.job
        attributes = {f"prockeep.event.{name}": value for name, value in detail.items()}
        attributes["process.exit.code"] = detail.get("exit_code")
        is_failure = "state" in detail and has_failed(detail["state"], detail.get("exit_code"))
        body = " ".join([parcel.kind, *(f"{name}={value}" for name, value in detail.items())])
        record = self._record(parcel.time, f"{job.uid}-event-{parcel.id}", body, attributes)
        pid = next((each["pid"] for each in reversed(job.attempts) if each["started_at"] <= parcel.time), None)
        return Entry(self._resource(job, detail.get("pid", pid)), _named(record, f"job.{parcel.kind}", is_failure))

    def job(self, parcel: JobParcel) -> Iterator[Entry]:
        job, now = parcel.job, self._now / 1e9
        resource = self._resource(job, job.record.pid)
        if event := parcel.shipment.due_event:
            attributes = {"process.exit.code": job.record.exit_code}
            record = self._record(now, f"{job.uid}-job-{event}", to_json(job.shown()), attributes)
            yield Entry(resource, _named(record, "job", job.record.failed))
        for start, end in parcel.gaps:
            body = f"{end - start:,} bytes of output were deleted before they could be sent"
            record = self._record(now, f"{job.uid}-gap-{start}", body, {"prockeep.dropped_bytes": end - start})
            yield Entry(resource, _named(record, "output.gap", is_failure=True))
        yield from self._lines(parcel)

    def _lines(self, parcel: JobParcel) -> Iterator[Entry]:
        job = parcel.job
        starts = [each["start_offset"] for each in job.attempts]
        for line in lines_of(piece for section in parcel.sections for piece in section.pieces):
            if line.form is not Form.OVERDRAWN:
                attributes = {"log.iostream": line.stream.label, "prockeep.line": line.line}
                text = clean(line.data, line.width).removesuffix("\n")
                pid = job.attempts[index - 1]["pid"] if (index := bisect_right(starts, line.offset)) else None
                record = self._record(line.time, f"{job.uid}-{line.offset}", text, attributes)
                yield Entry(self._resource(job, pid), record)

    def _record(self, moment: float, uid: str, body: object, attributes: Mapping[str, Any]) -> LogRecord:
        """Make a log record. One that is sent twice has the same `log.record.uid` both times."""
        return LogRecord(
            time_unix_nano=round(moment * 1e6) * 1000,
            observed_time_unix_nano=self._now,
            body=_any_value(body),
            attributes=_key_values({"log.record.uid": uid, **attributes}),
        )

    def _resource(self, job: ShippedJob, pid: int | None) -> Resource:
        if (job.uid, pid) not in self._resources:
            spec = job.record.spec
            defaults = {"service.name": spec.name or f"unknown_service:{os.path.basename(spec.command[0])}"}
            facts = {
                "host.name": job.host,
                "process.pid": pid,
                "process.command": spec.command[0],
                "process.command_args": spec.command,
                "process.working_directory": spec.cwd,
                "prockeep.job.id": job_id(job.record.id),
                "prockeep.job.name": spec.name,
                "prockeep.job.uid": job.uid,
                "prockeep.workspace": spec.workspace,
            }
            self._resources[job.uid, pid] = Resource(
                attributes=_key_values({**defaults, **self._own_attributes, **facts})
            )
        return self._resources[job.uid, pid]


def _named(record: LogRecord, name: str, is_failure: bool) -> LogRecord:
    record.event_name = f"prockeep.{name}"
    record.attributes.extend(_key_values({"event.name": record.event_name}))  # where older readers look for it
    record.severity_number = SEVERITY_NUMBER_ERROR if is_failure else SEVERITY_NUMBER_INFO
    record.severity_text = "ERROR" if is_failure else "INFO"
    return record


def _key_values(values: Mapping[str, Any]) -> list[KeyValue]:
    return [KeyValue(key=key, value=_any_value(value)) for key, value in values.items() if value is not None]


def _any_value(value: object) -> AnyValue:
    match value:
        case str():
            return AnyValue(string_value=storable(value) or "")
        case bool():
            return AnyValue(bool_value=value)
        case int():
            return AnyValue(int_value=value)
        case float():
            return AnyValue(double_value=value)
        case list():
            return AnyValue(array_value=ArrayValue(values=map(_any_value, value)))
    assert isinstance(value, dict)
    return AnyValue(kvlist_value=KeyValueList(values=_key_values(value)))
