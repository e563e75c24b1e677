"""`down`: stop a workspace's services, each before those that it needs."""

from dataclasses import dataclass
from functools import partial

from prockeep.daemon.call import Answered, Call
from prockeep.daemon.jobs.control import call_off, note_on_called_off, note_on_commands, stop_jobs
from prockeep.daemon.jobs.events import ServicesDismissed
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.runtime.feed import EventFeed
from prockeep.daemon.runtime.tasks import Tasks
from prockeep.model import requests
from prockeep.model.cursors import Showing
from prockeep.model.errors import ProckeepError
from prockeep.model.record import Record
from prockeep.model.results.base import joined_notes
from prockeep.model.results.listings import Jobs, ScheduleState
from prockeep.services.definitions import find_services_file
from prockeep.services.pending_up import PendingUps
from prockeep.services.plans import active_services, services_file_in
from prockeep.services.schedules.registry import Schedules
from prockeep.store.db.statements import Database
from prockeep.store.jobs import records


@dataclass
class DownOperation:
    jobs: JobTable
    store: Store
    pending: PendingUps
    schedules: Schedules
    feed: EventFeed
    tasks: Tasks

    async def __call__(self, call: Call, request: requests.Down) -> Answered:
        workspace = call.workspace
        scheduled = [each.name for each in self.schedules.running(workspace)]
        running = {*scheduled, *(f"{each.spec.name}" for each in active_services(self.jobs, workspace))}
        defined, mistake = list(running), None
        if find_services_file(workspace) or not running:
            others = [name for name in request.names if name not in running]
            try:
                defined = list(services_file_in(call, workspace, others).tables)
            except ProckeepError as error:  # a mistake in the file is no reason to leave services running
                if others or not running:
                    raise
                mistake = error.message
        stopped, called_off = await self.tasks.shielded(self._take_down(call, request.names, defined))
        ended = [ScheduleState(name, None) for name in scheduled if not request.names or name in request.names]
        shown = [records.show_record(self.store.db, each) for each in stopped]
        note = joined_notes(mistake, note_on_called_off(called_off - running), note_on_commands(stopped))
        return Answered(Jobs(shown, schedules=ended, note=note), list(map(Showing, shown)))

    async def _take_down(self, call: Call, names: list[str], defined: list[str]) -> tuple[list[Record], set[str]]:
        """Stop the services in waves, each of those that no remaining one needs. Also name the starts called off."""
        left, called_off = await self.jobs.in_turn(partial(self._choose, call.workspace, names, defined))
        stopped = list[Record]()
        while left:
            needed = {name for each in left if each.spec.service for name in each.spec.service.depends_on}
            wave = [each.id for each in reversed(left) if each.spec.name not in needed] or [left[-1].id]
            stopped += await stop_jobs(self.jobs, partial(self._still_stored, wave), call.stop_order())
            left = [each for each in left if each.id not in wave]
        return stopped, called_off

    async def _choose(self, workspace: str, names: list[str], defined: list[str]) -> tuple[list[Record], set[str]]:
        """List the services to stop, and those that were yet to start.

        No `up` that is under way starts those names after this, and no resume does.
        """
        planned = (each for each in self.pending.planned(workspace) if not names or each.name in names)
        starts = {each.request: each.name for each in planned if each.request}

        def forget(db: Database) -> None:
            records.forget_resume(db, workspace, names or defined)
            call_off(db, starts)

        await self.store.writer.commit(forget)
        self.feed.publish(ServicesDismissed(workspace, names))
        chosen = [each for each in active_services(self.jobs, workspace) if not names or each.spec.name in names]
        return chosen, set(starts.values())

    def _still_stored(self, jobs: list[int]) -> list[int]:
        return [job for job in jobs if records.exists(self.store.db, job)]
