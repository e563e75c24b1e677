"""Copying jobs from one database into another, for an export or a repair."""

import json
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from sqlalchemy import Table, insert, select, text

from prockeep.model.wire import without_defaults
from prockeep.search.blocks import SignatureReader
from prockeep.search.signatures import VERSION
from prockeep.store.db import tables
from prockeep.store.db.compression import decompress
from prockeep.store.db.connections import explain
from prockeep.store.db.statements import Database, Statement, all_given, given
from prockeep.store.db.tables import bodies, chunks, jobs, logs, signatures
from prockeep.store.jobs import facts, records
from prockeep.store.output.appending import add_chunk, add_gaps
from prockeep.store.output.chunks import Stage
from prockeep.store.output.sources import packed_from

_ITS_COLUMNS = select(text("*"))  # a file that is too damaged to migrate lacks the later ones
_JOB = Statement(_ITS_COLUMNS.select_from(jobs).where(jobs.c.id == given("of")))
_CHUNKS = Statement(_ITS_COLUMNS.select_from(chunks).where(chunks.c.job == given("of")).order_by(chunks.c.start))
_BODY = Statement(
    select(text("chunks.*"), bodies.c.spans, bodies.c.body, signatures.c.version, signatures.c.bits)
    .select_from(chunks.join(bodies).outerjoin(signatures))
    .where(chunks.c.id == given("chunk"))
)


@cache
def _insert(table: Table, *columns: str) -> Statement:
    return Statement(insert(table).values(all_given(columns or table.c.keys())))


@cache
def _rows_of_job(table: Table) -> Statement:
    return Statement(_ITS_COLUMNS.select_from(table).where(table.c.job == given("of")))


def copy_job(
    source: Database,
    target: Database,
    job: int,
    for_export: bool,
    step: Callable[[int], object] = lambda _: None,
    in_block: SignatureReader = lambda _: None,
) -> bool:
    """Copy one job, and tell `step` the stored bytes of each chunk. In a repair, what cannot be read becomes a gap."""
    row = _JOB.row(source, of=job)
    if row is None:
        return False
    values = _without_private(row) if for_export else dict(row) | records.spec_columns(json.loads(row["spec"]))
    _insert(jobs, *values).run(target, **values)
    log = dict(_rows_of_job(logs).rows(source, of=job)[0])
    _insert(logs).run(target, **log | {"stored_bytes": 0})
    records.note_last_output(target, job)
    private = () if for_export else (tables.receipts, tables.places, tables.hook_positions, tables.shipments)
    for table in (tables.attempts, tables.events, tables.screens, tables.samples, *private):
        for each in _read(for_export, _rows_of_job(table), source, of=job):
            kept = {name: value for name, value in dict(each).items() if name in table.c}  # a migration may drop some
            _insert(table, *kept).run(target, **kept)
    for each in _read(for_export, _rows_of_job(tables.facts), source, of=job):
        run, kind = facts.AttemptId(job, each["attempt"]), each["kind"]
        with _unless_whole(for_export):
            facts.save(target, run, kind, json.loads(each["value"]) if each["value"] else facts.load(source, run, kind))
    for each in _read(for_export, _rows_of_job(tables.findings), source, of=job):
        facts.save_findings(target, facts.AttemptId(job, each["attempt"]), each["body"], each["has_tests"])
    reached, gaps = 0, []
    for chunk in _read(for_export, _CHUNKS, source, of=job):
        for each in _read(for_export, _BODY, source, chunk=chunk["id"]):
            if each["start"] > reached:
                gaps.append((reached, each["start"]))
            reached = each["start"] + each["size"]
            _copy_chunk(target, each, in_block)
        step(chunk["stored_bytes"])
    add_gaps(target, job, gaps + ([(reached, log["size"])] if reached < log["size"] else []))
    return True


def copy_table(table: Table, source: Database, target: Database) -> None:
    for row in Statement(select(table)).rows(source):
        _insert(table).run(target, **dict(row))


def _read(must_be_whole: bool, statement: Statement, source: Database, **values: int) -> list[sqlite3.Row]:
    """Run a statement. Unless `must_be_whole`, damage gives no rows in place of an error."""
    with _unless_whole(must_be_whole):
        rows = statement.rows(source, **values)
        for row in () if must_be_whole else rows:
            for name in {"spans", "body"}.intersection(row.keys()):
                decompress(row[name])  # it raises at a bad checksum
        return rows
    return []


@contextmanager
def _unless_whole(must_be_whole: bool) -> Iterator[None]:
    """Pass over damage, unless the copy `must_be_whole`."""
    try:
        yield
    except Exception as error:
        if must_be_whole or not explain(error, ""):
            raise


def _copy_chunk(target: Database, row: sqlite3.Row, in_block: SignatureReader) -> None:
    """Copy a chunk, with its signature as a loose one. Where that is not to be had, a supervisor builds it again."""
    stage, version, bits = Stage(row["stage"]), row["version"], row["bits"]
    if slot := dict(row).get("slot"):
        version, bits = VERSION, in_block(slot)
        stage = stage if bits else Stage.SEALED
    chunk = add_chunk(target, row["job"], packed_from(row), stage, len(bits or b""))
    if bits:
        _insert(signatures).run(target, chunk=chunk, version=version, bits=bits)


def _without_private(row: sqlite3.Row) -> dict[str, Any]:
    """Take out of a job's row what must not leave the machine in an export."""
    spec = without_defaults(records.spec_from(row["spec"]).as_shown())
    stop = row["stop"] and json.dumps(json.loads(row["stop"]) | {"reader": None})
    origin = json.dumps({"foreground": json.loads(row["origin"]).get("foreground", False)})
    return dict(row) | records.spec_columns(spec) | {"stop": stop, "origin": origin, "token": "", "request": None}
