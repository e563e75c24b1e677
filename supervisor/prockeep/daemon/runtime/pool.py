"""The worker pool, for work that would hold the GIL or might never end.

`multiprocessing.Pool` and `ProcessPoolExecutor` cannot cancel a running task, and a killed worker hangs the first
and fails every task of the second. So here each worker is a `Process` with a pipe of its own.
"""

import asyncio
import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from multiprocessing import resource_tracker
from typing import Any, TypeVar

from prockeep.daemon.runtime import worker
from prockeep.model.errors import ProckeepError

T = TypeVar("T")

WORKER_OVERTIME_S = 4.0  # how long after its deadline a call still waits for a worker, which may have to start first

BACKGROUND_LIMIT_S = 600.0  # for a tenth of a second's work, at the lowest priority on a busy machine
_SIZE = min(max(os.cpu_count() or 1, 4), 8)  # at least 4, so that a runaway task or two do not hold up the rest
_IDLE_S = 3.0
# A fork would copy our threads' locks, SQLite's state and the home's lock.
_SPAWN = multiprocessing.get_context("spawn")


class WorkerDied(ProckeepError):
    def __init__(self) -> None:
        super().__init__("worker_died", "a worker process was killed, perhaps for lack of memory", "repeat the call")


class _Worker:
    def __init__(self, in_background: bool) -> None:
        self.in_background = in_background
        self._connection, theirs = _SPAWN.Pipe()
        self._thread = ThreadPoolExecutor(1, "worker")  # the pipe blocks
        self.process = _SPAWN.Process(target=worker.serve, args=(theirs, in_background), daemon=True)
        with theirs:
            self.process.start()

    async def run(self, task: Callable[[], object]) -> tuple[Any, Exception | None]:
        return await asyncio.get_running_loop().run_in_executor(self._thread, self._exchange, task)

    def kill(self) -> None:
        self.process.kill()
        self._thread.submit(self._connection.close)
        self._thread.shutdown(wait=False)

    def _exchange(self, task: Callable[[], object]) -> tuple[Any, Exception | None]:
        try:
            self._connection.send(task)
            result, error = self._connection.recv()
        except (EOFError, OSError):
            raise WorkerDied from None
        return result, error


_workers_of_all_pools: set[_Worker] = set()


class WorkerPool:
    """Runs tasks in worker processes, which start when they are needed and end after `idle_s` without a task."""

    def __init__(self, before_start: Callable[[], object], size: int = _SIZE, idle_s: float = _IDLE_S) -> None:
        """Make an empty pool. `before_start` is called whenever a worker is about to be loaded from disk."""
        self._before_start = before_start
        self._idle_s = idle_s
        self._slots = asyncio.Semaphore(size)
        self._workers: set[_Worker] = set()
        self._idle: dict[_Worker, asyncio.TimerHandle] = {}

    async def run(self, task: Callable[[], T], time_limit: float, in_background: bool = False) -> T:
        """Return a task's result, or raise its exception. The task is a module's function, or a `partial` of one.

        `time_limit` counts from when a worker takes the task, and then raises TimeoutError. That, like cancelling
        the call, kills the worker. A task `in_background` runs at the lowest priority.
        """
        async with self._slots:
            chosen = self._take(in_background)
            try:
                async with asyncio.timeout(time_limit):
                    result: T
                    result, error = await chosen.run(task)
            except BaseException:
                self._retire(chosen)
                raise
            self._idle[chosen] = asyncio.get_running_loop().call_later(self._idle_s, self._retire, chosen)
        if error:
            raise error
        return result

    def close(self) -> None:
        for each in self._workers:
            each.process.kill()

    def _take(self, in_background: bool) -> _Worker:
        """Find an idle worker of the right priority, since none can raise its own again; or else start one."""
        for each in reversed(self._idle):  # the latest, so that the others idle out
            if each.in_background == in_background and each.process.is_alive():
                self._idle.pop(each).cancel()
                return each
        self._before_start()
        self._workers.add(started := _Worker(in_background))
        _workers_of_all_pools.add(started)
        return started

    def _retire(self, retired: _Worker) -> None:
        self._idle.pop(retired, None)
        retired.kill()
        asyncio.get_running_loop().add_reader(retired.process.sentinel, self._reap, retired)

    def _reap(self, dead: _Worker) -> None:
        asyncio.get_running_loop().remove_reader(dead.process.sentinel)
        self._workers.remove(dead)
        _workers_of_all_pools.remove(dead)
        dead.process.join()
        dead.process.close()
        if not _workers_of_all_pools:
            # "spawn" starts a helper process that would stay for good, and no public call ends it.
            # tests/daemon/runtime/test_pool.py fails if this private one changes.
            resource_tracker._resource_tracker._stop()  # type: ignore[attr-defined]
