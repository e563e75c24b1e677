"""Where and under which limits a process runs. It is stored in job files as JSON: add fields, never change one."""

from typing import Any

from prockeep.model.errors import ProckeepError
from prockeep.model.values import Value, field

ENDS_WITH_SANDBOX = "cannot outlive this sandbox"  # in a reply's `note`
_USE_MCP = "use prockeep's MCP server, which agents run outside their sandbox"
FOR_A_LASTING_JOB = f"for a job that lasts, {_USE_MCP}"


class Context(Value):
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
