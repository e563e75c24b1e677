"""What `up` has to say beside its jobs: likely mistakes in the file, and what went otherwise than it asks."""

import os

from prockeep.config import globs
from prockeep.config.env_files import literal_references, literal_variable
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.services.plans import ServicePlan
from prockeep.daemon.waits.listeners import other_listener
from prockeep.model.record import Spec


def on_definition(spec: Spec, known: dict[str, str]) -> list[str]:
    """Warn of variables that are not filled in, and of watched paths that do not exist."""
    found = [warning for path in spec.env_files for warning in literal_references(path, known)]
    for key, value in spec.env.items():
        if name := literal_variable(value, known):
            found.append(f"env.{key} of {spec.name} keeps ${name} as it is; in an env file, ${{{name}}} is filled in")
    for text in spec.service.watch.globs if spec.service and spec.service.watch else ():
        bases = [globs.split(each).base for each in globs.alternatives(text)]
        if not any(os.path.exists(os.path.join(spec.workspace, base)) for base in bases):
            found.append(f"{spec.name} watches {text}, but there is no {bases[0]} yet")
    return found


async def on_port(jobs: JobTable, plan: ServicePlan) -> list[str]:
    """Say why a service has another port than the one that it asks for."""
    if not (plan.wish and plan.service.serves_port) or plan.wish == plan.service.port:
        return []
    listener = await other_listener(jobs, plan.wish)
    why = f"since {listener}" if listener else f"as {plan.wish} was taken"
    return [f"{plan.name} has port {plan.service.port}, {why}"]
