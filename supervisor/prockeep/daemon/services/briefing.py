"""`status` with no job: the stored briefing, with what the services' file and their live processes add."""

from dataclasses import dataclass, replace

from prockeep.config.services import ServiceDefinition, find_services_file, load_services
from prockeep.daemon.call import Call
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.operations.abandoned import with_abandoned
from prockeep.daemon.runtime.database import Store
from prockeep.model import requests
from prockeep.model.errors import ProckeepError
from prockeep.model.jobs import job_id
from prockeep.model.replies import Briefing, ServiceState
from prockeep.store.db.connections import transaction
from prockeep.store.db.statements import Database
from prockeep.store.output.briefing import briefing, local_url, url_of
from prockeep.system import backend
from prockeep.system.census import Census
from prockeep.system.process import ProcessInfo


@dataclass
class BriefingOperation:
    jobs: JobTable
    store: Store

    async def __call__(self, call: Call, request: requests.BriefingQuery) -> Briefing:
        workspace, active = call.caller.workspace, self.jobs.active_in(None)
        await self.jobs.store_resting(each.id for each in self.jobs.active_in(workspace))
        attempts = (
            (each.id, self.jobs.attempt(each.id)) for each in self.jobs.active_in(workspace) if each.spec.service
        )
        keepers = {job: (attempt.keeper_pid, attempt.tree) for job, attempt in attempts if attempt}

        def look(db: Database) -> Briefing:
            definitions, note = _definitions(workspace)
            with transaction(db):
                found = briefing(db, request, workspace, None if definitions is None else list(definitions))
            members = Census().members(dict(keepers.values())) if keepers else {}
            trees = {job_id(job): members[keeper] for job, (keeper, _) in keepers.items()}
            services = [_with_url(each, definitions or {}, trees) for each in found.services]
            return with_abandoned(replace(found, services=services, note=note), active, workspace)

        return await self.store.read(look)


def _with_url(
    service: ServiceState, definitions: dict[str, ServiceDefinition], trees: dict[str, list[ProcessInfo]]
) -> ServiceState:
    """Where its job's checks give no address, take the port that it listens on, or what the file says."""
    if service.url:
        return service
    if service.job and (ports := backend.listening_ports(each.pid for each in trees.get(service.job.id, ()))):
        return replace(service, url=local_url(ports[0]))
    declared = definitions.get(service.name)
    return replace(service, url=url_of((declared.ready, declared.health))) if declared else service


def _definitions(workspace: str | None) -> tuple[dict[str, ServiceDefinition] | None, str | None]:
    """Load a workspace's services. A mistake in their file is a note, since the rest of the briefing still holds."""
    try:
        return load_services(path, {}) if workspace and (path := find_services_file(workspace)) else None, None
    except ProckeepError as error:
        return None, error.message
