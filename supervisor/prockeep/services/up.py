"""`up`: start a workspace's services, and wait until they are ready. `--resume` does that after a reboot."""

import asyncio
import os
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from prockeep.daemon.call import Answered, Call
from prockeep.daemon.jobs.control import stop_jobs
from prockeep.daemon.jobs.events import ServicesDismissed
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.operations.specs import with_pipes
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.runtime.deadline import Deadline
from prockeep.daemon.runtime.feed import EventFeed
from prockeep.daemon.runtime.lifetime import BOOT_ID
from prockeep.daemon.runtime.tasks import Tasks
from prockeep.model import requests
from prockeep.model.callbacks import ignore
from prockeep.model.cursors import Showing
from prockeep.model.errors import ProckeepError
from prockeep.model.jobs import number_of
from prockeep.model.record import Spec
from prockeep.model.results.listings import Jobs
from prockeep.services import warnings
from prockeep.services.definitions import find_services_file
from prockeep.services.pending_up import PendingUp, PendingUps
from prockeep.services.plans import Planner, ServicePlan, active_services, services_file_in
from prockeep.services.schedules.registry import Schedules
from prockeep.services.starter import ServiceStarter
from prockeep.store.jobs import journal, records
from prockeep.store.output.log import end_of_output

_PROGRESS_EVERY_S = 1.0


@dataclass
class UpOperation:
    jobs: JobTable
    store: Store
    planner: Planner
    starter: ServiceStarter
    pending: PendingUps
    schedules: Schedules
    feed: EventFeed

    async def __call__(self, call: Call, request: requests.Up) -> Answered:
        workspace, ready = call.workspace, set[str]()
        plans = await self.plan(call, request.names)
        notes = warnings.on_files(call, request.names, plans)
        task = self.begin(call, request.names, plans, ready)
        deadline = call.deadline
        while not (await asyncio.wait([task], timeout=min(deadline.left, _PROGRESS_EVERY_S)))[0]:
            awaited = self._describe(workspace, [plan.name for plan in plans if plan.name not in ready])
            if deadline.has_passed:
                hint = "they go on starting; call up again to wait for them"
                raise ProckeepError("still_starting", f"still starting: {awaited}", hint)
            call.progress(f"waiting for {awaited}", len(ready), len(plans))
        try:
            jobs = task.result()
        except ProckeepError as error:
            raise ProckeepError(error.code, error.message, "; ".join([*dict.fromkeys(notes), error.hint])) from None
        await self.jobs.store_resting(jobs)  # a reader's place moves to the end of their output
        notes += [each for plan in plans for each in await warnings.on_port(self.jobs, plan)]
        shown = [self.jobs.show(job) for job in jobs]
        if not call.caller.reader:  # a reader gets these as notices
            for job in shown:
                stored = journal.warnings(self.store.db, number_of(job), job.attempt)
                notes += [f"{job.name}: {each}" for each in stored]
        notes += filter(None, (self.jobs.sandbox_note(job, "the services") for job in jobs))
        due = filter(None, (self.schedules.find(workspace, plan.name) for plan in plans))
        result = Jobs(shown, note="; ".join(dict.fromkeys(notes)) or None, schedules=[each.state for each in due])
        return Answered(result, [Showing(job, caught_up_to=end_of_output(self.store.db, job)) for job in shown])

    async def plan(self, call: Call, names: list[str]) -> list[ServicePlan]:
        async def try_planning() -> list[ServicePlan]:
            return self.planner.plans(call, call.workspace, names)

        return await with_pipes(call.env_files, call.deadline, try_planning)

    def begin(self, call: Call, names: list[str], plans: list[ServicePlan], ready: set[str]) -> asyncio.Task[list[int]]:
        """Set an `up` going. Nothing may be awaited since its planning, or another could take its ports."""
        path = self.pending.save(PendingUp(call.id, call.caller, names, BOOT_ID))
        return self.pending.run(path, call, plans, self._carry_out(call, names, plans, ready))

    def finish_interrupted(self) -> None:
        """Go on with each `up` of an earlier supervisor, unless its files have changed since it was asked."""
        for path, pending in self.pending.left_behind().items():
            call = Call(pending.call, pending.caller, 0, ignore, Deadline(None))
            with suppress(ProckeepError, OSError):
                plans = self.planner.plans(call, call.workspace, pending.names)
                files = [
                    find_services_file(call.workspace),
                    *(each for plan in plans for each in plan.env_files.exported),
                ]
                if all(os.stat(each).st_ctime <= os.stat(path).st_mtime for each in files if each):
                    self.pending.run(path, call, plans, self._carry_out(call, pending.names, plans, set()))
                    continue
            self.pending.forget(path)

    async def _carry_out(self, call: Call, names: list[str], plans: list[ServicePlan], ready: set[str]) -> list[int]:
        def undefined() -> list[int]:
            defined = {plan.name for plan in plans}
            self.feed.publish(ServicesDismissed(call.workspace, spared=defined))
            others = (each for each in active_services(self.jobs, call.workspace) if each.spec.name not in defined)
            return [each.id for each in others if not (each.spec.service and each.spec.service.is_release_step)]

        if not names:  # a renamed service would otherwise meet its old self on its port
            await stop_jobs(self.jobs, undefined, call.stop_order("as it is no longer defined"))
        return await self.starter.bring_up(call, call.workspace, plans, ready)

    def _describe(self, workspace: str, names: list[str]) -> str:
        states = {each.spec.name: each.state for each in active_services(self.jobs, workspace)}
        return ", ".join(f"{name} ({states.get(name, 'not started')})" for name in names)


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
