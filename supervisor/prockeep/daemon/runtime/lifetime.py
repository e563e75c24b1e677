"""Whether this supervisor should go on running."""

import asyncio
import os
from enum import Enum

from prockeep.builds import is_uninstalled, own_build
from prockeep.home import Home
from prockeep.system import backend

BOOT_ID = backend.boot_id()


class ExitReason(Enum):
    """Why a supervisor leaves. The value is what its log and its clients are told."""

    STOPPED = "it was asked to stop"
    DYING = "it got a signal"  # keepers start another
    REPLACED = "another build takes over"
    OUTDONE = "a caller with fewer restrictions takes over"
    YIELDED = "a client needs the home to itself for a moment"
    IDLE = "it is idle"
    HOME_GONE = "its home was deleted"
    FILES_GONE = "its lock or a file of its database was deleted"  # the next one starts afresh

    @property
    def has_successor(self) -> bool:
        """Whether calls that are cut off go on with another supervisor, which keepers start if nobody else does."""
        return self not in (ExitReason.STOPPED, ExitReason.IDLE, ExitReason.HOME_GONE)


class Lifetime:
    """Holds the reason to leave once there is one, and knows the files that make this the home's supervisor."""

    def __init__(self, home: Home, lock: int) -> None:
        self.reason: asyncio.Future[ExitReason] = asyncio.get_running_loop().create_future()
        self._home = home
        self._files = {home.lock: os.fstat(lock), home.database: os.stat(home.database)}
        self._journals = {path: os.stat(path) for path in (f"{home.database}-wal", f"{home.database}-shm")}
        self._folder = os.fstat(os.open(home.path, os.O_RDONLY))  # held open, so that its inode is never another's

    def end(self, reason: ExitReason) -> None:
        """Ask the supervisor to shut down. The first reason counts."""
        if not self.reason.done():
            self.reason.set_result(reason)

    def end_if_upgraded(self) -> None:
        """Make way for another build that has been installed in our place. Calls that are cut off go on with it."""
        if own_build(afresh=True).is_stale and not is_uninstalled():
            self.end(ExitReason.REPLACED)

    def end_if_files_are_gone(self) -> None:
        if not is_in_place(self._home.path, self._folder):
            self.end(ExitReason.HOME_GONE)
        elif not (self.owns_home() and self.has_journals()):
            self.end(ExitReason.FILES_GONE)

    def owns_home(self) -> bool:
        """Tell whether the lock and the database are still those that we opened."""
        return all(is_in_place(path, known) for path, known in self._files.items())

    def has_journals(self) -> bool:
        return all(is_in_place(path, known) for path, known in self._journals.items())


def is_in_place(path: str, known: os.stat_result) -> bool:
    try:
        return os.path.samestat(os.stat(path), known)
    except OSError:
        return False
