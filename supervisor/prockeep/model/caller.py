"""Who makes a call, and what its jobs take from it. These are sent and stored as JSON: add fields, never change one."""

from typing import NamedTuple

from prockeep.model.context import Context
from prockeep.model.values import Value, field

HOOK_VARIABLE = "PROCKEEP_HOOK"  # holds a hook's name in its job; the names of its other variables begin with this


class ProcessId(NamedTuple):
    """Identifies a process. The start time tells it from a later one with the same PID."""

    pid: int
    started: int


class Lending(Value):
    """How the caller of a foreground run lends its descriptors."""

    socket: str  # the key of the one on which it listens
    input_name: str | None = None  # set if it has input for the job, or may have
    input_key: str = ""  # tells that input from another
    has_output: bool = False  # it takes the output itself, and should not wait for the store
    is_merged: bool = False  # its stderr goes into its stdout


class Inherited(Value):
    """What a job takes from its caller. It lies in a private file while the job is live, never in the database."""

    environment: dict[str, str]
    umask: int
    open_files: int
    stdin: str = ""
    context: Context | None = None  # release 1.0 gives none
    fork_server: str = ""  # the key of one that can give that context; it stays while a job's file names it
    shadowed: dict[str, str | None] = field(default_factory=dict)  # the caller's values of the job's own variables
    lending: Lending | None = None

    @property
    def from_caller(self) -> dict[str, str]:
        """The environment without the job's env files and own variables."""
        return {name: value for name, value in (self.environment | self.shadowed).items() if value is not None}


class Caller(Value):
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
