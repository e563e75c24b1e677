"""Opening the database. One connection writes and checkpoints; before SQLite 3.51.3 a second could corrupt it."""

import errno
import os
import resource
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import TypeVar
from urllib.parse import quote

from prockeep.home import open_private
from prockeep.model.errors import ProckeepError
from prockeep.store.db.compression import ZstdError
from prockeep.store.db.statements import Database

T = TypeVar("T")

_WAL_KEPT_BYTES = 4 << 20
_UNKNOWN_ROOM = 1 << 62  # a disk that does not tell its size counts as having room
_LONGEST_PATH = 504  # SQLite takes 512 bytes, with the "-journal" that it may add
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def _connect(path: str, parameters: str) -> Database:
    address = f"file:{quote(os.fsencode(os.path.abspath(path)))}?{parameters}"
    db = sqlite3.connect(address, uri=True, isolation_level=None, check_same_thread=False, cached_statements=256)
    db.row_factory = sqlite3.Row
    return db


def open_writer(path: str, wal: bool = True) -> Database:
    if not os.path.exists(path):  # closing a descriptor of the file would drop SQLite's locks on it
        os.close(open_private(path, os.O_WRONLY | os.O_CREAT))
    db = _connect(path, "mode=rw")
    try:
        if not pragma(db, "page_count"):
            db.execute("PRAGMA auto_vacuum = INCREMENTAL")  # ignored once the journal mode is set
        db.executescript(
            f"PRAGMA journal_mode = {'WAL' if wal else 'DELETE'}; PRAGMA synchronous = NORMAL;"
            f"PRAGMA foreign_keys = ON; PRAGMA secure_delete = FAST; PRAGMA journal_size_limit = {_WAL_KEPT_BYTES};"
            "PRAGMA temp_store = MEMORY;"  # or deleting a job needs a temporary file, which a sandbox may not allow
        )
    except BaseException:
        db.close()
        raise
    return db


def open_scratch() -> Database:
    """Open a database with no name, of which nothing is left once it is closed or its process is killed."""
    db = sqlite3.connect("", isolation_level=None)
    db.row_factory = sqlite3.Row
    return db


def open_reader(path: str, leave_no_trace: bool = False, ignore_wal: bool = False) -> Database:
    """Open a read-only connection. `leave_no_trace` makes no file beside a database that no writer has open."""
    is_still = ignore_wal or (leave_no_trace and not os.path.exists(f"{path}-wal"))
    db = _connect(path, "mode=ro&immutable=1" if is_still else "mode=ro")
    try:
        db.execute("PRAGMA cache_size = -512")
        db.execute("PRAGMA schema_version").fetchall()
    except BaseException:
        db.close()
        raise
    return db


@contextmanager
def transaction(db: Database, mode: str = "DEFERRED") -> Iterator[None]:
    db.execute(f"BEGIN {mode}")
    try:
        yield
        db.commit()
    except BaseException:
        db.rollback()
        raise


def used_bytes(db: Database) -> int:
    return (pragma(db, "page_count") - pragma(db, "freelist_count")) * pragma(db, "page_size")


def free_bytes(db: Database) -> int:
    return pragma(db, "freelist_count") * pragma(db, "page_size")


def pragma(db: Database, name: str) -> int:
    return int(db.execute(f"PRAGMA {name}").fetchall()[0][0])


def storage_full(path: str) -> ProckeepError:
    message = f"there is no room left to write {path}"
    return ProckeepError("storage_full", message, "free some disk space; jobs that are running go on")


def is_damage(error: BaseException) -> bool:
    return (getattr(error, "sqlite_errorcode", 0) & 0xFF) in _DAMAGE or isinstance(error, ZstdError)


def explain(error: BaseException, path: str) -> ProckeepError | None:
    """Turn a failure of the disk or the database into an error for the user. None for any other error."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if is_damage(error):
        hint = "run `prockeep repair`: it keeps the damaged file, saves what it can, and holds on to live jobs"
        return ProckeepError("corrupt_database", f"{path} is damaged: {error}", hint)
    if code == sqlite3.SQLITE_CANTOPEN and (length := len(os.fsencode(os.path.realpath(path)))) > _LONGEST_PATH:
        message = f"the database's path is too long: it has {length} bytes, and SQLite takes {_LONGEST_PATH}"
        return ProckeepError("storage_error", message, "choose a shorter one; for the home, set PROCKEEP_HOME")
    has_failed_to_write = code == sqlite3.SQLITE_IOERR or getattr(error, "errno", 0) == errno.EFBIG
    if has_failed_to_write and 0 <= (limit := resource.getrlimit(resource.RLIMIT_FSIZE)[0]) < room_on_disk(path):
        message = f"{path} cannot grow, since the supervisor runs under a `ulimit -f` of {limit:,} bytes"
        return ProckeepError("storage_full", message, "start a job from a shell without that limit, which lifts it")
    if code == sqlite3.SQLITE_FULL or getattr(error, "errno", 0) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return storage_full(path)
    if isinstance(error, sqlite3.OperationalError | OSError):
        if code in (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN) and room_on_disk(path) < 1 << 20:
            return storage_full(path)
        return ProckeepError("storage_error", f"cannot use {path}: {error}", "run `prockeep doctor`")
    return None


def room_on_disk(path: str) -> int:
    """Return the free bytes on the disk of a file's folder."""
    try:
        disk = os.statvfs(os.path.dirname(path))
    except OSError:
        return _UNKNOWN_ROOM
    return disk.f_bavail * disk.f_frsize if disk.f_blocks else _UNKNOWN_ROOM


def read_file(path: str, query: Callable[[Database], T]) -> T:
    """Run a query on a connection of its own, as a worker process does."""
    try:
        with closing(open_reader(path)) as db:
            return query(db)
    except Exception as error:
        raise explain(error, path) or error from None
