"""`stop` of a service that an `up` has yet to start."""

from dataclasses import dataclass
from functools import partial

from prockeep.daemon.call import Call
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.operations.stop import StopOperation
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.services.pending_up import PendingUps, call_off, note_on_called_off
from prockeep.model import requests
from prockeep.model.replies import Jobs, joined_notes
from prockeep.model.values import replace


@dataclass
class StopServicesOperation:
    """Calls off the pending starts of what is to stop, and then stops the jobs that there are."""

    jobs: JobTable
    store: Store
    pending: PendingUps
    stop_jobs: StopOperation

    async def __call__(self, call: Call, request: requests.Stop) -> Jobs:
        if request.abandoned or not self.pending.workspaces():
            return await self.stop_jobs(call, request)
        names, with_jobs = await self.jobs.in_turn(partial(self._call_off, call, request))
        result = Jobs([])
        if request.all or with_jobs:
            result = await self.stop_jobs(call, requests.Stop(request.given() | {"job": with_jobs}))
        return replace(result, note=joined_notes(note_on_called_off(names), result.note))

    async def _call_off(self, call: Call, request: requests.Stop) -> tuple[set[str], list[str]]:
        """Return the services that were yet to start, and those of the request's references that have a job."""
        workspace = call.caller.workspace if request.all else call.workspace
        waiting = self.pending.awaited(self.store.db, workspace)
        jobless = {name for name in waiting.values() if not self.jobs.active_named(call.workspace, name)}
        with_jobs = [reference for reference in request.job if reference not in jobless]
        specs = [self.jobs.record(job).spec for job in self.jobs.choose_all(call, with_jobs)]
        named = {*request.job, *(spec.name for spec in specs if spec.workspace == workspace)}
        chosen = {start: name for start, name in waiting.items() if request.all or name in named}
        if chosen:
            await self.store.writer.commit(partial(call_off, starts=chosen))
        return jobless.intersection(chosen.values()), with_jobs
