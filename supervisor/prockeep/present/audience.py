"""Hints and refusals in the words of the front-end that shows them. A hint has `backticks` around what to call."""

import re
from collections.abc import Sequence
from enum import Enum, auto

from prockeep.model.errors import Notice, ProckeepError
from prockeep.text.printable import one_line, printable

_VERBS = frozenset({"run", "start", "wait", "send", "read", "search", "status", "history", "stop"})
# The arguments that hints name. Any other word is left alone: it is a command, or a key of the settings.
_FLAGS = frozenset(
    {"abandoned", "after", "before", "cursor", "detect", "digest", "everywhere", "fleet", "from_line", "pty", "replace"}
    | {"all", "cols", "context", "count", "ended", "eof", "force", "group_by", "idle", "max_wait", "rows", "where"}
    | {"limit", "workspace"}
)
_TOOL_FOR = {"ps": "status", "why": "status", "logs": "read"}
_QUOTED = r"`([a-z_]+)(?:=([\w./-]+))?`"
_COMMAND = r"`prockeep ([a-z]+)(?: (j\d+))?`"


class Audience(Enum):
    CLI = auto()
    MCP = auto()

    def hint(self, text: str) -> str:
        return re.sub(_QUOTED, _as_command, text) if self is Audience.CLI else re.sub(_COMMAND, _as_tool, text)

    def refusal(self, error: ProckeepError) -> str:
        """Put an error in the brief form."""
        first, _, rest = printable(error.message).partition("\n")
        header = f"error {error.code}: {first.removesuffix('.')}; {one_line(self.hint(error.hint))}"
        return notice_lines(error.notices) + header + (f"\n{rest}" if rest else "")


def notice_lines(notices: Sequence[Notice]) -> str:
    return "".join(f"! {notice.text}\n" for notice in notices)


def _as_command(found: re.Match[str]) -> str:
    name, value = found.groups()
    if name in _VERBS:
        return f"`prockeep {'logs' if name == 'read' else name}`"
    if name == "keys":
        return "`--key`"
    if name not in _FLAGS:
        return found[0]
    return f"`--{name.replace('_', '-')}{f' {value}' if value else ''}`"


def _as_tool(found: re.Match[str]) -> str:
    if found[1] == "stacks" and found[2]:
        return f"`status` with `job={found[2]}` and `stacks`"
    tool = _TOOL_FOR.get(found[1], found[1])
    if tool not in _VERBS:  # only a person at a shell can do it
        return found[0]
    return f"`{tool}` with `job={found[2]}`" if found[2] else f"`{tool}`"
