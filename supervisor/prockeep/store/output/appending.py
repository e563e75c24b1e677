"""Changing a job's stored output."""

import json
import sqlite3
from collections.abc import Iterable

from sqlalchemy import delete, func, insert, select, update

from prockeep.model.events import Gap
from prockeep.store.db.compression import ZstdError
from prockeep.store.db.statements import Database, Statement, all_given, given
from prockeep.store.db.tables import bodies, chunks, logs
from prockeep.store.jobs import journal
from prockeep.store.output.assembly import Tip
from prockeep.store.output.chunks import Chunk, Cutter, Packed, Stage, pack, unpack
from prockeep.store.output.sources import WITH_BODY, at_stage, packed_from

SpoolPlace = tuple[int, int, int, int]  # the attempt, and the mark in its spool

_MAX_GROWING = 32
_SPOOL = ["spool_attempt", "spool_position", "spool_size", "spool_newlines"]
_LOG = logs.c.job == given("of")
_GROWING = (*at_stage(Stage.GROWING), chunks.c.job == given("of"))

_READ_TIP = Statement(select(*(logs.c[name] for name in (*Tip._fields, *_SPOOL))).where(_LOG))
_SAVE_TIP = Statement(update(logs).where(_LOG).values(all_given([*Tip._fields, *_SPOOL])))
_ACCOUNT = Statement(update(logs).where(_LOG).values(stored_bytes=logs.c.stored_bytes + given("change")))
_READ_GAPS = Statement(select(logs.c.gaps).where(_LOG))
_SAVE_GAPS = Statement(
    update(logs).where(_LOG).values(gaps=given("merged"), dropped_bytes=logs.c.dropped_bytes + given("lost"))
)
_ADD_CHUNK = Statement(insert(chunks).values(all_given([*Chunk._fields, "job", "stored_bytes", "stage"])))
_ADD_BODY = Statement(insert(bodies).values(all_given(["chunk", "spans", "body"])))
_REPLACE_BODY = Statement(update(bodies).where(bodies.c.chunk == given("of")).values(all_given(["spans", "body"])))
_DELETE_CHUNK = Statement(delete(chunks).where(chunks.c.id == given("chunk")))
_SEAL_CHUNK = Statement(update(chunks).where(chunks.c.id == given("chunk")).values(stage=int(Stage.FINAL)))
_GROWING_SIZE = Statement(select(func.count(), func.total(chunks.c.size)).where(*_GROWING))
_GROWING_CHUNKS = Statement(WITH_BODY.where(*_GROWING).order_by(chunks.c.id))


def read_tip(db: Database, job: int) -> tuple[Tip, SpoolPlace]:
    *tip, attempt, position, size, newlines = _READ_TIP.rows(db, of=job)[0]
    return Tip._make(tip), (attempt, position, size, newlines)


def save_tip(db: Database, job: int, tip: Tip, place: SpoolPlace) -> None:
    _SAVE_TIP.run(db, of=job, **tip._asdict(), **dict(zip(_SPOOL, place, strict=True)))


def append(db: Database, job: int, new: list[Packed], chunk_size: int, is_last: bool) -> None:
    """Add chunks to a log. Small ones gather at its end, and are merged before a large one or once they are many."""
    count, size = _GROWING_SIZE.rows(db, of=job)[0]
    if len(new) > 1 or (new and new[0].chunk.size >= chunk_size // 2) or (is_last and not count):
        if count:
            _merge(db, job, chunk_size, seal=True)
        for packed in new:
            add_chunk(db, job, packed, Stage.SEALED)
        return
    for packed in new:
        add_chunk(db, job, packed, Stage.GROWING)
        count, size = count + 1, size + packed.chunk.size
    if is_last or count >= _MAX_GROWING or size >= chunk_size:
        _merge(db, job, chunk_size, seal=is_last)


def _merge(db: Database, job: int, chunk_size: int, seal: bool) -> None:
    """Cut a job's small chunks anew into full ones. Unless `seal`, the last of them may go on growing."""
    rows = _GROWING_CHUNKS.rows(db, of=job)
    cutter = Cutter(0, 0, chunk_size)
    for row in rows:
        try:
            pieces = list(unpack(packed_from(row)))
        except ZstdError:
            _set_aside(db, row)
            continue
        if row["start"] != cutter.size:
            cutter.skip(row["start"] - cutter.size, row["first_line"] - 1 - cutter.lines)
        for piece in pieces:
            cutter.add(piece.stream, piece.form, piece.time, piece.width, piece.data)
        _delete_chunk(db, row)
    drafts = cutter.drafts()
    for draft in drafts:
        add_chunk(db, job, pack(draft), Stage.SEALED if seal or draft is not drafts[-1] else Stage.GROWING)


def _set_aside(db: Database, row: sqlite3.Row) -> None:
    """Leave a damaged chunk as it is, for `repair`. The output after it must still be stored, and the job's end too."""
    _SEAL_CHUNK.run(db, chunk=row["id"])
    journal.add_event(db, Gap(row["job"], "damaged chunk", row["size"]))


def add_chunk(db: Database, job: int, packed: Packed, stage: Stage, signature_bytes: int = 0) -> int:
    size = packed.stored_bytes + signature_bytes
    chunk = _ADD_CHUNK.run(db, job=job, stored_bytes=size, stage=int(stage), **packed.chunk._asdict()).lastrowid or 0
    _ADD_BODY.run(db, chunk=chunk, spans=packed.spans, body=packed.body)
    account(db, job, size)
    return chunk


def replace_body(db: Database, chunk: int, packed: Packed) -> None:
    _REPLACE_BODY.run(db, of=chunk, spans=packed.spans, body=packed.body)


def _delete_chunk(db: Database, row: sqlite3.Row) -> None:
    _DELETE_CHUNK.run(db, chunk=row["id"])
    account(db, row["job"], -row["stored_bytes"])


def drop_chunk(db: Database, row: sqlite3.Row) -> bool:
    """Replace a chunk with a gap, and return whether that is its job's first."""
    _delete_chunk(db, row)
    return add_gaps(db, row["job"], [(row["start"], row["start"] + row["size"])])


def account(db: Database, job: int, change: int) -> None:
    """Add to the count of the bytes that a job's output takes in the database."""
    _ACCOUNT.run(db, of=job, change=change)


def add_gaps(db: Database, job: int, new: Iterable[tuple[int, int]], is_loss: bool = True) -> bool:
    """Record gaps, and return whether the log was whole until now. Only a loss counts in a workspace's total."""
    old = json.loads(_READ_GAPS.value(db, of=job))
    merged: list[list[int]] = []
    for start, end in sorted([*old, *map(list, new)]):
        if merged and start <= merged[-1][1]:
            merged[-1][1] = max(merged[-1][1], end)
        else:
            merged.append([start, end])
    added = sum(end - start for start, end in merged) - sum(end - start for start, end in old)
    _SAVE_GAPS.run(db, of=job, merged=json.dumps(merged), lost=added if is_loss else 0)
    return not old
