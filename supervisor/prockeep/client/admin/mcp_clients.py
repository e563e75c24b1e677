"""What differs between the MCP clients that `setup` knows."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from prockeep.client.admin.server_environment import CWD_VARIABLE

_BRACED = r"\$\{"


@dataclass(frozen=True)
class McpClient:
    file: str  # in the workspace, unless it is absolute or starts with ~
    key: str = "mcpServers"  # of its table of servers
    needs_type: bool = False
    expands: str | None = None  # a pattern for what it takes as a variable; none of them documents an escape
    env: Mapping[str, str] = field(default_factory=dict)  # in its own syntax for variables
    forwarded: tuple[str, ...] = ()  # for `env_vars`
    forwards_nothing: bool = False
    slow_start: Mapping[str, Any] = field(default_factory=dict)  # keys that give the server time to be installed


def mcp_client(name: str) -> McpClient:
    desktop = "~/Library/Application Support" if sys.platform == "darwin" else "~/.config"
    return {
        # Claude Code and VS Code pass their whole environment, and start the server in the project.
        "claude-code": McpClient(".mcp.json", expands=_BRACED),
        "vscode": McpClient(".vscode/mcp.json", "servers", needs_type=True, expands=_BRACED),
        # Cursor promises neither an environment nor a directory, and documents no `cwd`.
        "cursor": McpClient(
            ".cursor/mcp.json",
            needs_type=True,
            expands=_BRACED,
            env={"SSH_AUTH_SOCK": "${env:SSH_AUTH_SOCK}", CWD_VARIABLE: "${workspaceFolder}"},
        ),
        # Gemini CLI drops a variable with AUTH in its name, unless `env` names it.
        "gemini": McpClient(".gemini/settings.json", expands=r"\$[\w{]", env={"SSH_AUTH_SOCK": "$SSH_AUTH_SOCK"}),
        "claude-desktop": McpClient(f"{desktop}/Claude/claude_desktop_config.json", forwards_nothing=True),
        "codex": McpClient(
            f"{os.environ.get('CODEX_HOME') or '~/.codex'}/config.toml",
            "mcp_servers",
            forwarded=("SSH_AUTH_SOCK",),
            slow_start={"startup_timeout_sec": 120},
        ),
    }[name]
