"""`daemon start --resume`: bring back the services that were up before a reboot."""

import asyncio
import os
from dataclasses import dataclass, replace
from functools import partial

from prockeep.daemon.call import Call
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.runtime.lifetime import BOOT_ID
from prockeep.daemon.runtime.tasks import Tasks
from prockeep.daemon.services.plans import services_file_in
from prockeep.daemon.services.schedules import Schedules
from prockeep.daemon.services.up import UpOperation
from prockeep.model import requests
from prockeep.model.record import Spec
from prockeep.model.replies import Jobs
from prockeep.store.jobs import records


@dataclass
class ResumeOperation:
    jobs: JobTable
    store: Store
    up: UpOperation
    schedules: Schedules
    tasks: Tasks

    async def __call__(self, call: Call, request: requests.Resume) -> Jobs:
        """Try every workspace, and only then report the first failure."""
        await asyncio.gather(
            *(asyncio.shield(each.task) for each in self.jobs.runners.values() if each.record.boot_id != BOOT_ID)
        )
        specs: dict[str, list[Spec]] = {}
        were_up = [record.spec for record in await self.store.read(records.to_resume)]
        for spec in (*were_up, *(service.spec for service in self.schedules.resting())):
            specs.setdefault(spec.workspace, []).append(spec)
        tasks = [self.tasks.spawn(self._bring_back(call, workspace, each)) for workspace, each in specs.items()]
        if tasks:
            await asyncio.wait(tasks)
        return Jobs([self.jobs.show(job) for task in tasks for job in task.result()])

    async def _bring_back(self, call: Call, workspace: str, specs: list[Spec]) -> list[int]:
        names = [spec.name or "" for spec in specs]
        file = services_file_in(call, workspace, []) if os.path.isdir(workspace) else None
        known = file.tables.keys() - file.release_steps if file else set()
        gone = [name for name in names if name not in known]
        await self.store.writer.commit(partial(records.forget_resume, workspace=workspace, names=gone))
        for name in gone:
            self.schedules.remove(workspace, name)
        if not (still_defined := [name for name in names if name in known]):
            return []
        call = replace(call, caller=replace(call.caller, workspace=workspace))
        return await self.up.begin(call, still_defined, await self.up.plan(call, still_defined), set())
