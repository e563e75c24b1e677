"""One attempt under way: its processes, and the capture of their output."""

import os
from collections.abc import Callable
from contextlib import suppress

from prockeep.daemon.jobs.capture import Capture
from prockeep.daemon.jobs.processes import AttemptProcesses
from prockeep.daemon.jobs.typed_inputs import TypedInputs
from prockeep.daemon.runtime.threads import off_loop
from prockeep.model.cursors import Cursor
from prockeep.system.tree import Tree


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
