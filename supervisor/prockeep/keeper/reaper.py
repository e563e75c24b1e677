"""The life of one process tree: its limits, its stop, and how its main process ended."""

import os
import signal
import time
from contextlib import suppress

from prockeep.keeper.protocol import Cause, Ending, Order
from prockeep.system import backend
from prockeep.system.tree import Tree
from prockeep.system.tree_stop import TreeStop

_LIMIT_GRACE_S = 2.0  # between the signal and KILL after the time limit, unless the job has its own
_MEMORY_INTERVAL_S = 0.2
_STOP_INTERVAL_S = 0.02
_SLOWEST_STOP_INTERVAL_S = 0.2  # only a look shows that a process deep in the tree has lost its parent
_SURVIVOR_PATIENCE_S = 2.0  # what outlives KILL for this long is stuck in the kernel, or another user's
_MAX_CENSUS_INTERVAL_S = 10.0


class Reaper:
    """Reaps a keeper's children, enforces the limits, and counts the processes that are left."""

    def __init__(self, order: Order, pid: int, began: float) -> None:
        """`began` is from before the spawn: on a busy machine, the child may run long before we do again."""
        self.main = (pid, backend.start_time(pid))
        self.tree = Tree(os.getpid(), order["marker"], self.main)
        self.leftovers = 0
        self._began = began
        self._on_terminal = order["size"] is not None
        self._parents_first = order.get("parents_first", False)
        self._limit_signal, self._limit_grace = order.get("stop_signal", signal.SIGTERM), order.get("stop_grace")
        self._stops: dict[int, TreeStop] = {}  # by signal: a stop that comes again only shortens the grace
        self._max_memory = order["max_memory"]
        self._peak_rss = 0
        self._cause: Cause | None = None
        self._ending: Ending | None = None
        self._timeout_at = time.monotonic() + order["timeout"] if order["timeout"] else None
        self._sample_at = self._began if self._max_memory else None
        self._kill_at: float | None = None
        self._census_at: float | None = None
        self._census_interval = _STOP_INTERVAL_S

    @property
    def ending(self) -> Ending | None:
        """How the main process ended. For a tree that is being stopped, it is None until all of that has gone."""
        if self.leftovers and self._cause and not self._has_survivors():
            return None
        return self._ending

    @property
    def done(self) -> bool:
        return self._ending is not None and not self.leftovers

    def deadlines(self) -> list[float | None]:
        return [self._timeout_at, self._sample_at, self._census_at]

    def stop(self, cause: Cause, number: int, grace: float) -> None:
        self.reap()  # a process that ended by itself just now keeps its own outcome
        if self._ending is None:
            self._cause = self._cause or cause
        if number not in self._stops:
            self._stops[number] = TreeStop(self.tree, number, grace, self._on_terminal)
            self._stops[number].begin(self._parents_first)
        now = time.monotonic()
        self._kill_at = now + grace if self._kill_at is None else min(self._kill_at, now + grace)
        self._census_interval = _STOP_INTERVAL_S
        self._census_at = min(self._kill_at, now + _STOP_INTERVAL_S)

    def signal_main(self, number: int) -> None:
        if self._ending is None:  # not reaped, so the PID is still ours
            with suppress(OSError):
                os.kill(self.main[0], number)

    def reap(self) -> None:
        try:
            while (reaped := os.wait4(-1, os.WNOHANG))[0]:
                pid, status, usage = reaped
                if pid == self.main[0] and self._ending is None:
                    self._record(status, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
        except ChildProcessError:
            if backend.ADOPTS_ORPHANS:
                self.leftovers = 0
                return
        for stop in self._stops.values():
            stop.advance()
        if self._ending is not None:
            self._count_leftovers()

    def tick(self, now: float) -> None:
        if self._timeout_at is not None and now >= self._timeout_at:
            self._timeout_at = None
            self.stop("timeout", self._limit_signal, _LIMIT_GRACE_S if self._limit_grace is None else self._limit_grace)
        if self._sample_at is not None and now >= self._sample_at:
            self._sample_memory(now)
        if self._census_at is not None and now >= self._census_at:
            if self._kill_at is not None and now >= self._kill_at:
                self.tree.signal(signal.SIGKILL)
            self._plan_census()
            self.reap()

    def _sample_memory(self, now: float) -> None:
        self._peak_rss = max(self._peak_rss, sum(member.rss_bytes for member in self.tree.members()))
        self._sample_at = now + _MEMORY_INTERVAL_S
        if self._max_memory and self._peak_rss > self._max_memory:
            self._sample_at = None
            self.stop("memory", signal.SIGKILL, 0)

    def _count_leftovers(self) -> None:
        # A scan can miss a process that forks and exits meanwhile, so an empty one is made twice.
        self.leftovers = len(self.tree.fresh_members() or self.tree.fresh_members())
        if self._census_at is None:
            self._plan_census()

    def _plan_census(self) -> None:
        """Plan the next count. Only our children announce their end, so the others are polled, ever less often."""
        now = time.monotonic()
        self._census_interval = min(self._census_interval * 1.5, _MAX_CENSUS_INTERVAL_S)
        self._census_at = now + self._census_interval
        if self._kill_at is not None and not self._has_survivors():
            next_step_at = min(self._kill_at, now + _SLOWEST_STOP_INTERVAL_S)
            self._census_at = min(self._census_at, max(next_step_at, now + _STOP_INTERVAL_S))

    def _has_survivors(self) -> bool:
        return self._kill_at is not None and time.monotonic() > self._kill_at + _SURVIVOR_PATIENCE_S

    def _record(self, status: int, cpu_s: float, max_rss: int) -> None:
        self._ending = Ending(
            cause=self._cause,
            time=time.time(),
            duration_s=time.monotonic() - self._began,
            cpu_s=cpu_s,
            peak_rss_bytes=max(self._peak_rss, max_rss * backend.MAX_RSS_UNIT),
        )
        if os.WIFSIGNALED(status):
            self._ending["signal"] = os.WTERMSIG(status)
        else:
            self._ending["exit_code"] = os.WEXITSTATUS(status)
