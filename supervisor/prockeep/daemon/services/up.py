"""`up`: start a workspace's services, and wait until they are ready."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

from prockeep.daemon.call import Call
from prockeep.daemon.jobs.events import ServicesDismissed
from prockeep.daemon.jobs.stopping import stop_jobs
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.operations.env_pipes import with_pipes
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.runtime.deadline import Deadline
from prockeep.daemon.runtime.feed import EventFeed
from prockeep.daemon.runtime.lifetime import BOOT_ID
from prockeep.daemon.services import warnings
from prockeep.daemon.services.pending_up import PendingUp, PendingUps
from prockeep.daemon.services.plans import Planner, ServicePlan, active_services
from prockeep.daemon.services.schedules import Schedules
from prockeep.daemon.services.starter import ServiceStarter
from prockeep.model import requests
from prockeep.model.callbacks import ignore
from prockeep.model.errors import ProckeepError
from prockeep.model.jobs import number_of
from prockeep.model.replies import Jobs
from prockeep.store.jobs import journal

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

    async def __call__(self, call: Call, request: requests.Up) -> Jobs:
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
        return Jobs(shown, note="; ".join(dict.fromkeys(notes)) or None, schedules=[each.state for each in due])

    async def plan(self, call: Call, names: list[str]) -> list[ServicePlan]:
        async def try_planning() -> list[ServicePlan]:
            return self.planner.plans(call, call.workspace, names)

        return await with_pipes(call.env_files, call.deadline, try_planning)

    def begin(self, call: Call, names: list[str], plans: list[ServicePlan], ready: set[str]) -> asyncio.Task[list[int]]:
        """Set an `up` going. Nothing may be awaited since its planning, or another could take its ports."""
        path = self.pending.save(PendingUp(call.id, call.caller, names, [plan.fingerprint for plan in plans], BOOT_ID))
        return self.pending.run(path, call, plans, self._carry_out(call, names, plans, ready))

    def finish_interrupted(self) -> None:
        """Go on with each `up` of an earlier supervisor, unless the definitions have changed since it was asked."""
        for path, pending in self.pending.left_behind().items():
            call = Call(pending.call, pending.caller, 0, ignore, Deadline(None))
            with suppress(ProckeepError):
                plans = self.planner.plans(call, call.workspace, pending.names)
                if [plan.fingerprint for plan in plans] == pending.fingerprints:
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
