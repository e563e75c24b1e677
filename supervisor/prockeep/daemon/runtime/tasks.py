"""The supervisor's asyncio tasks, of which none may fail unseen, and its threads for blocking work."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from concurrent.futures import Executor, ThreadPoolExecutor
from contextvars import copy_context
from typing import Any, Protocol, TypeVar

from prockeep.model.errors import ProckeepError
from prockeep.store.db.connections import is_damage

T = TypeVar("T")

_RESTART_AFTER_S = 30.0

log = logging.getLogger("prockeep")

# They are apart so that neither a flood nor a long search keeps a short call waiting.
CALL_THREADS = ThreadPoolExecutor(8, "call")
SEARCH_THREADS = ThreadPoolExecutor(4, "search")
INGEST_THREADS = ThreadPoolExecutor(2, "ingest")
REMOVAL_THREAD = ThreadPoolExecutor(1, "removal")  # the supervisor waits for this one before it exits


class BackgroundTask(Protocol):
    """Work that goes on for as long as the supervisor does."""

    @property
    def is_busy(self) -> bool:
        """Whether it has work in hand, which keeps the supervisor from idling out."""

    async def run(self) -> None:
        """Do the work. If this raises, the error is logged, and it is called again after a pause."""


class Tasks:
    """Starts tasks, holds on to them, and logs their failures."""

    def __init__(self, restart_after_s: float = _RESTART_AFTER_S) -> None:
        self._restart_after_s = restart_after_s
        self._running: set[asyncio.Task[Any]] = set()  # the event loop holds only weak references
        self._background: list[BackgroundTask] = []

    @property
    def is_busy(self) -> bool:
        return any(each.is_busy for each in self._background)

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Start a task whose failure will be logged."""
        task = self._keep(work)
        task.add_done_callback(_log_if_failed)
        return task

    async def shielded(self, work: Coroutine[Any, Any, T]) -> T:
        """Await `work`, and carry it through even if the caller is cancelled. A failure is then logged."""
        task = self._keep(work)
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            task.add_done_callback(_log_if_failed)
            raise

    def run_in_background(self, task: BackgroundTask) -> None:
        self._background.append(task)
        self.spawn(self._run_until_done(task))

    def _keep(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return task

    async def _run_until_done(self, task: BackgroundTask) -> None:
        while True:
            try:
                return await task.run()
            except Exception as error:
                log_failure(type(task).__name__, error)
                await asyncio.sleep(self._restart_after_s)


def _log_if_failed(task: "asyncio.Task[Any]") -> None:
    if not task.cancelled() and (error := task.exception()):
        log_failure(getattr(task.get_coro(), "__qualname__", "a task"), error)


def log_failure(what: str, error: BaseException) -> None:
    """Log a bug with its traceback. A refusal gets only its code, since its message may quote a job's output."""
    if isinstance(error, ProckeepError):
        log.warning("%s failed: %s", what, error.code)
    elif is_damage(error):
        log.warning("%s failed, since the database is damaged", what)
    else:
        log.error("%s failed", what, exc_info=error)


async def off_loop(work: Callable[[], T], threads: Executor = CALL_THREADS) -> T:
    return await asyncio.get_running_loop().run_in_executor(threads, copy_context().run, work)
