"""`mcp_procman`: `ProcessManager`'s twelve methods as MCP tools."""

import inspect
import json
from contextlib import suppress
from functools import partial
from typing import Any

import mcp_types as types

from prockeep.client.client import Client
from prockeep.compat.procman import ProcessManager
from prockeep.mcp import serving
from prockeep.model import options as kinds
from prockeep.model.errors import ProckeepError
from prockeep.model.options import Kind, Option

_DESCRIPTIONS = {
    "process_start": "Start a command, given as a list; returns a status and the PID",
    "process_status": "A process's command, state and last five lines",
    "process_kill": "End a process with its tree",
    "process_remove": "End a process, and forget it",
    "process_list": "Each process's PID, command and state",
    "stdio_send_line": "Write a line to a process's stdin",
    "stdio_send_chars": "Write characters to a process's stdin, with no newline",
    "stdio_get_lines": "A process's last lines",
    "stdio_search_lines": "A process's last matching lines; search_type is string, regex or wildcard",
    "all_search": "The last matching lines of every process; search_type is string, regex or wildcard",
    "all_kill": "End every process",
    "all_remove": "Forget every process that has ended",
}


def _command(value: object) -> object:
    """Decode a list that came as JSON text. Whatever is no list gets the method's own error."""
    with suppress(ValueError):
        return json.loads(value) if isinstance(value, str) and value.startswith("[") else value
    return value


_KINDS: dict[object, Kind[Any]] = {
    int: kinds.integer(-(1 << 53), 1 << 53),
    float: kinds.DURATION,
    str: kinds.INPUT,
    list[str]: Kind("", "array", _command),
}


def _arguments(name: str) -> type[kinds.Arguments]:
    """Declare a tool's arguments from the signature of its method."""
    parameters = list(inspect.signature(getattr(ProcessManager, name)).parameters.values())[1:]
    options: dict[str, Option[Any]] = {
        each.name: Option(_KINDS[each.annotation], "", None, required=each.default is each.empty) for each in parameters
    }
    return type(name, (kinds.Arguments,), options)


def _handle(
    manager: ProcessManager, name: str, arguments: type[kinds.Arguments], _: Client, given: dict[str, Any]
) -> types.CallToolResult:
    try:
        answer = getattr(manager, name)(**arguments(given).given())
    except ProckeepError as error:
        answer = f"failed: {error}"
    return serving.result(answer if isinstance(answer, str) else json.dumps(answer, ensure_ascii=False))


def main() -> None:
    manager, tools = ProcessManager(name="mcp_procman"), []
    for name, description in _DESCRIPTIONS.items():
        arguments = _arguments(name)
        tools.append(serving.plain_tool(name, description, arguments, partial(_handle, manager, name, arguments)))
    serving.serve_tools("mcp_process_manager", tools, Client)
