"""From a workspace's service definitions to checked plans for starting them."""

import os
from dataclasses import dataclass, replace

from prockeep.config.env_files import EnvReader
from prockeep.config.files import bad_config
from prockeep.config.procfile import PROCFILES
from prockeep.config.project_env import ServiceEnvFiles, env_files_of
from prockeep.config.services import ServiceDefinition, ServicesFile, find_services_file, read_services_file
from prockeep.config.settings import SettingsFile
from prockeep.config.timetable import in_callers_zone
from prockeep.daemon.call import Call
from prockeep.daemon.jobs import origins
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.operations import specs
from prockeep.daemon.operations.refusals import check_same_command
from prockeep.daemon.services.fingerprint import fingerprint
from prockeep.daemon.services.ports import Ports
from prockeep.model.caller import Inherited
from prockeep.model.errors import ProckeepError, quoted, suggest
from prockeep.model.record import Origin, Record, Spec
from prockeep.model.services import Service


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

    @property
    def fingerprint(self) -> str:
        return self.service.fingerprint

    def request_of(self, call: Call) -> str:
        """Return the id under which a call starts this service."""
        return f"{call.id}.{self.fingerprint}"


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
        service = replace(service, fingerprint=fingerprint(spec, env_files.exported, call.env_files))
        spec = replace(spec, service=service, after=after)
        must_finish = [job for job in options.after if job in needs]
        wish = options.port if isinstance(options.port, int) else None
        return ServicePlan(definition.name, spec, service, inherited, origin, must_finish, wish, env_files)


def mask_in_file(call: Call, spec: Spec) -> bool | None:
    """Read a service's option `mask` as its file has it now. Where that cannot be read, the job's own holds."""
    name = spec.name or ""
    try:
        return services_file_in(call, spec.workspace, [name]).definitions()[name].options.stored.mask
    except ProckeepError:
        return spec.mask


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
