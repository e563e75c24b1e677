"""`rm`: delete jobs with their output."""

import asyncio
from dataclasses import dataclass
from functools import partial

from prockeep.daemon.call import Call
from prockeep.daemon.jobs.events import JobRemoved
from prockeep.daemon.jobs.stopping import stop_jobs
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.operations.refusals import check_workspaces
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.runtime.feed import EventFeed
from prockeep.daemon.runtime.tasks import Tasks
from prockeep.model import requests
from prockeep.model.errors import ProckeepError
from prockeep.model.jobs import job_id
from prockeep.model.lifecycle import Wanted
from prockeep.model.replies import Removed
from prockeep.store.db.statements import Database
from prockeep.store.jobs import journal, listings, removal

_REMOVED_AT_ONCE = 200


@dataclass
class RemoveOperation:
    jobs: JobTable
    store: Store
    feed: EventFeed
    tasks: Tasks

    async def __call__(self, call: Call, request: requests.Remove) -> Removed:
        if (earlier := journal.receipt(self.store.db, call.id)) is not None:
            return Removed(earlier)
        chosen = self.jobs.choose_all(call, request.job)
        await self.jobs.until_recorded(chosen or [each.id for each in self.jobs.active_in(call.caller.workspace)])
        note = check_workspaces(call, list(map(self.jobs.record, chosen)))
        if request.force:
            await stop_jobs(self.jobs, lambda: chosen, call.stop_order("to remove it"))
        await asyncio.gather(*map(self._until_recorded, chosen))
        if request.ended:
            return Removed(await self.tasks.shielded(self._delete_ended(call)))
        return Removed(await self.jobs.in_turn(partial(self._delete_named, call, chosen, request.force)), note)

    async def _until_recorded(self, job: int) -> None:
        """Wait until the end of a job whose processes have gone is committed, with its last output."""
        runner = self.jobs.runners.get(job)

        def is_over_or_goes_on() -> bool:
            if not runner or runner.task.done():
                return True
            runner.check_progress()
            is_gone = runner.record.wanted is Wanted.STOP and runner.processes and runner.processes.are_gone
            return runner.record.active and not is_gone

        await self.jobs.waiters.until(job, is_over_or_goes_on)

    async def _delete_named(self, call: Call, chosen: list[int], is_forced: bool) -> list[str]:
        """Delete the named jobs. A receipt commits with that, or a repeated call could take an older namesake."""
        for record in map(self.jobs.record, chosen):
            if record.active and is_forced:
                raise ProckeepError("still_running", f"{record.label} was restarted meanwhile", "remove it again")
            if record.active:
                state = "is live" if record.live else "has processes left"
                raise ProckeepError("still_running", f"{record.label} {state}", "stop it first, or pass `force`")
        await asyncio.gather(*map(self._until_recorded, chosen))
        return await self._delete(chosen, receipt=call.id)

    async def _delete_ended(self, call: Call) -> list[str]:
        chosen = await self.store.read(partial(listings.ended_ids, workspace=call.caller.workspace))
        removed: list[str] = []
        for at in range(0, len(chosen), _REMOVED_AT_ONCE):
            removed += await self.jobs.in_turn(partial(self._delete, chosen[at : at + _REMOVED_AT_ONCE]))
            call.progress("removing", len(removed), len(chosen))
        return removed

    async def _delete(self, chosen: list[int], receipt: str | None = None) -> list[str]:
        def delete(db: Database) -> list[int]:
            gone = [job for job in chosen if job not in self.jobs.runners and removal.remove(db, job)]
            if receipt:
                journal.add_receipt(db, None, receipt, list(map(job_id, gone)))
            return gone

        gone = await self.store.writer.commit(delete)
        for job in gone:
            self.feed.publish(JobRemoved(job))
        return list(map(job_id, gone))
