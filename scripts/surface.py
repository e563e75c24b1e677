"""Print the installed release's public surface, one fact on each line.

A later release may add facts, but a fact that goes is a broken promise: tests/upgrade compares the lists.
"""

import asyncio
import dataclasses
import inspect
import json
import os
import pkgutil
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from importlib import import_module, metadata
from pathlib import Path

import click
import mcp

import mcp_process_manager
import prockeep
from prockeep.cli.app import app
from prockeep.compat import pty
from prockeep.config.settings import KEYS_OF_TABLES
from prockeep.fleet.settings import FleetSettings
from prockeep.model import requests, results
from prockeep.model.jobs import State
from prockeep.services.options import ServiceOptions

_BIN = Path(sys.executable).parent
_PROGRAM = {"command": "sh", "args": ["-c", "echo hi"]}
# For each MCP server, calls that between them get every shape of reply.
_CALLS = {
    "prockeep mcp": [
        ("run", {"command": "echo error: [1]; echo '[2]'; exit 1", "name": "failed", "schema": '{"type": "object"}'}),
        ("start", {"command": "cat", "name": "cat", "pty": True, "until_input": True}),
        ("send", {"job": "cat", "text": "hi"}),
        ("wait", {"job": "cat", "max_wait": 0}),
        ("wait", {"job": "missing"}),
        ("read", {"job": "cat"}),
        ("read", {"job": "cat", "screen": True}),
        ("search", {"pattern": "hi", "limit": 1}),
        *((tool, job) for tool in ("status", "history") for job in ({}, {"job": "cat"}, {"job": "failed"})),
        ("manage", {"action": "resize", "job": "cat", "rows": 5}),
        ("manage", {"action": "signal", "job": "cat", "signal": "CONT"}),
        ("manage", {"action": "restart", "job": "cat"}),
        ("manage", {"action": "up"}),
        ("manage", {"action": "down"}),
        ("stop", {"job": "cat"}),
        ("manage", {"action": "remove", "job": "cat"}),
    ],
    "exec-mcp": [("exec_process", _PROGRAM), ("run_command", _PROGRAM)],
    "exec-json-mcp": [("run_command", {"cmd": "false", "retries": 0})],
    "mcp_procman": [],
}


def commands() -> Iterator[str]:
    yield from (f"program {each.name}" for each in metadata.distribution("prockeep").entry_points)
    root = click.Context(app)
    for command in (app, *(app.get_command(root, name) for name in app.list_commands(root))):
        yield (prefix := f"cli {command.name}")
        for position, argument in enumerate(each for each in command.params if isinstance(each, click.Argument)):
            yield f"{prefix} argument {position}"
            yield from (f"{prefix} argument {position} may be {each}" for each in getattr(argument.type, "choices", ()))
            yield from [f"{prefix} argument {position} is optional"] * (not argument.required)
            yield from [f"{prefix} argument {position} repeats"] * (argument.nargs == -1)
        for flag in (each for each in command.params if isinstance(each, click.Option)):
            takes = "" if flag.is_flag else " VALUE..." if flag.multiple else " VALUE"
            yield from (f"{prefix} {spelling}{takes}" for spelling in flag.opts + flag.secondary_opts)
    for program in ("exec-json", "exec-mcp"):
        text = subprocess.run([_BIN / program, "--help"], capture_output=True, text=True, check=True).stdout
        yield from (f"cli {program} {flag}" for flag in re.findall(r"--[a-z-]+", text))


def _signature(name: str, function: object) -> Iterator[str]:
    yield name
    for position, each in enumerate(inspect.signature(function).parameters.values()):
        place = f"{position} " if each.kind is each.POSITIONAL_OR_KEYWORD else ""
        yield f"{name}({place}{each.name})"
        yield from [f"{name}({each.name}={each.default!r})"] * (each.default is not each.empty)


def _members(name: str, value: object) -> Iterator[str]:
    if inspect.isfunction(value):
        yield from _signature(name, value)
        return
    yield name
    if dataclasses.is_dataclass(value):
        yield from (f"{name}.{field.name}: {_type_name(field.type)}" for field in dataclasses.fields(value))
    elif inspect.isclass(value):
        yield from _signature(f"{name}.__init__", value.__init__)
    for member, each in vars(value).items():
        if inspect.isfunction(each) and (member[0] != "_" or member in ("__enter__", "__exit__")):
            yield from _signature(f"{name}.{member}", each)
        elif isinstance(each, property) and member[0] != "_":
            yield f"{name}.{member}"


def _type_name(hint: object) -> str:
    return re.sub(r"[\w.]+\.", "", hint.__name__ if inspect.isclass(hint) else str(hint))


def python() -> Iterator[str]:
    for module in (prockeep, pty, mcp_process_manager):
        for name in module.__all__:
            yield from _members(f"python {module.__name__}.{name}", getattr(module, name))
    for module in pkgutil.iter_modules(results.__path__, f"{results.__name__}."):
        for name, value in vars(import_module(module.name)).items():
            if dataclasses.is_dataclass(value):
                yield from _members(f"result {name}", value)
    yield from (f"state {state}" for state in State)


def options() -> Iterator[str]:
    """The keywords of `Client`'s methods, and the keys of users' files."""
    others = {"export": requests.Export, "redact": requests.Redact, "setup": requests.Setup, "service": ServiceOptions}
    others |= {"scope": requests.FleetScope, "fleet": FleetSettings, **KEYS_OF_TABLES}
    for operation, kind in (requests.BY_OP | others).items():
        for name, option in kind.options.items():
            default = option.default.decode() if isinstance(option.default, bytes) else option.default
            yield f"option {operation} {name}"
            yield from [f"option {operation} {name} defaults to {default!r}"] * (not option.required)
            yield from (f"option {operation} {name} may be {choice}" for choice in option.kind.choices)


def _fields(value: object, path: str) -> Iterator[str]:
    if isinstance(value, dict):
        for name, each in value.items():
            yield f"{path}.{name}"
            yield from _fields(each, f"{path}.{name}")
    elif isinstance(value, list):
        yield from (field for each in value for field in _fields(each, f"{path}[]"))


async def tools(server: str, folder: str) -> list[str]:
    program, *arguments = server.split()
    environment = {**os.environ, "PROCKEEP_HOME": f"{folder}/home", "PROCKEEP_WORKSPACE": folder}
    launch = mcp.StdioServerParameters(command=str(_BIN / program), args=arguments, env=environment, cwd=folder)
    facts = []
    async with mcp.Client(launch) as session:
        for tool in (await session.list_tools()).tools:
            facts.append(prefix := f"mcp {program} {tool.name}")
            for name, schema in tool.input_schema["properties"].items():
                facts.append(f"{prefix} {name}: {schema['type']}")
                facts += [f"{prefix} {name} is optional"] * (name not in tool.input_schema.get("required", ()))
                facts += [f"{prefix} {name} may be {choice}" for choice in schema.get("enum", ())]
        for tool, given in _CALLS[server]:
            result = await session.call_tool(tool, given)
            facts += _fields(result.structured_content, f"mcp {program} {tool} {json.dumps(given)} gives ")
        if program == "prockeep":
            templates = (await session.list_resource_templates()).resource_templates
            facts += [f"mcp resource {each.uri_template}" for each in templates]
    return facts


def surface() -> list[str]:
    facts = {*commands(), *python(), *options()}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "Procfile").write_text(f"web: '{sys.executable}' -m http.server $PORT --bind 127.0.0.1\n")
        client = prockeep.Client(f"{folder}/home", folder)
        try:
            for server in _CALLS:
                facts.update(asyncio.run(tools(server, folder)))
        finally:
            client.stop(all=True, grace=0)
            client.daemon("stop")
    return sorted(facts)


if __name__ == "__main__":
    print("\n".join(surface()))
