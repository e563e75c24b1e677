"""Running a command on a job's behalf, as a job of its own: a hook, or a stop command."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import chain, count

from prockeep.daemon.jobs.table import JobTable
from prockeep.model.caller import HOOK_VARIABLE, Inherited
from prockeep.model.errors import ProckeepError
from prockeep.model.jobs import job_id
from prockeep.model.record import Origin, Record, Spec


@dataclass(frozen=True)
class SideJob:
    """A command to run for another job.

    The facts and stdin never pass through a command line, so no output can become a command.
    """

    key: str  # the option that it comes from
    command: list[str]
    timeout: float
    request: str
    facts: Mapping[str, object] = field(default_factory=dict)
    stdin: str = ""


def side_name(record: Record, key: str) -> str:
    return f"{record.spec.name or job_id(record.id)}.{key}"


def fact_of(side_job: Record, fact: str) -> str:
    """Read one of the facts that a side job was started with."""
    return side_job.spec.env[_variable(fact)]


def _variable(fact: str) -> str:
    return f"{HOOK_VARIABLE}_{fact.upper()}"


def _variables(record: Record, side: SideJob) -> dict[str, str]:
    facts = {"job": job_id(record.id), "name": record.spec.name, "attempt": record.attempt, "pid": record.pid}
    return {_variable(fact): "" if each is None else str(each) for fact, each in {**facts, **side.facts}.items()}


def inherited_by(jobs: JobTable, record: Record, side: SideJob) -> Inherited:
    """Give a side job the environment and the context of its job."""
    if not (inherited := jobs.inherited_of(record.id)):
        raise ProckeepError("not_found", f"the file with the environment of {record.label} was deleted", "restart it")
    environment = inherited.environment | _variables(record, side) | {HOOK_VARIABLE: side_name(record, side.key)}
    return replace(inherited, environment=environment, stdin=side.stdin, lending=None)


async def start_side_job(jobs: JobTable, record: Record, side: SideJob) -> int:
    """Start a side job in the directory of its job. The caller has the turn."""
    spec, name, variables = record.spec, side_name(record, side.key), _variables(record, side)
    # A spec is stored, and a job's output must not get into another's record.
    stored_variables = {key: value for key, value in variables.items() if key != _variable("line")}
    taken = {each.name for each in jobs.active_in(spec.workspace) if each.live}
    names = chain([name], (f"{name}.{number}" for number in count(2)))
    own = Spec(
        side.command,
        spec.cwd,
        spec.workspace,
        name=next(each for each in names if each not in taken),
        env=spec.env | stored_variables,
        env_files=spec.env_files,
        stdin_open=False,
        timeout=side.timeout,
        brief=spec.brief,
        mask=spec.mask,
        stops_leftovers=True,  # or each run could add one, and no `down` would know them
        input=f"the output of {job_id(record.id)}" if side.stdin else None,
    )
    return await jobs.create(own, inherited_by(jobs, record, side), Origin(), side.request)
