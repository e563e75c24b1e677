"""The one connection that writes. All that may wait for the disk or for a lock runs on a thread of its own."""

import asyncio
import os
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

from prockeep.home import Home, open_private
from prockeep.store.db.connections import explain, free_bytes, room_on_disk, storage_full, transaction
from prockeep.store.db.statements import Database

T = TypeVar("T")
_RESERVE_BYTES = 1 << 20  # given back on a full disk, so that outcomes can still be recorded
_HEADROOM_BYTES = 1 << 20
_SMALL_COMMITS_PER_CHECKPOINT = 80  # about SQLite's own 1,000 pages
_PATIENT = "PRAGMA busy_timeout = 5000; PRAGMA wal_autocheckpoint = 1000"
_NO_CHECKPOINT = "PRAGMA busy_timeout = 5000; PRAGMA wal_autocheckpoint = 0"
_NEVER_WAITING = "PRAGMA busy_timeout = 0; PRAGMA wal_autocheckpoint = 0"


class Writer:
    """Commits changes one at a time, and keeps a reserve on disk for when that is full."""

    def __init__(self, home: Home, db: Database, may_write: Callable[[], bool]) -> None:
        self._may_write = may_write
        self._home = home
        self._db = db
        self._thread = ThreadPoolExecutor(1, "writer")
        self._queued = 0
        self._small_commits = 0
        self._is_warm = False  # the thread is idle, and a small commit was the last thing written
        self._settings = _PATIENT
        self._has_reserve = False
        self._make_reserve()

    async def commit(self, change: Callable[[Database], T], needs_bytes: int | None = None) -> T:
        """Run `change` in a transaction, which a cancelled caller does not undo.

        With `needs_bytes` it is refused while the disk is nearly full; without, it may use the reserve.
        """
        return await self.outside_transaction(lambda db: self._commit(change, needs_bytes))

    async def commit_small(self, change: Callable[[Database], T], needs_bytes: int | None = None) -> T:
        """Commit a few rows. Where nothing can make that wait, do it here: the thread would take twice as long.

        SQLite waits for the disk in a checkpoint and in the commit after it, so those two always go to the thread.
        """
        self._small_commits += 1
        if self._small_commits % _SMALL_COMMITS_PER_CHECKPOINT == 0:
            self._submit(self._checkpoint)
        if self._is_warm:
            with suppress(sqlite3.Error, OSError):  # the thread waits for a lock, and explains any other failure
                return self._commit_small(change, needs_bytes, _NEVER_WAITING)
        result = await self.outside_transaction(lambda db: self._commit_small(change, needs_bytes, _NO_CHECKPOINT))
        self._is_warm = not self._queued and self._settings == _NO_CHECKPOINT
        return result

    async def outside_transaction(self, work: Callable[[Database], T]) -> T:
        """Run work on the writer's thread with no transaction open, as a checkpoint needs."""
        try:
            return await asyncio.shield(self._submit(work))
        except Exception as error:
            raise explain(error, self._home.database) or error from None

    def _submit(self, work: Callable[[Database], T]) -> "asyncio.Future[T]":
        def patiently() -> T:
            self._use(_PATIENT)
            return work(self._db)

        def count_done(_: object) -> None:
            self._queued -= 1

        self._queued, self._is_warm = self._queued + 1, False
        future = asyncio.get_running_loop().run_in_executor(self._thread, patiently)
        future.add_done_callback(count_done)
        return future

    def _commit_small(self, change: Callable[[Database], T], needs_bytes: int | None, settings: str) -> T:
        self._use(settings)
        return self._commit(change, needs_bytes)

    def _use(self, settings: str) -> None:
        if settings != self._settings:
            self._db.executescript(settings)
            self._settings = settings

    def _checkpoint(self, db: Database) -> None:
        with suppress(sqlite3.Error):
            if self._may_write():
                db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()

    def close(self) -> None:
        """Fold the WAL into the file first: if it has been deleted, only this connection still has its commits."""
        self._thread.shutdown()
        with suppress(sqlite3.Error):
            self._db.executescript("PRAGMA busy_timeout = 2000; PRAGMA wal_checkpoint(FULL);")
        self._db.close()

    def _commit(self, change: Callable[[Database], T], needs_bytes: int | None) -> T:
        if not self._may_write():  # another supervisor may have the home by now
            raise FileNotFoundError("the database or the supervisor's lock was deleted")
        if needs_bytes is not None:
            self._check_room(needs_bytes)
        try:
            with transaction(self._db, "IMMEDIATE"):
                return change(self._db)
        except Exception as error:
            problem = explain(error, self._home.database)
            if needs_bytes is not None or not (problem and problem.code == "storage_full" and self._has_reserve):
                raise
        self._has_reserve = False
        release_reserve(self._home)
        with transaction(self._db, "IMMEDIATE"):
            return change(self._db)

    def _check_room(self, size: int) -> None:
        """Refuse a change that would not fit. It needs room in the WAL and then in the file, or the WAL only grows."""
        if not self._has_reserve:
            self._make_reserve()
        room = room_on_disk(self._home.database) - _HEADROOM_BYTES
        if room < 2 * size + (16 << 20):
            self._db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
            room = room_on_disk(self._home.database) - _HEADROOM_BYTES
            if room < size + max(0, size - free_bytes(self._db)):
                raise storage_full(self._home.database)

    def _make_reserve(self) -> None:
        with suppress(OSError), open(self._home.reserve, "ab", opener=open_private) as reserve:
            if reserve.tell() < _RESERVE_BYTES and room_on_disk(self._home.reserve) > 3 * _RESERVE_BYTES:
                reserve.write(os.urandom(_RESERVE_BYTES))  # zeros take no room on a disk that compresses
            self._has_reserve = reserve.tell() >= _RESERVE_BYTES


def release_reserve(home: Home) -> None:
    with suppress(OSError):
        os.truncate(home.reserve, 0)
