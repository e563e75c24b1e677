"""`stop` of a service that an `up` has yet to start."""

from dataclasses import dataclass
from functools import partial

from prockeep.daemon.call import Call
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.operations.stop import StopOperation
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.services.pending_up import PendingUps
from prockeep.daemon.services.starter import TAKEN_DOWN
from prockeep.model import requests
from prockeep.model.replies import Jobs, joined_notes
from prockeep.model.values import replace
from prockeep.store.db.statements import Database
from prockeep.store.jobs import journal, records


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
        note = f"{', '.join(names)} had yet to start, and will not" if names else None
        return replace(result, note=joined_notes(note, result.note))

    async def _call_off(self, call: Call, request: requests.Stop) -> tuple[list[str], list[str]]:
        """Return the services that were yet to start, and those of the request's references that have a job."""
        db, workspace = self.store.db, call.caller.workspace if request.all else call.workspace
        waiting = {
            start: name
            for start, name in self.pending.requests_for(workspace, ()).items()
            if not records.made_by(db, start) and journal.receipt(db, start) in (None, TAKEN_DOWN)
        }
        jobless = {name for name in waiting.values() if not self.jobs.active_named(call.workspace, name)}
        with_jobs = [reference for reference in request.job if reference not in jobless]
        specs = [self.jobs.record(job).spec for job in self.jobs.choose_all(call, with_jobs)]
        named = {*request.job, *(spec.name for spec in specs if spec.workspace == workspace)}
        chosen = {start: name for start, name in waiting.items() if request.all or name in named}

        def call_off(db: Database) -> None:
            for start in chosen:
                journal.add_receipt(db, None, start, TAKEN_DOWN)

        if chosen:
            await self.store.writer.commit(call_off)
        return sorted(jobless.intersection(chosen.values())), with_jobs
