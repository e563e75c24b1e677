"""What `up` has to say beside its jobs: likely mistakes in the file, and what went otherwise than it asks."""

import os
import re
from collections.abc import Iterable, Iterator

from prockeep.config import globs
from prockeep.daemon.call import Call
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.operations.specs import variables_from_files
from prockeep.daemon.waits.listeners import other_listener
from prockeep.services.plans import ServicePlan, nearer_procfile, services_file_in
from prockeep.services.procfile import launch_script
from prockeep.text.printable import shortened

_BARE_VARIABLE = re.compile(r"(?<![\\$])\$([A-Za-z_]\w+)")
_OTHER_RUNNERS = (".foreman", ".overmind.env")
_LONGEST_LIST = 200


def on_files(call: Call, names: list[str], plans: list[ServicePlan]) -> list[str]:
    """Say which files were read, and where the services may differ from what the project's usual command starts."""
    file, workspace = services_file_in(call, call.workspace, names), call.workspace

    def listed(paths: Iterable[str]) -> str:
        short = (each.removeprefix(f"{workspace}/") for each in dict.fromkeys(paths))
        return shortened(", ".join(short), _LONGEST_LIST)

    exported = [path for plan in plans for path in plan.env_files.exported]
    notes = [f"read {listed([file.path, *exported])}"] if exported or file.is_procfile else []
    notes += [f"left {listed(left)} to {plan.name}" for plan in plans if (left := plan.env_files.left_to_it)]
    notes += [f"skipped {name}; `up {name}` runs it once" for name in file.release_steps if not names]
    if of_other_modes := [path for plan in plans for path in plan.env_files.of_other_modes]:
        notes.append(f"found no mode, so did not read {listed(of_other_modes)}")
    if file.is_procfile and launch_script(file.path):
        notes.append("took only the port and the env files from bin/dev")
    others = [f"{workspace}/{name}" for name in _OTHER_RUNNERS if file.is_procfile]
    if unread := [*filter(os.path.exists, others), *filter(None, [nearer_procfile(call)])]:
        notes.append(f"did not read {listed(unread)}")
    links = (f"{workspace}/{name}" for name in (".env", ".env.local"))
    notes += [
        f"{listed([each])} links to nothing" for each in links if os.path.islink(each) and not os.path.exists(each)
    ]
    if replaced := sorted({name for plan in plans for name in _replaced(plan)}):
        notes.append(f"env files override the caller's {listed(replaced)}")
    return [*notes, *(each for plan in plans for each in _on_definition(call, plan))]


def _replaced(plan: ServicePlan) -> Iterator[str]:
    """Name the caller's variables that a file replaces. An application's own loader would have left them."""
    for name, theirs in plan.inherited.shadowed.items():
        is_kept = f":{theirs}:" in f":{plan.inherited.environment[name]}:"  # as it is, or in a longer PATH
        if theirs and not is_kept and name not in plan.spec.env:
            yield name


def _on_definition(call: Call, plan: ServicePlan) -> Iterator[str]:
    """Warn of variables that are not filled in, and of watched paths that do not exist."""
    spec, known = plan.spec, plan.inherited.environment
    yield from variables_from_files(spec, plan.inherited.from_caller, call.env_files, call.caller.root).warnings
    if plan.env_files.overrules_loader:
        yield f"{spec.name} loads env files itself, but what is exported wins; `env_file = []` leaves them to it"
    for key, value in spec.env.items():
        # Only a name that is set counts, since a password may have a $ in it.
        if name := next((name for name in _BARE_VARIABLE.findall(value) if name in known), None):
            yield f"env.{key} of {spec.name} keeps ${name} as it is; in an env file, it is filled in"
    for text in plan.service.watch.globs if plan.service.watch else ():
        bases = [globs.split(each).base for each in globs.alternatives(text)]
        if not any(os.path.exists(os.path.join(spec.workspace, base)) for base in bases):
            yield f"{spec.name} watches {text}, but there is no {bases[0]} yet"


async def on_port(jobs: JobTable, plan: ServicePlan) -> list[str]:
    """Say why a service has another port than the one that it asks for."""
    if not (plan.wish and plan.service.serves_port) or plan.wish == plan.service.port:
        return []
    listener = await other_listener(jobs, plan.wish)
    why = f"since {listener}" if listener else f"as {plan.wish} was taken"
    return [f"{plan.name} has port {plan.service.port}, {why}"]
