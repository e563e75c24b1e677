"""The supervisor's connections to its database."""

import threading
from collections.abc import Callable
from concurrent.futures import Executor
from typing import TypeVar

from prockeep.daemon.runtime.threads import CALL_THREADS, off_loop
from prockeep.home import Home
from prockeep.store.db.connections import explain, open_reader
from prockeep.store.db.statements import Database
from prockeep.store.db.writer import Writer

T = TypeVar("T")


class Store:
    """One writer, one reader for the event loop, and one more for each thread that reads."""

    def __init__(self, home: Home, writable: Database, may_write: Callable[[], bool]) -> None:
        self.path = home.database
        self.writer = Writer(home, writable, may_write)
        self.db = open_reader(self.path)  # for lookups that take microseconds
        self._readers = threading.local()

    async def read(self, query: Callable[[Database], T], threads: Executor = CALL_THREADS) -> T:
        """Run a query off the event loop."""
        try:
            return await off_loop(lambda: query(self._reader()), threads)
        except Exception as error:
            raise explain(error, self.path) or error from None

    def close(self) -> None:
        self.db.close()
        self.writer.close()

    def _reader(self) -> Database:
        if not hasattr(self._readers, "db"):
            self._readers.db = open_reader(self.path)
        db: Database = self._readers.db
        return db
