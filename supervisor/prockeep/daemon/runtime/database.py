"""The supervisor's connections to its database, and where each query runs."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from prockeep.daemon.runtime.pool import WorkerPool
from prockeep.daemon.runtime.tasks import CALL_THREADS, SEARCH_THREADS, off_loop
from prockeep.home import Home
from prockeep.model.errors import ProckeepError
from prockeep.store.db.connections import explain, open_reader, read_file
from prockeep.store.db.statements import Database
from prockeep.store.db.writer import Writer
from prockeep.store.output import screening

T = TypeVar("T")

WORTH_A_WORKER_BYTES = 4 << 20  # less is done before a worker could start
_TIME_LIMIT_S = 60.0
_BYTES_PER_EXTRA_S = 1_000_000


class Store:
    """One writer, one reader for the event loop, and one more for each query that runs beside another."""

    def __init__(self, home: Home, writable: Database, may_write: Callable[[], bool]) -> None:
        self.path = home.database
        self.writer = Writer(home, writable, may_write)
        self.db = open_reader(self.path)  # for lookups that take microseconds
        self._idle_readers: list[Database] = []  # the last one used has its statements prepared and its pages cached

    async def read(self, query: Callable[[Database], T], threads: Executor = CALL_THREADS) -> T:
        """Run a query off the event loop."""
        try:
            return await off_loop(partial(self._on_a_reader, query), threads)
        except Exception as error:
            raise explain(error, self.path) or error from None

    def close(self) -> None:
        self.db.close()
        self.writer.close()

    def _on_a_reader(self, query: Callable[[Database], T]) -> T:
        try:
            db = self._idle_readers.pop()
        except IndexError:
            db = open_reader(self.path)
        try:
            return query(db)
        finally:
            self._idle_readers.append(db)


@dataclass
class BulkReader:
    """Runs a query on a thread, or in a worker if it has much output to go through."""

    store: Store
    pool: WorkerPool

    async def read(self, query: Callable[[Database], T], size: int) -> T:
        """Run a query over `size` bytes. It is a module's function, or a `partial` of one."""
        if size < WORTH_A_WORKER_BYTES:
            return await self.store.read(query, SEARCH_THREADS)
        limit = _TIME_LIMIT_S + size // _BYTES_PER_EXTRA_S
        query = partial(screening.run_screened, screening.current.get(), query)
        try:
            return await self.pool.run(partial(read_file, self.store.path, query), limit)
        except TimeoutError:
            message = f"going through the output took over the limit of {limit:.0f} s"
            raise ProckeepError("too_large", message, "name fewer jobs, or a shorter time") from None
