"""A keeper's exclusive hold on its attempt's folder, where it keeps its report and its socket."""

import fcntl
import json
import os
import socket
from contextlib import suppress

from prockeep.home import Home, open_private
from prockeep.keeper.protocol import REPORT_NAME, REPORT_SIZE, SOCKET_NAME, VERSION, Report
from prockeep.system import backend

_PID_NAMESPACE = backend.pid_namespace()


class Claim:
    """Locks an attempt's folder, and creates its report.

    The lock says that a keeper lives; the report file, made exclusively, that one ever did. So recovery can tell:
    locked, adopt; no report, spawn; a report with an ending, ingest; otherwise lost.
    """

    def __init__(self, home: Home, folder: str) -> None:
        self.report = Report(version=VERSION, keeper=os.getpid(), pid_namespace=_PID_NAMESPACE)
        self._home = home
        self._path = folder
        self._folder = _enter(folder)
        self._file = self._new_report()
        # While the home has this counter, our job's id is no other's. Held open, its inode number cannot come again.
        self._counter: int | None = None
        with suppress(OSError):
            self._counter = os.open(home.last_job, os.O_RDONLY)

    def listen(self) -> None:
        """Make the keeper's socket. `listen_at` would do, but it touches more pages, which each keeper copies."""
        listener = socket.SocketType(socket.AF_UNIX)
        listener.bind(SOCKET_NAME)
        os.chmod(SOCKET_NAME, 0o600)
        listener.listen()
        listener.setblocking(False)
        self.listener = listener

    def save(self) -> None:
        with suppress(OSError):  # the supervisor still hears of it over the link
            self._write(self._file)

    def is_in_place(self) -> bool:
        """Tell whether the folder that we hold still has its path. It has not once the home has been deleted."""
        return _is_at(self._path, self._folder)

    def mend(self) -> None:
        """Make again whatever has been deleted, unless the whole home has."""
        with suppress(OSError):
            if not self.is_in_place():
                if self._counter is None or not _is_at(self._home.last_job, self._counter):
                    return
                for path in (self._home.live, self._path):
                    with suppress(FileExistsError):
                        os.mkdir(path, 0o700)
                os.dup2(folder := _enter(self._path), self._folder, inheritable=False)
                os.close(folder)
            if not os.path.exists(REPORT_NAME):
                os.dup2(file := self._new_report(), self._file, inheritable=False)
                os.close(file)
            if not os.path.exists(SOCKET_NAME):
                self.listen()

    def release(self) -> None:
        os.chdir("/")
        os.close(self._folder)

    def withdraw(self) -> None:
        """Leave the attempt to another keeper, as if it had never been claimed."""
        for name in (SOCKET_NAME, REPORT_NAME):
            with suppress(OSError):
                os.unlink(name)
        self.release()

    def _new_report(self) -> int:
        file = open_private(REPORT_NAME, os.O_WRONLY | os.O_CREAT | os.O_EXCL)
        try:
            self._write(file)
        except OSError:
            os.close(file)
            os.unlink(REPORT_NAME)
            raise
        return file

    def _write(self, file: int) -> None:
        os.pwrite(file, json.dumps(self.report).encode().ljust(REPORT_SIZE), 0)


def _enter(path: str) -> int:
    folder = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(folder)
        raise
    os.fchdir(folder)
    return folder


def _is_at(path: str, descriptor: int) -> bool:
    try:
        return os.path.samestat(os.stat(path), os.fstat(descriptor))
    except OSError:
        return False
