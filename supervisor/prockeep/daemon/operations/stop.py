"""`stop` and `rm`: end jobs with their whole trees, and delete them with their output."""

import asyncio
from dataclasses import dataclass, replace
from functools import partial

from prockeep.daemon.call import Answered, Call
from prockeep.daemon.jobs import origins
from prockeep.daemon.jobs.control import call_off, note_on_called_off, note_on_commands, note_on_leftovers, stop_jobs
from prockeep.daemon.jobs.events import JobRemoved, ServicesDismissed
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.operations.refusals import check_workspaces
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.runtime.feed import EventFeed
from prockeep.daemon.runtime.tasks import Tasks, off_loop
from prockeep.model import requests
from prockeep.model.cursors import Showing
from prockeep.model.errors import ProckeepError
from prockeep.model.jobs import job_id
from prockeep.model.lifecycle import Wanted
from prockeep.model.record import Record
from prockeep.model.results.base import joined_notes
from prockeep.model.results.listings import Jobs, Removed, ScheduleState
from prockeep.model.units import format_time
from prockeep.store.db.statements import Database
from prockeep.store.jobs import journal, listings, records

_REMOVED_AT_ONCE = 200


@dataclass
class StopOperation:
    jobs: JobTable
    store: Store
    feed: EventFeed

    async def __call__(self, call: Call, request: requests.Stop) -> Answered:
        planned = self.jobs.planned(call.caller.workspace)
        called_off, references = set[str](), request.job
        if not request.abandoned and any(each.request for each in planned):
            called_off, references = await self.jobs.in_turn(partial(self._call_off, call, request))
        stopped, note = await self._stop(call, request, references)
        shown = [records.show_record(self.store.db, each) for each in stopped]
        if request.all:
            schedules = [ScheduleState(each.name, None) for each in planned if each.due_at]
        else:
            going_on = filter(None, (self.jobs.scheduled(job.workspace, job.name) for job in shown))
            schedules = [ScheduleState(each.name, format_time(each.due_at)) for each in going_on if each.due_at]
        result = Jobs(
            shown,
            elsewhere=len(self.jobs.runners.keys() - {each.id for each in stopped}) if request.all else 0,
            note=joined_notes(note_on_called_off(called_off), note, note_on_commands(stopped)),
            schedules=schedules,
        )
        return Answered(result, list(map(Showing, shown)))

    async def _call_off(self, call: Call, request: requests.Stop) -> tuple[set[str], list[str]]:
        """Keep planned jobs from starting. Return those that had no job, and the request's other references."""
        workspace = call.caller.workspace if request.all else call.workspace
        waiting = {each.request: each.name for each in self.jobs.planned(workspace) if each.request}
        jobless = {name for name in waiting.values() if not self.jobs.active_named(call.workspace, name)}
        with_jobs = [reference for reference in request.job if reference not in jobless]
        specs = [self.jobs.record(job).spec for job in self.jobs.choose_all(call, with_jobs)]
        named = {*request.job, *(spec.name for spec in specs if spec.workspace == workspace)}
        chosen = {start: name for start, name in waiting.items() if request.all or name in named}
        if chosen:
            await self.store.writer.commit(partial(call_off, starts=chosen))
        return jobless.intersection(chosen.values()), with_jobs

    async def _stop(self, call: Call, request: requests.Stop, references: list[str]) -> tuple[list[Record], str | None]:
        """Stop the jobs. Return them, with notes on those of another workspace and on leftovers."""
        workspace, notes = call.caller.workspace, list[str | None]()
        look = partial(origins.abandoned, self.jobs.active_in(None), workspace)
        abandoned = await off_loop(look) if request.abandoned else []

        def choose() -> list[int]:
            if request.all:
                self.feed.publish(ServicesDismissed(workspace))
                chosen = [record.id for record in self.jobs.active_in(workspace)]
            elif request.abandoned:
                chosen = [record.id for record in abandoned if record.id in self.jobs.runners]
            else:
                chosen = self.jobs.choose_all(call, references)
                notes.append(check_workspaces(call, list(map(self.jobs.record, chosen))))
            notes.extend(note_on_leftovers(self.jobs, job, len(chosen) > 1) for job in chosen)
            return chosen

        order = call.stop_order("as it was abandoned" if request.abandoned else "")
        order = replace(order, signal=request.signal, grace=request.given().get("grace"))
        return await stop_jobs(self.jobs, choose, order), joined_notes(*notes)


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
        """Delete them in batches. Each has a receipt, so a repeated call also reports what its first try removed."""
        removed: list[list[str]] = []

        def next_receipt() -> str:
            return f"{call.id}/{len(removed)}"

        while (earlier := journal.receipt(self.store.db, next_receipt())) is not None:
            removed.append(earlier)
        chosen = await self.store.read(partial(listings.ended_ids, workspace=call.caller.workspace))
        for at in range(0, len(chosen), _REMOVED_AT_ONCE):
            batch = chosen[at : at + _REMOVED_AT_ONCE]
            removed.append(await self.jobs.in_turn(partial(self._delete, batch, next_receipt())))
            call.progress("removing", at + len(batch), len(chosen))
        return [job for batch in removed for job in batch]

    async def _delete(self, chosen: list[int], receipt: str) -> list[str]:
        def delete(db: Database) -> list[int]:
            ended = (job for job in chosen if job not in self.jobs.runners)
            gone = [job for job in ended if records.remove(db, job, self.jobs.extensions.before_removal)]
            journal.add_receipt(db, None, receipt, list(map(job_id, gone)))
            return gone

        gone = await self.store.writer.commit(delete)
        for job in gone:
            self.feed.publish(JobRemoved(job))
        return list(map(job_id, gone))
