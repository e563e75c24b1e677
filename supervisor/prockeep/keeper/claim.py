"""A keeper's exclusive hold on its attempt's folder, where it keeps its report."""

import fcntl
import json
import os
from contextlib import suppress

from prockeep.home import open_private
from prockeep.keeper.protocol import REPORT_NAME, REPORT_SIZE, VERSION, Report


class Claim:
    """The lock says that a keeper lives; the report file, made exclusively, that one ever did.

    So recovery can tell: locked, adopt; no report, spawn; a report with an ending, ingest; otherwise lost.
    """

    def __init__(self, folder: str) -> None:
        self.report = Report(version=VERSION, keeper=os.getpid())
        self._path = folder
        self._folder = os.open(folder, os.O_RDONLY)
        fcntl.flock(self._folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        os.fchdir(self._folder)
        self._file = open_private(REPORT_NAME, os.O_WRONLY | os.O_CREAT | os.O_EXCL)
        try:
            self._write()
        except OSError:
            os.unlink(REPORT_NAME)
            raise

    def save(self) -> None:
        with suppress(OSError):  # the supervisor still hears of it over the link
            self._write()

    def is_in_place(self) -> bool:
        """False once the home has been deleted."""
        try:
            return os.path.samestat(os.stat(self._path), os.fstat(self._folder))
        except OSError:
            return False

    def release(self) -> None:
        os.chdir("/")
        os.close(self._folder)

    def _write(self) -> None:
        os.pwrite(self._file, json.dumps(self.report).encode().ljust(REPORT_SIZE), 0)
