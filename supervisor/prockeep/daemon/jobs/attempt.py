"""One attempt under way: its processes, and the capture of their output."""

import math
import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from prockeep.daemon.jobs.capture import Capture
from prockeep.daemon.keepers.handle import KeeperHandle
from prockeep.daemon.keepers.orders import marker_of, outcome_of
from prockeep.daemon.runtime.lifetime import BOOT_ID
from prockeep.daemon.runtime.tasks import Tasks, off_loop
from prockeep.model.cursors import Cursor
from prockeep.model.outcomes import Outcome
from prockeep.model.record import Record
from prockeep.system import backend
from prockeep.system.tree import Tree
from prockeep.system.tree_stop import TreeStop
from prockeep.terminal.typed_inputs import TypedInputs

_ORPHAN_CENSUS_S = 2.0
_UNREACHABLE_LOOK_S = 0.25
_LOOK_WHILE_STOPPING_S = 0.05


class AttemptProcesses:
    """Follows and stops the processes of one attempt.

    While the keeper is dead or out of reach, this stands in for it: it counts the processes, and signals them.
    """

    def __init__(self, record: Record, number: int, keeper: KeeperHandle, tasks: Tasks) -> None:
        self.keeper = keeper
        self._marker = marker_of(record, number)
        self._on_terminal = record.spec.pty
        self._parents_first = record.spec.stops_parents_first
        self._stops: dict[int, TreeStop] = {}  # those that go past the keeper, by signal
        self._has_this_boot = record.boot_id == BOOT_ID or not keeper.is_gone
        self._has_met_keeper = not keeper.is_gone
        self._tree: Tree | None = None
        self._orphaned_tree: Tree | None = None
        self._orphans: int | None = None  # counted once the keeper has died
        self._kill_at = math.inf
        self._has_stopped_them = False  # past the keeper, which therefore does not know why they ended
        self._watching = tasks.spawn(self._watch())

    @property
    def tree(self) -> Tree:
        """The attempt's tree. Where the keeper has died, its processes are known by their marker and their session."""
        report = self.keeper.report
        if self.keeper.is_gone:
            main = report.get("main") if self._has_this_boot else None
            self._orphaned_tree = self._orphaned_tree or Tree(None, self._marker, main, is_recent=self._has_met_keeper)
            return self._orphaned_tree
        self._tree = self._tree or Tree(report.get("keeper"), self._marker, report.get("main"))
        return self._tree

    @property
    def has_ended(self) -> bool:
        """Whether the main process has ended, and the others have been counted."""
        return self._orphans is not None if self.keeper.has_died else self.keeper.has_ended

    @property
    def leftovers(self) -> int:
        return self.keeper.report.get("leftovers", 0) if self._orphans is None else self._orphans

    @property
    def are_gone(self) -> bool:
        return self.has_ended and not self.leftovers

    def outcome(self, record: Record, rebooted: bool = False) -> Outcome:
        return outcome_of(self.keeper.report, record, rebooted, self._has_stopped_them)

    async def stop(self, number: int, grace: float) -> None:
        """Send a signal, and KILL after the grace. With 0, only KILL is sent."""
        self._kill_at = min(self._kill_at, time.monotonic() + grace)
        self._wake_keeper()
        if self.keeper.is_connected:
            self.keeper.tell("stop", signal=number, grace=grace)
        elif self._has_this_boot and not self.are_gone and number not in self._stops:
            self._has_stopped_them |= not self.keeper.has_ended
            stop = TreeStop(self.tree, number, grace, self._on_terminal)
            await off_loop(partial(stop.begin, self._parents_first))
            self._stops[number] = stop
            self.keeper.lost.ring()

    def close(self) -> None:
        self._watching.cancel()

    def _wake_keeper(self) -> None:
        """Continue a keeper that was suspended, since it would neither signal nor reap.

        Its lock or its connection vouches for its PID.
        """
        pid = None if self.keeper.is_gone else self.keeper.report.get("keeper")
        if pid and (found := backend.process(pid)) and found.is_ours and found.state == "T":
            with suppress(OSError):
                os.kill(pid, signal.SIGCONT)

    async def _watch(self) -> None:
        keeper = self.keeper
        while not self.are_gone:
            if keeper.is_connected:
                await keeper.lost.wait()
                continue
            if not keeper.is_gone:
                await keeper.find_again()
            if not keeper.is_connected:
                await self._stand_in()
            elif self._kill_at < math.inf:  # it may have missed the stop, so it gets the rest of that
                keeper.tell("stop", signal=0, grace=max(0, self._kill_at - time.monotonic()))

    async def _stand_in(self) -> None:
        """Do one round of the keeper's work: pass the stop on, send KILL if due, and count what is left."""
        keeper, is_due = self.keeper, time.monotonic() >= self._kill_at
        for stop in list(self._stops.values()):
            await off_loop(stop.advance)
        if not keeper.report.get("done") and (is_due or keeper.has_died):
            look = partial(self.tree.signal, signal.SIGKILL) if is_due else self.tree.fresh_members
            self._has_stopped_them |= is_due and not keeper.has_ended
            found = await off_loop(look) if self._has_this_boot else []
            self._orphans = len(found) if keeper.has_died else None
        keeper.bell.ring()
        if not self.are_gone:
            pause = _ORPHAN_CENSUS_S if keeper.has_died else _UNREACHABLE_LOOK_S
            await keeper.lost.wait(_LOOK_WHILE_STOPPING_S if self._kill_at < math.inf else pause)


class LiveAttempt:
    """What the supervisor knows of a running attempt, beside the job's record."""

    def __init__(self, processes: AttemptProcesses, output: Capture) -> None:
        self.processes = processes
        self.keeper = processes.keeper
        self.output = output
        self.why_not_ready: str | None = None
        self.has_lapsed = False  # it was ready once, and then failed its check
        self.last_reply: tuple[Cursor, int] | None = None  # its cursor, and the whole lines before that
        self.inputs = TypedInputs()
        self.last_asking: tuple[str, int] | None = None  # how it was last seen to wait, and its output's size then
        self.is_end_announced = False
        self.is_end_reported = False  # its caller has the outcome, while the rest of its output is being stored

    @property
    def has_prompted(self) -> bool:
        """Whether it has been seen to wait for input."""
        return self.last_asking is not None

    @property
    def tree(self) -> Tree:
        return self.processes.tree

    @property
    def keeper_pid(self) -> int:
        return int(self.keeper.report.get("keeper") or 0)

    @property
    def has_ended(self) -> bool:
        return self.processes.has_ended

    async def listening_ports(self) -> list[int]:
        return await off_loop(self.tree.listening_ports)

    async def follow(self, until: Callable[[], object]) -> None:
        """Store output as it falls due, until a condition holds."""
        while not until():
            if (pause := self.output.plan()) > 0:
                await self.keeper.bell.wait(pause)
            else:
                await self.output.store_due()


def has_lost_folder(attempt: LiveAttempt | None, cwd: str) -> bool:
    """Tell whether another directory has taken the place of an attempt's, as when a worktree is added again.

    The old one's inode cannot be given out while a process is in it.
    """
    if attempt and "folder" in attempt.keeper.report:
        with suppress(OSError):
            return os.stat(cwd).st_ino != attempt.keeper.report["folder"]
    return False
