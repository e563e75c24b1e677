"""`status` with no job: the stored briefing, with what the services' file and their schedules add."""

import asyncio
from dataclasses import dataclass, replace

from prockeep.daemon.call import Answered, Call
from prockeep.daemon.jobs.origins import with_abandoned
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.runtime.database import Store
from prockeep.findings.briefing import briefing, service_without_job
from prockeep.findings.verdicts.recording import Recorder
from prockeep.model import requests
from prockeep.model.cursors import Showing
from prockeep.model.errors import ProckeepError
from prockeep.model.results.base import joined_notes
from prockeep.model.results.briefing import ServiceState
from prockeep.model.units import format_time
from prockeep.services.addresses import Addresses
from prockeep.services.definitions import find_services_file, load_services
from prockeep.services.schedules.registry import ScheduledService, Schedules
from prockeep.store.db.connections import transaction
from prockeep.store.db.statements import Database
from prockeep.store.output.log import end_of_output

_REPORTS_LIMIT_S = 0.5  # only a huge log takes longer to read, and it may be of another workspace


@dataclass
class BriefingOperation:
    jobs: JobTable
    store: Store
    addresses: Addresses
    schedules: Schedules
    recorder: Recorder

    async def __call__(self, call: Call, request: requests.BriefingQuery) -> Answered:
        workspace, active = call.caller.workspace, self.jobs.active_in(None)
        here = [each.id for each in self.jobs.active_in(workspace)]
        await self.jobs.store_resting(here)
        await asyncio.gather(self.jobs.catch_up(here), self.addresses.look(here))
        if request.failures:  # a run of tests that has just ended may have fixed one
            await call.deadline.or_none(self.recorder.settled(timeout_s=_REPORTS_LIMIT_S), overtime=0)
        due = self.schedules.running(workspace)

        def look(db: Database) -> Answered:
            declared, note = _declared(workspace)
            with transaction(db):
                found = briefing(db, request, workspace, declared)
            services = _with_next_runs(found.services, due)
            note = joined_notes(note, *(f"{each.name}: {each.failure}" for each in due if each.failure))
            running = [each.job for each in services if each.job and each.state == "running"]
            shown = [Showing(job, begins_at=end_of_output(db, job)) for job in running if call.caller.reader]
            shown += [Showing(each.job, is_only_listed=True) for each in services if each.job and each.job.failed]
            return Answered(with_abandoned(replace(found, services=services, note=note), active, workspace), shown)

        return await self.store.read(look)


def _with_next_runs(services: list[ServiceState], due: list[ScheduledService]) -> list[ServiceState]:
    by_place = {(each.workspace, each.name): each for each in services}
    for each in due:
        place = each.spec.workspace, each.name
        known = by_place.get(place) or service_without_job(*place)
        state = known.state if known.job else "scheduled"
        by_place[place] = replace(known, state=state, next_run=format_time(each.due_at))
    return list(by_place.values())


def _declared(workspace: str | None) -> tuple[list[str] | None, str | None]:
    """Name the services in a workspace's file. A mistake there is a note, since the rest still holds."""
    if not (workspace and (path := find_services_file(workspace))):
        return None, None
    try:
        definitions = load_services(path, {})
    except ProckeepError as error:
        return None, error.message
    return [each.name for each in definitions.values() if not each.service.is_release_step], None
