"""`status` with no job: the stored briefing, with what the services' file and their live processes add."""

from dataclasses import dataclass, replace

from prockeep.config.env_files import EnvReader
from prockeep.daemon.call import Answered, Call
from prockeep.daemon.jobs.origins import with_abandoned
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.runtime.database import Store
from prockeep.findings.briefing import briefing, service_without_job
from prockeep.model import requests
from prockeep.model.cursors import Showing
from prockeep.model.errors import ProckeepError
from prockeep.model.jobs import job_id
from prockeep.model.record import local_url
from prockeep.model.results.base import joined_notes
from prockeep.model.results.briefing import ServiceState
from prockeep.model.units import format_time
from prockeep.services.definitions import find_services_file, read_services_file
from prockeep.services.ports import Ports
from prockeep.services.schedules.registry import ScheduledService, Schedules
from prockeep.store.db.connections import transaction
from prockeep.store.db.statements import Database
from prockeep.store.output.log import end_of_output
from prockeep.system import backend
from prockeep.system.census import Census
from prockeep.system.process import ProcessInfo


@dataclass
class BriefingOperation:
    jobs: JobTable
    store: Store
    ports: Ports
    schedules: Schedules

    async def __call__(self, call: Call, request: requests.BriefingQuery) -> Answered:
        workspace, active = call.caller.workspace, self.jobs.active_in(None)
        await self.jobs.store_resting(each.id for each in self.jobs.active_in(workspace))
        attempts = (
            (each.id, self.jobs.attempt(each.id)) for each in self.jobs.active_in(workspace) if each.spec.service
        )
        keepers = {job: (attempt.keeper_pid, attempt.tree) for job, attempt in attempts if attempt}
        ports, due = self.ports.last_given(call.workspace), self.schedules.running(workspace)
        given_away = self.ports.given_away(call.workspace)

        def look(db: Database) -> Answered:
            declared, note = _declared(workspace, ports)
            with transaction(db):
                found = briefing(db, request, workspace, None if declared is None else list(declared))
            members = Census().members(dict(keepers.values())) if keepers else {}
            trees = {job_id(job): members[keeper] for job, (keeper, _) in keepers.items()}
            services = _with_next_runs([_with_url(each, declared or {}, trees) for each in found.services], due)
            services = [replace(each, url=None) if each.name in given_away else each for each in services]
            note = joined_notes(note, *(f"{each.name}: {each.failure}" for each in due if each.failure))
            running = [each.job for each in services if each.job and each.state == "running"]
            shown = [Showing(job, begins_at=end_of_output(db, job)) for job in running if call.caller.reader]
            return Answered(with_abandoned(replace(found, services=services, note=note), active, workspace), shown)

        return await self.store.read(look)


def _with_url(
    service: ServiceState, declared: dict[str, str | None], trees: dict[str, list[ProcessInfo]]
) -> ServiceState:
    """Take the port that a service listens on, unless a check vouches for its address; or else what the file says."""
    if (job := service.job) and job.ready and service.url:
        return service
    ports = backend.listening_ports(each.pid for each in trees.get(job.id, ())) if job else []
    if ports and not any((service.url or "").endswith(f":{port}") for port in ports):
        return replace(service, url=local_url(ports[0]))
    return replace(service, url=service.url or declared.get(service.name))


def _with_next_runs(services: list[ServiceState], due: list[ScheduledService]) -> list[ServiceState]:
    by_place = {(each.workspace, each.name): each for each in services}
    for each in due:
        place = each.spec.workspace, each.name
        known = by_place.get(place) or service_without_job(*place)
        state = known.state if known.job else "scheduled"
        by_place[place] = replace(known, state=state, next_run=format_time(each.due_at))
    return list(by_place.values())


def _declared(workspace: str | None, ports: dict[str, int]) -> tuple[dict[str, str | None] | None, str | None]:
    """Give the URL of each service in a workspace's file. A mistake there is a note, since the rest still holds."""
    if not (workspace and (path := find_services_file(workspace))):
        return None, None
    try:
        file = read_services_file(path, {}, EnvReader(skips_pipes=True))
        unknown = {name for name, wish in file.port_wishes.items() if not (wish or name in ports)}
        definitions = file.definitions({name: port for name, port in ports.items() if name in file.port_wishes})
    except ProckeepError as error:
        return None, error.message
    lasting = (each for each in definitions.values() if not each.service.is_release_step)
    return {each.name: None if each.name in unknown else each.service.url for each in lasting}, None
