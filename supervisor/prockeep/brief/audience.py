"""Hints in the words of the front-end that shows them. They are written with `backticks` around what to call."""

import re
from enum import Enum, auto

from prockeep import lazy

_VERBS = frozenset({"run", "start", "wait", "send", "read", "search", "status", "history", "stop"})
# The arguments that hints name. Any other word is left alone: it is a command, or a key of the settings.
_FLAGS = frozenset(
    {"abandoned", "after", "before", "cursor", "detect", "digest", "everywhere", "fleet", "from_line", "pty", "replace"}
    | {"all", "cols", "context", "count", "ended", "eof", "force", "group_by", "idle", "max_wait", "rows", "where"}
    | {"workspace"}
)
_TOOL_FOR = {"ps": "status", "why": "status", "logs": "read"}
_QUOTED = lazy.regex(r"`([a-z_]+)(?:=([\w./-]+))?`")
_COMMAND = lazy.regex(r"`prockeep ([a-z]+)(?: (j\d+))?`")


class Audience(Enum):
    CLI = auto()
    MCP = auto()

    def hint(self, text: str) -> str:
        return _QUOTED.sub(_as_command, text) if self is Audience.CLI else _COMMAND.sub(_as_tool, text)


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
    tool = _TOOL_FOR.get(found[1], found[1])
    if tool not in _VERBS:  # only a person at a shell can do it
        return found[0]
    return f"`{tool}` with `job={found[2]}`" if found[2] else f"`{tool}`"
