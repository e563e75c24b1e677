"""How a job that is reused differs from the one that was asked for."""

from typing import NamedTuple

from prockeep.config.env_files import read_env_file
from prockeep.model.caller import Inherited
from prockeep.model.job_options import JobOptions
from prockeep.model.record import Origin, Spec
from prockeep.system import contexts
from prockeep.system.process import MOUNTS, NETWORK
from prockeep.text.printable import shortened


class JobSetting(NamedTuple):
    """All that a job is started with."""

    spec: Spec
    inherited: Inherited
    origin: Origin


def note_on_differences(request: JobOptions, wanted: JobSetting, running: JobSetting, root: str) -> str | None:
    """Name the variables and the given options that the running job has otherwise. No value is shown."""
    from_files = (name for path in wanted.spec.env_files for name in read_env_file(root + path, {}))
    names = {*wanted.spec.env, *running.spec.env, *from_files}
    variables = sorted(
        name for name in names if wanted.inherited.environment.get(name) != running.inherited.environment.get(name)
    )
    given = (name for name in vars(request.stored) if name in request.given())
    differing = [name for name in given if getattr(wanted.spec, name) != getattr(running.spec, name)]
    if request.tied_to and wanted.origin.tied_to != running.origin.tied_to:
        differing.append("tied_to")
    if (theirs := wanted.inherited.context) and (its := running.inherited.context):
        differing += [name for name in contexts.other_isolation(its, theirs) if name in (NETWORK, MOUNTS)]
    if variables:
        differing.insert(0, f"env ({shortened(', '.join(variables), 120)})")
    if not differing:
        return None
    return f"the running job differs in {', '.join(differing)}, and keeps its own: pass `replace` to start it anew"
