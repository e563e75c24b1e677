"""The way back from a damaged database: keep the file, and save what can be read of it."""

import os
import re
import shutil
import sqlite3
import struct
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from sqlalchemy import select

from prockeep.home import open_private
from prockeep.maintenance.copying import copy_job, copy_table
from prockeep.model.callbacks import Progress
from prockeep.model.jobs import job_id
from prockeep.model.results.admin import Repaired
from prockeep.readers import places
from prockeep.store.db import tables
from prockeep.store.db.compression import ZstdError, decompress
from prockeep.store.db.connections import explain, open_reader, open_writer, transaction
from prockeep.store.db.schema import create_schema, revision_of, revisions
from prockeep.store.db.statements import Database, Statement, given
from prockeep.store.db.tables import bodies
from prockeep.store.jobs import records, subscribers

_COPY_OTHER_TABLES: list[Callable[[Database, Database], None]] = [
    subscribers.copy_positions,
    places.copy_readers,
    partial(copy_table, tables.ports),
    partial(copy_table, tables.shipping_losses),
]
_BODIES = Statement(select(bodies).where(bodies.c.chunk > given("after")).order_by(bodies.c.chunk).limit(64))

_PAGE_BYTES = 4096
_HEADER_BYTES = 100
_INTERIOR, _LEAF = 5, 13
# A row of `sqlite_master`: its size, its rowid, the types of its five columns, and the first of them.
_SCHEMA_ROW = re.compile(
    rb"[\x80-\xff]?[\0-\x7f]([\x80-\xff]?[\0-\x7f])[\x06\x07][\x17\x1b].{4,5}(?:table|index|trigger)", re.DOTALL
)


def is_sound(path: str, progress: Progress) -> bool:
    """Check a database. SQLite checks its own structure, and the chunks' checksums cover what lies inside."""
    try:
        with closing(open_reader(path, leave_no_trace=True)) as db:
            after, is_current = 0, revision_of(db, path) == revisions()[-1]
            while is_current and (rows := _BODIES.rows(db, after=after)):
                progress("checking", after := rows[-1]["chunk"], 0)
                for blob in (row[name] for row in rows for name in ("spans", "body")):
                    decompress(blob)
            return [tuple(row) for row in db.execute("PRAGMA integrity_check(1)").fetchall()] == [("ok",)]
    except (sqlite3.DatabaseError, ZstdError, UnicodeDecodeError) as error:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_CANTOPEN:  # that says nothing of its content
            raise explain(error, path) or error from None
        return False


def rebuild(path: str, last_job: int, progress: Progress) -> Repaired:
    """Build a new database from what can be read of the old one. The caller holds the home's lock.

    Live jobs that are not saved come back from their own files.
    """
    fresh, kept = f"{path}.repaired", f"{path}.damaged-{time.strftime('%Y%m%dT%H%M%S')}"
    with suppress(FileNotFoundError):
        os.unlink(fresh)
    saved = []
    with closing(open_writer(fresh, wal=False)) as target:
        create_schema(target)
        with suppress(sqlite3.DatabaseError), _readable(path, fresh) as source:
            with suppress(sqlite3.DatabaseError):
                last_job = max(last_job, records.last_id(source))
            with transaction(target, "IMMEDIATE"):
                for job in range(1, last_job + 1):
                    progress("saving jobs", job, last_job)
                    if _salvage(source, target, job):
                        saved.append(job_id(job))
                for copy in _COPY_OTHER_TABLES:
                    with suppress(sqlite3.DatabaseError):
                        copy(source, target)
    for suffix in ("-wal", "-shm", ""):
        with suppress(FileNotFoundError):
            os.rename(path + suffix, kept + suffix)
    os.rename(fresh, path)
    return Repaired(kept, saved)


@contextmanager
def _readable(path: str, empty: str) -> Iterator[sqlite3.Connection]:
    """Open a damaged file. If its first page is gone, open a copy that has a new one."""
    copy = Path(f"{path}.patched")
    with ExitStack() as undo:
        for suffix in ("", "-wal", "-shm"):
            undo.callback(Path(f"{copy}{suffix}").unlink, missing_ok=True)
        try:
            source = undo.enter_context(closing(open_reader(path, leave_no_trace=True)))
            source.execute("SELECT * FROM sqlite_master").fetchall()
        except sqlite3.DatabaseError:
            with open(path, "rb") as damaged, open(copy, "wb", opener=open_private) as patched:
                patched.write(page := _rebuilt_first_page(damaged, empty))
                damaged.seek(len(page))
                shutil.copyfileobj(damaged, patched)
            with suppress(FileNotFoundError):  # it holds the last commits
                shutil.copy(f"{path}-wal", f"{copy}-wal")
            source = undo.enter_context(closing(open_reader(str(copy), leave_no_trace=True)))
            source.execute("PRAGMA writable_schema = ON")  # which makes it pass over a stale copy of a schema page
        yield source


def _salvage(source: sqlite3.Connection, target: sqlite3.Connection, job: int) -> bool:
    """Copy one job into the new database, whole or not at all, and return whether that worked."""
    target.execute("SAVEPOINT job")
    try:
        return copy_job(source, target, job, for_export=False) and bool(records.get(target, job))
    except (sqlite3.DatabaseError, ValueError, LookupError, TypeError):
        target.execute("ROLLBACK TO job")
        return False
    finally:
        target.execute("RELEASE job")


def _rebuilt_first_page(damaged: BinaryIO, empty_database: str) -> bytes:
    """Rebuild the first page of a SQLite file, without which nothing else in it can be read.

    That page holds the file's header, and points to the pages that list the tables. A migration moves those, so they
    are searched for. The layout is that of SQLite's "Database File Format", under "B-tree Pages".
    """
    with open(empty_database, "rb") as empty:
        header = bytearray(empty.read(_HEADER_BYTES))
    header[28:32] = bytes(4)  # with no count of pages, SQLite goes by the file's size
    *others, last = _schema_pages(damaged) or [0]
    cells = b"".join(struct.pack(">IB", page, 0) for page in others)  # a scan does not look at their keys
    start = _PAGE_BYTES - len(cells)
    header += struct.pack(
        f">BHHHBI{len(others)}H", _INTERIOR, 0, len(others), start, 0, last, *range(start, _PAGE_BYTES, 5)
    )
    return bytes(header).ljust(start, b"\0") + cells


def _schema_pages(file: BinaryIO) -> list[int]:
    """Find the pages that list the tables, in the order of their rows."""
    found = []
    for number, page in enumerate(iter(partial(file.read, _PAGE_BYTES), b""), start=1):
        if page[0] == _LEAF and (row := _SCHEMA_ROW.match(page, int.from_bytes(page[8:10]))):
            found.append((int.from_bytes(row[1]), number))
    return [number for _, number in sorted(found)]
