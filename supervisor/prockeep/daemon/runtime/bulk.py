"""Queries that go through output line by line, and so hold the GIL for as long as the output is large."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from prockeep.daemon.runtime.database import Store
from prockeep.daemon.runtime.pool import WorkerPool
from prockeep.daemon.runtime.threads import SEARCH_THREADS
from prockeep.model.errors import ProckeepError
from prockeep.store.db.connections import read_file
from prockeep.store.db.statements import Database
from prockeep.store.output import screening

T = TypeVar("T")

WORTH_A_WORKER_BYTES = 4 << 20  # less is done before a worker could start
_TIME_LIMIT_S = 60.0
_BYTES_PER_EXTRA_S = 1_000_000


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
