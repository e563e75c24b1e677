"""`up`: start a workspace's services, and wait until they are ready."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

from prockeep.daemon.call import Call
from prockeep.daemon.jobs.stopping import stop_jobs
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.runtime.deadline import Deadline
from prockeep.daemon.runtime.lifetime import BOOT_ID
from prockeep.daemon.services.pending_up import PendingUp, PendingUps
from prockeep.daemon.services.plans import Planner, ServicePlan, active_services
from prockeep.daemon.services.starter import ServiceStarter
from prockeep.model import requests
from prockeep.model.errors import ProckeepError
from prockeep.model.replies import Jobs

_PROGRESS_EVERY_S = 1.0


@dataclass
class UpOperation:
    jobs: JobTable
    planner: Planner
    starter: ServiceStarter
    pending: PendingUps

    async def __call__(self, call: Call, request: requests.Up) -> Jobs:
        workspace, ready = call.workspace, set[str]()
        plans = self.planner.plans(call, workspace, request.names)
        fingerprints = [plan.fingerprint for plan in plans]
        path = self.pending.save(PendingUp(call.id, call.caller, request.names, fingerprints, BOOT_ID))
        task = self.pending.run(path, call, plans, self._carry_out(call, request.names, plans, ready))
        deadline = call.deadline
        while not (await asyncio.wait([task], timeout=min(deadline.left, _PROGRESS_EVERY_S)))[0]:
            awaited = self._describe(workspace, [plan.name for plan in plans if plan.name not in ready])
            if deadline.has_passed:
                hint = "they go on starting; call up again to wait for them"
                raise ProckeepError("still_starting", f"still starting: {awaited}", hint)
            call.progress(f"waiting for {awaited}", len(ready), len(plans))
        await self.jobs.store_resting(task.result())  # a reader's place moves to the end of their output
        note = next(filter(None, (self.jobs.sandbox_note(job, "the services") for job in task.result())), None)
        return Jobs([self.jobs.show(job) for job in task.result()], note=note)

    def finish_interrupted(self) -> None:
        """Go on with each `up` of an earlier supervisor, unless the definitions have changed since it was asked."""
        for path, pending in self.pending.left_behind().items():
            call = Call(pending.call, pending.caller, 0, lambda *_: None, Deadline(None))
            with suppress(ProckeepError):
                plans = self.planner.plans(call, call.workspace, pending.names)
                if [plan.fingerprint for plan in plans] == pending.fingerprints:
                    self.pending.run(path, call, plans, self._carry_out(call, pending.names, plans, set()))
                    continue
            self.pending.forget(path)

    async def _carry_out(self, call: Call, names: list[str], plans: list[ServicePlan], ready: set[str]) -> list[int]:
        def undefined() -> list[int]:
            defined = {plan.name for plan in plans}
            return [each.id for each in active_services(self.jobs, call.workspace) if each.spec.name not in defined]

        if not names:  # a renamed service would otherwise meet its old self on its port
            await stop_jobs(self.jobs, undefined, call.stop_order("as it is no longer defined"))
        return await self.starter.bring_up(call, call.workspace, plans, ready)

    def _describe(self, workspace: str, names: list[str]) -> str:
        states = {each.spec.name: each.state for each in active_services(self.jobs, workspace)}
        return ", ".join(f"{name} ({states.get(name, 'not started')})" for name in names)
