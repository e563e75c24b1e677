"""Parcels as documents, and back. An id follows from what a document holds, so a repeat only overwrites it."""

import json
import time
from base64 import b64decode, b64encode
from collections.abc import Iterator
from typing import Any, NamedTuple

from prockeep.fleet.opensearch.indexes import Indexes
from prockeep.fleet.parcels import EventParcel, JobParcel
from prockeep.fleet.shipped import ShippedJob
from prockeep.model.results.listings import Event
from prockeep.model.units import format_time
from prockeep.model.wire import from_json, to_json
from prockeep.store.db.statements import storable
from prockeep.store.output.blocks import blocks
from prockeep.store.output.chunks import Chunk, Draft, Packed, TextKind, pack
from prockeep.text.printable import command_text

CHUNK_FIELDS = [*Chunk._fields, "spans", "body"]

_LONGEST_TEXT = 256 << 10
_RANK_BITS = 18  # with 42 for the milliseconds, a rank fits a cursor


class Document(NamedTuple):
    index_name: str
    id: str
    version: int  # a request that arrives late cannot undo a newer one
    source: dict[str, Any]


def rank_of(job: ShippedJob) -> int:
    """Give a job its place among those of all hosts, by when it was made."""
    return int(job.record.created_at * 1000) << _RANK_BITS | int(job.uid, 16) % (1 << _RANK_BITS)


def _common_fields(job: ShippedJob, moment: float) -> dict[str, Any]:
    names = {"host": job.host, "uid": job.uid, "reference": job.reference, "name": job.record.spec.name}
    return {"@timestamp": format_time(moment), **names, "rank": rank_of(job)}


def of_event(parcel: EventParcel, indexes: Indexes) -> Document:
    source = _common_fields(parcel.job, parcel.time) | {
        "sequence": int(parcel.time * 1000) * 1000 + parcel.id % 1000,  # its id among the events of all hosts
        "id": parcel.id,
        "kind": parcel.kind,
        "detail": json.dumps(parcel.detail),
    }
    return Document(indexes.events, f"{parcel.job.uid}-{parcel.id}", 1, source)


def event_from(source: dict[str, Any], number: int, reference: str) -> Event:
    return Event(number, reference, source["@timestamp"], source["kind"], json.loads(source["detail"]))


def of_job(parcel: JobParcel, indexes: Indexes) -> Iterator[Document]:
    job, record = parcel.job, parcel.job.record
    yield from (_of_section(job, section, indexes) for section in parcel.sections)
    source = _common_fields(job, time.time()) | {
        "owner": storable(record.spec.owner),
        "workspace": storable(record.spec.workspace),
        "command": storable(command_text(record.spec.command)),
        "state": record.state.value,
        "exit_code": record.exit_code,
        "active": record.active,
        "failed": record.failed,
        "crashed": record.failed or record.crashes > 0,
        "created_at": record.created_at,
        "ended_at": record.ended_at,
        "size": job.size,
        "expected_bytes": job.size if parcel.shipment.sends_output and not record.active else parcel.sent,
        "job": json.dumps(to_json(job)),
    }
    yield Document(indexes.jobs, job.uid, parcel.version, source)


def job_from(source: dict[str, Any]) -> ShippedJob:
    return from_json(ShippedJob, json.loads(source["job"]))


def _of_section(job: ShippedJob, section: Draft, indexes: Indexes) -> Document:
    """Make the document for a section of output.

    `text` is for finding it. The exact bytes go beside that, so that every reply can equal the local one.
    """
    chunk, spans, body = pack(section)
    text = b"".join(block.text for block in blocks(section.pieces)).decode()
    is_folded_otherwise = not text.isascii() and (text.casefold() != text.lower() or "İ" in text or "ı" in text)
    source = _common_fields(job, chunk.first_time) | chunk._asdict()
    source |= {
        "end": chunk.end,
        "next_line": chunk.first_line + chunk.lines,
        "text": text[:_LONGEST_TEXT],
        "must_scan": chunk.texture == TextKind.OPEN or len(text) > _LONGEST_TEXT or is_folded_otherwise,
        "spans": b64encode(spans).decode(),
        "body": b64encode(body).decode(),
    }
    return Document(indexes.output_of_day(section.pieces[0].time), f"{job.uid}-{chunk.start}", chunk.end, source)


def packed_from_document(source: dict[str, Any]) -> Packed:
    chunk = Chunk._make(source[name] for name in Chunk._fields)
    return Packed(chunk, b64decode(source["spans"]), b64decode(source["body"]))
