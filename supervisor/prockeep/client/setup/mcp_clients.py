"""The MCP clients that `setup` knows, and the entry that it writes for prockeep."""

import os
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from prockeep.client.setup import lasting
from prockeep.client.setup.own_command import OwnCommand
from prockeep.client.setup.server_environment import CWD_VARIABLE, PATH_VARIABLE, saved_path
from prockeep.model.errors import ProckeepError

_BRACED = r"\$\{"

_STDIO = {"type": "stdio"}
_LAUNCHER = re.compile(r"uvx?|pipx|python[\d.]*")


@dataclass(frozen=True)
class McpClient:
    file: str  # in the workspace, unless it is absolute or starts with ~
    key: str = "mcpServers"  # of its table of servers
    other_files: tuple[str, ...] = ()  # which it reads too, and which are used if only they exist
    fixed: Mapping[str, Any] = field(default_factory=dict)  # keys of every entry
    defaults: Mapping[str, Any] = field(default_factory=dict)  # keys that the user may change
    has_one_list: bool = False  # its `command` holds the arguments too, and its variables are `environment`
    expands: str | None = None  # a pattern for what it takes as a variable; none of them documents an escape
    env: Mapping[str, str] = field(default_factory=dict)  # in its own syntax for variables
    forwarded: tuple[str, ...] = ()  # for `env_vars`
    forwards_nothing: bool = False
    slow_start: Mapping[str, Any] = field(default_factory=dict)  # keys that give the server time to be installed


def mcp_client(name: str) -> McpClient:
    desktop = "~/Library/Application Support" if sys.platform == "darwin" else "~/.config"
    return {
        # Claude Code and VS Code pass their whole environment, and start the server in the project.
        # Without `alwaysLoad`, Claude Code shows its model only the tools' names.
        "claude-code": McpClient(".mcp.json", expands=_BRACED, defaults={"alwaysLoad": True}),
        "vscode": McpClient(".vscode/mcp.json", "servers", fixed=_STDIO, expands=_BRACED),
        # Cursor promises neither an environment nor a directory, and documents no `cwd`.
        "cursor": McpClient(
            ".cursor/mcp.json",
            fixed=_STDIO,
            expands=_BRACED,
            env={"SSH_AUTH_SOCK": "${env:SSH_AUTH_SOCK}", CWD_VARIABLE: "${workspaceFolder}"},
        ),
        # Gemini CLI drops a variable with AUTH in its name, unless `env` names it.
        "gemini": McpClient(".gemini/settings.json", expands=r"\$[\w{]", env={"SSH_AUTH_SOCK": "$SSH_AUTH_SOCK"}),
        "opencode": McpClient(
            "opencode.json",
            "mcp",
            ("opencode.jsonc",),
            {"type": "local"},
            has_one_list=True,
            expands=r"\{(?:env|file):",
        ),
        "claude-desktop": McpClient(f"{desktop}/Claude/claude_desktop_config.json", forwards_nothing=True),
        "codex": McpClient(
            f"{os.environ.get('CODEX_HOME') or '~/.codex'}/config.toml",
            "mcp_servers",
            forwarded=("SSH_AUTH_SOCK",),
            slow_start={"startup_timeout_sec": 120},
        ),
    }[name]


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
        entry = {**client.fixed, **{name: value for name, value in client.defaults.items() if name not in old}}
        if client.has_one_list:
            words = _get(old, "command", list) or [""]
            command = [program, *args, *_server_args({"command": words[0], "args": words[1:]})]
            return entry | {"command": command, "environment": self._env(_get(old, "environment", dict))}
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
