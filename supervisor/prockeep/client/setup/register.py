"""Adding the MCP server to a client's configuration."""

import os
import subprocess
import tomllib
from collections.abc import Iterator, Mapping
from functools import partial, reduce
from operator import getitem
from pathlib import Path
from shlex import quote
from typing import Any

import tomlkit

from prockeep.agents.adapters import ADAPTERS
from prockeep.client.place import expanded
from prockeep.client.setup import hooks, jsonc, lasting
from prockeep.client.setup.editing import edit_file
from prockeep.client.setup.mcp_clients import McpClient, ServerEntry, mcp_client
from prockeep.client.setup.own_command import OwnCommand, own_command
from prockeep.config.files import check_toml_size
from prockeep.home import Home
from prockeep.model import requests
from prockeep.model.results.admin import EditedFile, Registered

_NAME = "prockeep"
_GIT_TIME_LIMIT_S = 5


def set_up(request: requests.Setup, workspace: str, home: Home) -> Registered:
    name = request.client
    if request.remove_hook:
        unhooked = hooks.remove(name, hooks.file_of(name, workspace), home, request.dry_run)
        return Registered(name, **vars(unhooked), hook=unhooked)
    client, command = mcp_client(name), own_command()
    paths = [Path(workspace, expanded(each)) for each in (client.file, *client.other_files)]
    path, entry = (
        next(filter(Path.exists, paths), paths[0]),
        ServerEntry(client, command, None if home.is_default else home.path),
    )

    def add_hooks(dry_run: bool) -> EditedFile | None:
        if not (request.shell or request.hook):
            return None
        return hooks.add(name, hooks.file_of(name, workspace), command, home, dry_run, request.shell, request.hook)

    add_hooks(dry_run=True)  # a file that cannot be parsed is refused before any other changes
    edit = partial(_with_toml, path=path) if path.suffix == ".toml" else _with_json
    edited = edit_file(path, partial(edit, key=client.key, entry=entry), home, request.dry_run)
    return Registered(
        name,
        **vars(edited),
        hook=add_hooks(request.dry_run),
        recording=_recording(name) if request.shell else None,
        warnings=list(_warnings(client, command, entry, path)),
    )


def _recording(client: str) -> str:
    adapter = ADAPTERS[client]
    return (
        f"The hooks record each shell command of {adapter.title}, with its exit code and its output.\n"
        "Secrets are masked unless you have turned that off, and the output of a command that only reads is left out.\n"
        f"`prockeep setup {client} --remove-hook` takes them out again. {adapter.remark}"
    ).rstrip()


def _warnings(client: McpClient, command: OwnCommand, entry: ServerEntry, path: Path) -> Iterator[str]:
    if command.origin:
        yield (
            "prockeep runs from a cache, so after that is cleaned, the client must install it again as it starts. "
            f"To avoid the wait, install it with `uv tool install {quote(command.origin)}` or pipx, and run this again."
        )
    for folder in entry.left_out:
        yield f"The client's file cannot hold {folder!r}, so jobs may not find the programs in it."
    if client.forwards_nothing and os.environ.get("SSH_AUTH_SOCK") and not lasting.agent_socket():
        yield (
            "This client cannot forward SSH_AUTH_SOCK, and yours changes with each login. To use an SSH agent in jobs, "
            "name a fixed socket in the entry's env, or as IdentityAgent in ~/.ssh/config."
        )
    if _is_tracked(path):
        yield (
            f"git tracks {path.name}, and the entry holds paths of this machine. "
            'Before you commit it, change its command to "prockeep", which each user then needs on PATH.'
        )


def _is_tracked(path: Path) -> bool:
    if not any(os.path.exists(folder / ".git") for folder in path.parents):  # on a Mac, `git` may open an installer
        return False
    command = ["git", "-C", str(path.parent), "ls-files", "--error-unmatch", path.name]
    try:
        return subprocess.run(command, capture_output=True, timeout=_GIT_TIME_LIMIT_S).returncode == 0
    except (OSError, subprocess.TimeoutExpired):
        return False


def _changes(servers: object, entry: ServerEntry) -> Iterator[tuple[list[str], Any]]:
    """Yield each value that differs, with its path in the table of servers. The entry's other keys stay."""
    old = servers.get(_NAME) if isinstance(servers, Mapping) else None
    if not isinstance(old, Mapping) or "command" not in old:  # one for HTTP is replaced whole
        yield [_NAME], entry.over({})
        return
    for key, value in entry.over(old).items():
        if key in ("env", "environment") and old.get(key):  # one variable at a time, so that comments among them stay
            yield from (([_NAME, key, name], each) for name, each in value.items() if old[key].get(name) != each)
        elif old.get(key) != value:
            yield [_NAME, key], value


def _with_json(text: str, key: str, entry: ServerEntry) -> str:
    text = text if text.strip() else "{}\n"
    document = jsonc.parse(text)
    for path, value in _changes(document.get(key) if isinstance(document, dict) else None, entry):
        text = jsonc.with_value(text, [key, *path], value)
    return text


def _with_toml(text: str, key: str, entry: ServerEntry, path: Path) -> str:
    check_toml_size(text, str(path))
    document = tomlkit.parse(text)
    servers = document.setdefault(key, tomlkit.table(is_super_table=True))
    if not isinstance(servers, Mapping):
        raise ValueError(f"{key} is not a table")
    for (*tables, name), value in _changes(document.unwrap()[key], entry):
        reduce(getitem, tables, document[key])[name] = value
    edited = tomlkit.dumps(document)
    if _others(edited, key) != _others(text, key):  # beside dotted keys, tomlkit puts a table above later keys
        edited = f"{text.rstrip()}\n\n{tomlkit.dumps({key: {_NAME: document.unwrap()[key][_NAME]}})}"
    if _others(edited, key) != _others(text, key):
        raise ValueError("adding to it would change other settings")
    return edited.replace("\r\n", "\n").replace("\n", "\r\n") if "\r\n" in text else edited


def _others(text: str, key: str) -> dict[str, Any]:
    """Parse a TOML file, and leave prockeep's entry out."""
    document = tomllib.loads(text)
    return document | {key: {name: each for name, each in document.get(key, {}).items() if name != _NAME}}
