"""prockeep's entry in a client's table of servers."""

import os
import re
from collections.abc import Mapping
from typing import Any

from prockeep.client.admin import lasting
from prockeep.client.admin.mcp_clients import McpClient
from prockeep.client.admin.own_command import OwnCommand
from prockeep.client.admin.server_environment import PATH_VARIABLE, saved_path
from prockeep.model.errors import ProckeepError

_LAUNCHER = re.compile(r"uvx?|pipx|python[\d.]*")


class ServerEntry:
    def __init__(self, client: McpClient, command: OwnCommand, home: str | None) -> None:
        self._client, self._command, self._home = client, command, home
        for word in (*command.words, home or ""):
            if not self._can_hold(word):
                message = f"{client.file} cannot hold {word!r}: the client would not read it as it is written"
                raise ProckeepError("bad_config", message, "move that to a path with no $ and no unprintable character")
        folders = lasting.tool_folders()
        self._folders = [each for each in folders if self._can_hold(each)]
        self.left_out = [each for each in folders if each not in self._folders]

    def _can_hold(self, text: str) -> bool:
        return text.isprintable() and not (self._client.expands and re.search(self._client.expands, text))

    def over(self, old: Mapping[str, Any]) -> dict[str, Any]:
        """Return the keys to set in the entry `old`. What the user has added to them stays."""
        client, (program, *args) = self._client, self._command.words
        entry: dict[str, Any] = {"type": "stdio"} if client.needs_type else {}
        entry |= {"command": program, "args": [*args, *_server_args(old)], "env": self._env(_get(old, "env", dict))}
        if client.forwarded:
            names = _get(old, "env_vars", list)
            entry["env_vars"] = [*names, *(name for name in client.forwarded if name not in names)]
        if self._command.origin:
            entry |= {name: value for name, value in client.slow_start.items() if name not in old}
        return entry

    def _env(self, old: dict[str, Any]) -> dict[str, Any]:
        defaults = dict(self._client.env)
        if self._client.forwards_nothing and (socket := lasting.agent_socket()):
            defaults["SSH_AUTH_SOCK"] = socket
        ours = {PATH_VARIABLE: saved_path(self._folders)}
        if self._home:  # most clients drop the variable, so it is spelt out
            ours["PROCKEEP_HOME"] = self._home
        return old | {name: value for name, value in defaults.items() if name not in old} | ours


def _get(old: Mapping[str, Any], name: str, kind: type) -> Any:
    value = kind() if old.get(name) is None else old[name]
    if not isinstance(value, kind):
        raise ValueError(f"{name} in prockeep's entry is not a {'list' if kind is list else 'table'}")
    return value


def _server_args(old: Mapping[str, Any]) -> list[Any]:
    """Return prockeep's own arguments, with any flags that the user added, whichever installation they were for."""
    args, program = _get(old, "args", list), os.path.basename(str(old.get("command")))
    if "mcp" not in args or not (program == "prockeep" or _LAUNCHER.fullmatch(program)):
        return ["mcp", "--brief"]
    if program != "prockeep":
        end = args.index("mcp")
        start = max((at + 1 for at in range(end) if args[at] == "prockeep"), default=end)
        args = args[start:]  # what comes before belongs to the launcher
    return list(args) if "--brief" in args else [*args, "--brief"]
