"""`down`: stop a workspace's services, each before those that it needs."""

from dataclasses import dataclass
from functools import partial

from prockeep.config.services import find_services_file
from prockeep.daemon.call import Call
from prockeep.daemon.jobs.events import ServicesDismissed
from prockeep.daemon.jobs.stopping import note_on_commands, stop_jobs
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.runtime.feed import EventFeed
from prockeep.daemon.runtime.tasks import Tasks
from prockeep.daemon.services.pending_up import PendingUps, call_off, note_on_called_off
from prockeep.daemon.services.plans import active_services, services_file_in
from prockeep.daemon.services.schedules import Schedules
from prockeep.model import requests
from prockeep.model.errors import ProckeepError
from prockeep.model.record import Record
from prockeep.model.replies import Jobs, ScheduleState, joined_notes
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

    async def __call__(self, call: Call, request: requests.Down) -> Jobs:
        workspace = call.workspace
        scheduled = [each.name for each in self.schedules.running(workspace)]
        running = {*scheduled, *(each.spec.name for each in active_services(self.jobs, workspace))}
        defined: list[str] = []
        if find_services_file(workspace) or not running:
            try:
                others = [name for name in request.names if name not in running]
                defined = list(services_file_in(call, workspace, others).tables)
            except ProckeepError as error:
                hint = f"{error.hint}; `stop` needs no file" if running else error.hint
                raise ProckeepError(error.code, error.message, hint) from None
        awaited = set(self.pending.awaited(self.store.db, workspace).values()) - running
        stopped = await self.tasks.shielded(self._take_down(call, request.names, defined))
        ended = [ScheduleState(name, None) for name in scheduled if not request.names or name in request.names]
        shown = [records.show_record(self.store.db, each) for each in stopped]
        called_off = note_on_called_off(awaited.intersection(request.names or awaited))
        return Jobs(shown, schedules=ended, note=joined_notes(called_off, note_on_commands(stopped)))

    async def _take_down(self, call: Call, names: list[str], defined: list[str]) -> list[Record]:
        """Stop the services in waves, each of those that no remaining one needs."""
        left = await self.jobs.in_turn(partial(self._choose, call.workspace, names, defined))
        stopped = list[Record]()
        while left:
            needed = {name for each in left if each.spec.service for name in each.spec.service.depends_on}
            wave = [each.id for each in reversed(left) if each.spec.name not in needed] or [left[-1].id]
            stopped += await stop_jobs(self.jobs, partial(self._still_stored, wave), call.stop_order())
            left = [each for each in left if each.id not in wave]
        return stopped

    async def _choose(self, workspace: str, names: list[str], defined: list[str]) -> list[Record]:
        """List the services to stop. No `up` that is under way starts those names after this, and no resume does."""
        awaited = self.pending.awaited(self.store.db, workspace)
        starts = [start for start, name in awaited.items() if not names or name in names]

        def forget(db: Database) -> None:
            records.forget_resume(db, workspace, names or defined)
            call_off(db, starts)

        await self.store.writer.commit(forget)
        self.feed.publish(ServicesDismissed(workspace, names))
        return [each for each in active_services(self.jobs, workspace) if not names or each.spec.name in names]

    def _still_stored(self, jobs: list[int]) -> list[int]:
        return [job for job in jobs if records.exists(self.store.db, job)]
