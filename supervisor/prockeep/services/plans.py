"""From a workspace's service definitions to checked plans for starting them."""

import os
import zlib
from contextlib import suppress
from dataclasses import dataclass, replace

from prockeep.config.env_files import EnvReader
from prockeep.config.files import bad_config
from prockeep.config.project_env import ServiceEnvFiles, env_files_of
from prockeep.config.settings import SettingsFile
from prockeep.daemon.call import Call
from prockeep.daemon.jobs import origins
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.keepers.secrets import with_masking
from prockeep.daemon.operations import specs
from prockeep.daemon.operations.refusals import check_same_command
from prockeep.model.caller import Inherited
from prockeep.model.errors import ProckeepError, quoted, suggest
from prockeep.model.options import input_bytes
from prockeep.model.record import Origin, Record, Service, Spec
from prockeep.services.definitions import ServiceDefinition, ServicesFile, find_services_file, read_services_file
from prockeep.services.ports import Ports
from prockeep.services.procfile import PROCFILES
from prockeep.services.schedules.timetable import in_callers_zone
from prockeep.store.db.statements import Database
from prockeep.store.jobs import records


@dataclass(frozen=True)
class ServicePlan:
    """All that is needed to start one service."""

    name: str
    spec: Spec
    service: Service  # as in `spec`
    inherited: Inherited
    origin: Origin
    must_finish: list[str]  # those of the services that it needs which it names in `after`
    wish: int | None  # the port that it asks for
    env_files: ServiceEnvFiles

    def request_of(self, call: Call) -> str:
        """Return the id under which a call starts this service. One call may resume several workspaces."""
        return f"{call.id}.{self.name}.{zlib.crc32(input_bytes(self.spec.workspace)):x}"

    def job_of(self, db: Database, call: Call) -> int | None:
        """Find the job that a call has already made for this service, also under an earlier build's id."""
        job = records.newest_named(db, self.name, self.spec.workspace)
        is_its_own = job and (records.request_of(db, job) or "").startswith(f"{call.id}.")
        return job if is_its_own else records.made_by(db, self.request_of(call))

    def defines(self, running: Spec, inherited: Inherited | None, call: Call) -> bool:
        """Tell whether a job was made from this definition, and has what its env files now give.

        The files are filled in from the variables of the job's own caller, so that all who call `up` agree.
        """
        if not inherited or _definition(running) != _definition(self.spec):
            return False
        with suppress(ProckeepError):
            if env_files_of(running, inherited.from_caller, call.env_files).exported == self.env_files.exported:
                now = specs.with_env_files(running, inherited, call.env_files, call.caller.root)
                return now.environment == inherited.environment
        return False


def _definition(spec: Spec) -> Spec:
    """Leave out what is settled as a job runs, and what counts only by the variables that it gives."""
    service = spec.service and replace(spec.service, port=None, serves_port=True, gets_project_env=False)
    return replace(spec, service=service, env_files=[], after=[], cwd_link=None, masked_from=None, masked_command=None)


@dataclass
class Planner:
    """Turns a workspace's file into plans, with their ports chosen."""

    jobs: JobTable
    settings: SettingsFile
    ports: Ports

    def plans(self, call: Call, workspace: str, names: list[str]) -> list[ServicePlan]:
        """Plan some services, or all, with those that they need. Any refusal comes here, before anything changes."""
        file = services_file_in(call, workspace, names, call.env_files)
        definitions = file.definitions(self.ports.assign(workspace, file))
        wanted = set(names or definitions.keys() - file.release_steps)
        for name in reversed(definitions):
            wanted.update(definitions[name].service.depends_on if name in wanted else ())
        plans = [self._plan(call, workspace, each) for name, each in definitions.items() if name in wanted]
        for plan in plans:
            holder = self.jobs.name_holder(plan.spec)
            if holder and not holder.spec.service and not definitions[plan.name].options.replace:
                check_same_command(holder, plan.spec, "stop it, or set `replace = true` for this service")
        return plans

    def _plan(self, call: Call, workspace: str, definition: ServiceDefinition) -> ServicePlan:
        options = definition.options
        service = definition.service
        needs = definition.service.depends_on
        stdin_open = options.given().get("stdin_open", not service.schedule)
        spec = replace(specs.make_spec(options, call, workspace, workspace), stdin_open=stdin_open, service=service)
        try:
            inherited = specs.inherit(spec, call, self.settings.current)
            if service.schedule:
                in_callers_zone(service.schedule, inherited.environment)
            origin = origins.origin_of(call.caller, options.tied_to)
            after = [self.jobs.resolve(job, workspace) for job in options.after if job not in needs]
        except ProckeepError as error:
            if error.code == "bad_config":
                raise
            path = find_services_file(workspace) or workspace
            raise bad_config(path, f"services.{definition.name}", error.message, error.hint) from None
        env_files = env_files_of(spec, inherited.from_caller, call.env_files)
        spec = replace(spec, after=after)
        must_finish = [job for job in options.after if job in needs]
        wish = options.port if isinstance(options.port, int) else None
        return ServicePlan(definition.name, spec, service, inherited, origin, must_finish, wish, env_files)


def with_mask_of_file(settings: SettingsFile, call: Call, record: Record, inherited: Inherited) -> Spec:
    """Restart an unmasked service with its option `mask` as the file has it now, and not only after the next `up`."""
    spec, name, mask = record.spec, record.spec.name or "", record.spec.mask
    if not spec.service or spec.is_masked:
        return spec
    with suppress(ProckeepError):  # the job's own option then holds
        mask = services_file_in(call, spec.workspace, [name]).definitions()[name].options.stored.mask
    if mask is False:
        return spec
    masked = with_masking(replace(spec, mask=None), inherited, mask or settings.current.mask, record.attempt + 1)
    return replace(masked, mask=mask)


def services_file_in(call: Call, workspace: str, names: list[str], reader: EnvReader | None = None) -> ServicesFile:
    """Read and check a workspace's file, and check that it defines `names`."""
    path, root = find_services_file(workspace), call.caller.root
    if root and (theirs := find_services_file(root + workspace)) and not (path and os.path.samefile(path, theirs)):
        message = f"the supervisor cannot see your {theirs.removeprefix(root)}, since your mounts are not its own"
        raise ProckeepError("sandboxed", message, "set PROCKEEP_HOME here, to have a supervisor with your mounts")
    if path is None:
        message = f"there is no prockeep.toml or Procfile in {workspace}"
        nearer = nearer_procfile(call)
        hint = f"to use {nearer}, give its folder as `workspace`" if nearer else "write one, or name another workspace"
        raise ProckeepError("not_found", message, hint)
    inherited = call.caller.inherited
    file = read_services_file(path, inherited.environment if inherited else {}, reader)
    definitions = file.definitions()
    for name in names:
        if name not in definitions:
            raise ProckeepError("not_found", f"{path} has no service {quoted(name)}", suggest(name, definitions))
    return file


def nearer_procfile(call: Call) -> str | None:
    """Find a Procfile between the caller's directory and the workspace. foreman would have taken that one."""
    folder = call.caller.cwd
    while folder.startswith(f"{call.workspace}/"):
        if path := next(filter(os.path.exists, (f"{folder}/{name}" for name in PROCFILES)), None):
            return path
        folder = os.path.dirname(folder)
    return None


def active_services(jobs: JobTable, workspace: str) -> list[Record]:
    return [record for record in jobs.active_in(workspace) if record.spec.service]
