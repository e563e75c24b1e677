"""Each `up` that is under way. It is on disk too, so that the next supervisor can finish it."""

import asyncio
import os
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from prockeep.daemon.call import Call
from prockeep.daemon.extensions import PlannedJob
from prockeep.daemon.jobs.control import CALLED_OFF
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.runtime.lifetime import BOOT_ID
from prockeep.daemon.runtime.private_files import read_value, remove_file, write_value
from prockeep.daemon.runtime.tasks import Tasks
from prockeep.home import Home
from prockeep.model.caller import Caller
from prockeep.services.plans import ServicePlan
from prockeep.store.jobs import journal


@dataclass(frozen=True)
class PendingUp:
    """An `up` as it is stored, in JSON: add fields, never change one."""

    call: str
    caller: Caller
    names: list[str]
    boot_id: str


class PendingUps:
    """Runs each `up` as a task, with a file in `live/` for as long as that takes."""

    def __init__(self, home: Home, store: Store, tasks: Tasks) -> None:
        self._store = store
        self._folder = home.live
        self._tasks = tasks
        self._under_way: dict[asyncio.Task[list[int]], tuple[Call, list[ServicePlan]]] = {}

    def save(self, pending: PendingUp) -> str:
        """Write an `up` to a new file, and return its path."""
        path = f"{self._folder}/up-{os.urandom(8).hex()}.json"
        with suppress(OSError):  # on a full disk, `up` itself says so
            write_value(path, pending)
        return path

    def forget(self, path: str) -> None:
        remove_file(path)

    def run(
        self, path: str, call: Call, plans: list[ServicePlan], work: Coroutine[Any, Any, list[int]]
    ) -> asyncio.Task[list[int]]:
        """Carry out a saved `up`, whether or not its caller stays, and then forget it."""
        task = self._tasks.spawn(work)
        self._under_way[task] = call, plans
        task.add_done_callback(self._under_way.pop)
        task.add_done_callback(lambda _: self.forget(path))
        return task

    def workspaces(self) -> list[str]:
        return [call.workspace for call, _ in self._under_way.values()]

    def planned(self, workspace: str | None) -> list[PlannedJob]:
        """List the services that are yet to start. None stands for every workspace."""
        db, near = self._store.db, (each for each in self._under_way.values() if workspace in (None, each[0].workspace))
        return [
            PlannedJob(plan.spec.workspace, plan.name, plan.request_of(call))
            for call, plans in near
            for plan in plans
            if not plan.job_of(db, call) and journal.receipt(db, plan.request_of(call)) in (None, CALLED_OFF)
        ]

    def left_behind(self) -> dict[str, PendingUp]:
        """Read those of earlier supervisors, by path. A reboot drops them: only `--resume` starts services then."""
        found = {}
        for path in Path(self._folder).glob("up-*.json"):
            if (pending := read_value(str(path), PendingUp)) and self._can_go_on(pending):
                found[str(path)] = pending
            else:
                self.forget(str(path))
        return found

    def _can_go_on(self, pending: PendingUp) -> bool:
        """Release 1.1 called a start off by a hash, with no name. Such an `up` could start what was taken down."""
        called_off = (each.rpartition(".")[0] for each in journal.jobless_requests(self._store.db, CALLED_OFF))
        return pending.boot_id == BOOT_ID and pending.call not in called_off
