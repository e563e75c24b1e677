"""Who makes a call, where it runs, and what its jobs take from it. Job files store these: only add fields."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from prockeep.model.errors import ProckeepError

ENDS_WITH_SANDBOX = "cannot outlive this sandbox"  # in a reply's `note`
_USE_MCP = "use prockeep's MCP server, which agents run outside their sandbox"
FOR_A_LASTING_JOB = f"for a job that lasts, {_USE_MCP}"

HOOK_VARIABLE = "PROCKEEP_HOOK"  # holds a hook's name in its job; the names of its other variables begin with this


@dataclass(frozen=True)
class Context:
    resources: dict[str, Any]  # limits, niceness and scheduling, which a parent can set for its child
    isolation: dict[str, str]  # namespaces, groups and the like, which a child gets only by descent
    confinements: list[str] = field(default_factory=list)  # the parts of `isolation` that hold it in
    sandbox: str | None = None  # the kind of one that takes all of its processes with it when it ends

    def is_well_formed(self) -> bool:
        return (type(self.resources), type(self.isolation), type(self.confinements)) == (dict, dict, list)

    def sandbox_note(self, subject: str) -> str | None:
        where = f"({self.sandbox}), which may end with this command"
        return self.sandbox and f"{subject} {ENDS_WITH_SANDBOX} {where}: {FOR_A_LASTING_JOB}"


def sandboxed(problem: str) -> ProckeepError:
    return ProckeepError("sandboxed", problem, f"{_USE_MCP}, or have this command run outside the sandbox")


class ProcessId(NamedTuple):
    """Identifies a process. The start time tells it from a later one with the same PID."""

    pid: int
    started: int


@dataclass(frozen=True)
class Lending:
    """How the caller of a foreground run lends its descriptors."""

    socket: str  # the key of the one on which it listens
    input_name: str | None = None  # set if it has input for the job, or may have
    input_key: str = ""  # tells that input from another
    has_output: bool = False  # it takes the output itself, and should not wait for the store
    is_merged: bool = False  # its stderr goes into its stdout


@dataclass(frozen=True, repr=False)  # its variables may hold secrets
class Inherited:
    """What a job takes from its caller. It lies in a private file while the job is live, never in the database."""

    environment: dict[str, str]
    umask: int
    open_files: int
    stdin: str = ""
    context: Context | None = None  # a job file of release 1.0 has none
    fork_server: str = ""  # the key of one that can give that context; it stays while a job's file names it
    shadowed: dict[str, str | None] = field(default_factory=dict)  # the caller's values of the job's own variables
    lending: Lending | None = None

    @property
    def from_caller(self) -> dict[str, str]:
        """The environment without the job's env files and own variables."""
        return {name: value for name, value in (self.environment | self.shadowed).items() if value is not None}


@dataclass(frozen=True, repr=False, eq=False)  # its variables may hold secrets
class Caller:
    workspace: str | None  # None sees every workspace
    cwd: str = "/"
    who: str = "a client"
    inherited: Inherited | None = None
    reader: str | None = None
    agent: ProcessId | None = None
    root: str = ""  # set by the supervisor: the prefix under which it sees the files that the caller sees
    brief: bool = False  # it uses the brief form
    for_model: bool = False  # a model reads its answers, as it does those of the brief form
    environment: dict[str, str] = field(default_factory=dict)  # for a model: tells secrets in history that is unmasked
