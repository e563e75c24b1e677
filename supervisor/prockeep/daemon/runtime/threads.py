"""The supervisor's threads, for blocking work that releases the GIL."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

T = TypeVar("T")

# They are apart so that neither a flood nor a long search keeps a short call waiting.
CALL_THREADS = ThreadPoolExecutor(8, "call")
SEARCH_THREADS = ThreadPoolExecutor(4, "search")
INGEST_THREADS = ThreadPoolExecutor(2, "ingest")
REMOVAL_THREAD = ThreadPoolExecutor(1, "removal")  # the supervisor waits for this one before it exits


async def off_loop(work: Callable[[], T], threads: Executor = CALL_THREADS) -> T:
    return await asyncio.get_running_loop().run_in_executor(threads, copy_context().run, work)
