"""Starting planned services in the order of their dependencies."""

import asyncio
import time
from dataclasses import dataclass
from functools import partial

from prockeep.daemon.call import Call
from prockeep.daemon.jobs.attempt import has_lost_folder
from prockeep.daemon.jobs.control import CALLED_OFF, make_way
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.runtime.feed import EventFeed
from prockeep.daemon.runtime.tasks import Tasks
from prockeep.model.errors import ProckeepError
from prockeep.model.lifecycle import Wanted
from prockeep.model.record import Record
from prockeep.services.addresses import Addresses
from prockeep.services.events import ServiceUp
from prockeep.services.plans import ServicePlan
from prockeep.services.ports import Ports
from prockeep.services.readiness import Readiness
from prockeep.services.schedules.registry import Schedules
from prockeep.store.jobs import journal, records


@dataclass
class ServiceStarter:
    """Starts each service as soon as those that it needs are ready."""

    jobs: JobTable
    store: Store
    addresses: Addresses
    ports: Ports
    schedules: Schedules
    feed: EventFeed
    tasks: Tasks

    async def bring_up(self, call: Call, workspace: str, plans: list[ServicePlan], ready: set[str]) -> list[int]:
        """Return the services' jobs once all are ready. Each name joins `ready` as its service gets there.

        A service with a schedule gets no job now, and is ready once that is set.
        """
        needed = {name for plan in plans if not self.jobs.name_holder(plan.spec) for name in plan.service.depends_on}
        readiness = Readiness(self.jobs, self.store, self.addresses, needed)
        steps = [plan.name for plan in plans if plan.service.is_release_step]  # these come first, one at a time

        async def bring_up_one(plan: ServicePlan) -> int | None:
            for name in steps if plan.name not in steps else steps[: steps.index(plan.name)]:
                await starting[name]
            for name in plan.service.depends_on:
                job = await starting[name]
                if job and name in plan.must_finish:
                    await readiness.await_success(job)
            if job := await self.jobs.in_turn(partial(self._ensure, call, plan)):
                await (readiness.await_success if plan.service.is_release_step else readiness.await_ready)(job)
                await self.feed.publish_and_wait(ServiceUp(job))
            ready.add(plan.name)
            return job

        names = [plan.name for plan in plans]
        await self.store.writer.commit(partial(records.forget_resume, workspace=workspace, names=names))
        await self.ports.save()
        starting = {plan.name: self.tasks.spawn(bring_up_one(plan)) for plan in plans}
        await asyncio.gather(*starting.values(), return_exceptions=True)  # one failure does not hold up the others
        jobs = [job for task in starting.values() if (job := task.result())]
        await asyncio.gather(*map(self.addresses.await_opening, jobs))
        for record in map(self.jobs.record, jobs):
            if record.failed and not record.live:  # while the others were starting
                await readiness.await_ready(record.id)
        return jobs

    async def _ensure(self, call: Call, plan: ServicePlan) -> int | None:
        """Return the service's job, after starting or replacing it if need be. Or else set its schedule."""
        db, spec, request = self.store.db, plan.spec, plan.request_of(call)
        job = plan.job_of(db, call) or journal.receipt(db, request)  # a repeated call runs no one-shot twice
        if job == CALLED_OFF:
            raise ProckeepError("not_ready", f"{plan.name} was taken down before it started", "run up again")
        if job:
            return int(job)
        holders = self.jobs.active_named(spec.workspace, plan.name)
        if plan.service.schedule:
            outdated = [each.id for each in holders if not (each.spec.service and each.spec.service.schedule)]
            await make_way(self.jobs, outdated, call.stop_order("as its definition changed"))
            if earlier := records.newest_named(db, plan.name, spec.workspace):
                self.jobs.dismiss(earlier)  # it may have crashed, and be waiting for an edit
            self.schedules.set(spec, plan.service.schedule, plan.inherited)
            return None
        self.schedules.remove(spec.workspace, plan.name)
        folder = call.caller.root + spec.cwd
        in_place = [each for each in holders if not has_lost_folder(self.jobs.attempt(each.id), folder)]
        same = (each for each in in_place if plan.defines(each.spec, self.jobs.inherited_of(each.id), call))
        if job := next((each.id for each in same if _is_up(each)), None):
            await self.store.writer.commit(partial(journal.add_receipt, job=job, request=request, result=job))
            return int(job)
        outdated = [holder.id for holder in holders if holder.live or holder.spec.service]
        why = "as its definition changed" if len(in_place) == len(holders) else "as its directory was replaced"
        await make_way(self.jobs, outdated, call.stop_order(why))
        return await self.jobs.create(spec, plan.inherited, plan.origin, request)


def _is_up(holder: Record) -> bool:
    """Tell whether a service's job is up. One that has daemonised must be ready, or may yet be."""
    check = holder.readiness
    may_be_ready = not check or holder.ready or time.time() - (holder.ended_at or 0) < check.timeout
    return holder.wanted is not Wanted.STOP and (holder.live or (holder.has_daemonised and may_be_ready))
