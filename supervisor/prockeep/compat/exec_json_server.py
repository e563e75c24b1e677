"""`exec-json-mcp`: exec-json as an MCP server."""

import json
from functools import partial
from typing import Any

import mcp_types as types

from prockeep.client.client import Client
from prockeep.compat.exec_json import ExecJsonOptions, execute, refusal
from prockeep.mcp import serving
from prockeep.model.errors import ProckeepError

_DESCRIPTION = "Run a command with retries and a time limit; get its output and its JSON, checked by a schema"


def _run_command(client: Client, given: dict[str, Any]) -> types.CallToolResult:
    try:
        report = execute(client, ExecJsonOptions({"cmd": ""} | given | {"schema": given.get("schema") or None}))
    except ProckeepError as error:
        report = refusal(error.message, error.hint)
    return serving.result(json.dumps(report, indent=2), report)


def main() -> None:
    tool = serving.plain_tool("run_command", _DESCRIPTION, ExecJsonOptions, _run_command)
    serving.serve_tools("exec-json", [tool], partial(Client, caller="exec-json-mcp", reader=False))
