"""From a workspace's service definitions to checked plans for starting them."""

import os
from dataclasses import dataclass, replace

from prockeep.config.files import bad_config
from prockeep.config.services import ServiceDefinition, find_services_file, load_services
from prockeep.config.settings import SettingsFile
from prockeep.daemon.call import Call
from prockeep.daemon.jobs import origins
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.operations import specs
from prockeep.daemon.operations.refusals import check_same_command
from prockeep.daemon.services.fingerprint import fingerprint
from prockeep.model.caller import Inherited
from prockeep.model.errors import ProckeepError, quoted, suggest
from prockeep.model.record import Origin, Record, Service, Spec


@dataclass(frozen=True)
class ServicePlan:
    name: str
    spec: Spec
    inherited: Inherited
    origin: Origin
    needs: list[str]
    must_finish: list[str]  # those of `needs` that it names in `after`

    @property
    def fingerprint(self) -> str:
        return self.spec.service.fingerprint if self.spec.service else ""

    def request_of(self, call: Call) -> str:
        """Return the id under which a call starts this service."""
        return f"{call.id}.{self.fingerprint}"


@dataclass
class Planner:
    jobs: JobTable
    settings: SettingsFile

    def plans(self, call: Call, workspace: str, names: list[str]) -> list[ServicePlan]:
        """Plan some services, or all, with those that they need. Any refusal comes here, before anything changes."""
        definitions = definitions_in(call, workspace, names)
        wanted = set(names or definitions)
        for name in reversed(definitions):
            wanted.update(definitions[name].needs if name in wanted else ())
        plans = [self._plan(call, workspace, each) for name, each in definitions.items() if name in wanted]
        for plan in plans:
            holder = self.jobs.name_holder(plan.spec)
            if holder and not holder.spec.service and not definitions[plan.name].options.replace:
                check_same_command(holder, plan.spec, "stop it, or set `replace = true` for this service")
        return plans

    def _plan(self, call: Call, workspace: str, definition: ServiceDefinition) -> ServicePlan:
        options, needs = definition.options, definition.needs
        service = Service(needs, definition.ready, definition.health)
        spec = replace(
            specs.make_spec(options, call, workspace, workspace), stdin_open=options.stdin_open, service=service
        )
        try:
            inherited = specs.inherit(spec, call, self.settings.current)
            origin = origins.origin_of(call.caller, options.tied_to)
            after = [self.jobs.resolve(job, workspace) for job in options.after if job not in needs]
        except ProckeepError as error:
            if error.code == "bad_config":
                raise
            path = find_services_file(workspace) or workspace
            raise bad_config(path, f"services.{definition.name}", error.message, error.hint) from None
        spec = replace(spec, service=replace(service, fingerprint=fingerprint(spec)), after=after)
        must_finish = [job for job in options.after if job in needs]
        return ServicePlan(definition.name, spec, inherited, origin, needs, must_finish)


def definitions_in(call: Call, workspace: str, names: list[str]) -> dict[str, ServiceDefinition]:
    """Load all of a workspace's definitions, and check that `names` are among them."""
    path, root = find_services_file(workspace), call.caller.root
    if root and (theirs := find_services_file(root + workspace)) and not (path and os.path.samefile(path, theirs)):
        message = f"the supervisor cannot see your {theirs.removeprefix(root)}, since your mounts are not its own"
        raise ProckeepError("sandboxed", message, "set PROCKEEP_HOME here, to have a supervisor with your mounts")
    if path is None:
        message = f"there is no prockeep.toml or Procfile in {workspace}"
        raise ProckeepError("not_found", message, "write one, or name another workspace")
    inherited = call.caller.inherited
    definitions = load_services(path, inherited.environment if inherited else {})
    for name in names:
        if name not in definitions:
            raise ProckeepError("not_found", f"{path} has no service {quoted(name)}", suggest(name, definitions))
    return definitions


def active_services(jobs: JobTable, workspace: str) -> list[Record]:
    return [record for record in jobs.active_in(workspace) if record.spec.service]
