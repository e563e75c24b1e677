"""Procfiles: one `name: command` on each line, run as foreman would run them."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from prockeep.config import project_env
from prockeep.config.env_files import EnvReader
from prockeep.config.files import bad_config, read_text
from prockeep.config.service_options import AUTO
from prockeep.model import options as kinds
from prockeep.model.errors import ProckeepError

PROCFILES = ("Procfile.dev", "Procfile")  # in the order of preference
RELEASE_STEPS = ("release", "postdeploy")  # a platform runs these once for each deployment

_ENTRY = re.compile(r"([A-Za-z0-9_.-]+)[ \t]*:(.*)")
_BASE_PORT = 5000  # foreman gives the Nth process this port plus 100 N
_PORT_STEP = 100
_PORT_IN_SCRIPT = re.compile(r"""^[^#\n]*?(?:\bPORT="?(?:\$\{PORT:-)?|foreman start .*(?:-p|--port)[ =])(\d+)""", re.M)


def parse_procfile(text: str, path: str) -> dict[str, str]:
    commands: dict[str, str] = {}
    for number, line in enumerate(map(str.strip, text.split("\n")), start=1):
        if not line or line.startswith("#"):
            continue
        where = f"line {number}"
        entry = _ENTRY.fullmatch(line)
        if not entry:
            raise bad_config(path, where, "this is not `name: command`", "write it like `web: npm start`")
        name, command = entry[1], entry[2].strip()
        if not command:
            raise bad_config(path, where, f"{name} has no command", "write one after the colon")
        if name in commands:
            raise bad_config(path, where, f"{name} is defined twice", "rename or remove one of them")
        commands[name] = command
    return commands


def procfile_tables(path: str, environment: Mapping[str, str], reader: EnvReader | None) -> Mapping[str, Any]:
    """Turn a Procfile into the tables of a prockeep.toml. With no reader, its ports do not follow the env files."""
    ports = iter(range(_first_port(path, environment, reader), 1 << 16, _PORT_STEP))
    return {
        name: {
            "command": command,
            "restart": "no" if name in RELEASE_STEPS else "on-failure",
            "port": next(ports, AUTO),
            "env": {"PS": f"{name}.1"},
        }
        for name, command in parse_procfile(read_text(path), path).items()
    }


def _first_port(path: str, environment: Mapping[str, str], reader: EnvReader | None) -> int:
    folder, port, source = os.path.dirname(path), environment.get("PORT") or _port_in_script(path), path
    if reader:
        mode = project_env.mode_of(project_env.existing_files(folder, None), environment, reader)
        files = project_env.trusted(project_env.existing_files(folder, mode))
        if setting := [each for each in files if "PORT" in reader.names_in([each])]:
            port, source = reader.load(files, environment).values.get("PORT") or port, setting[-1]
    try:
        return kinds.PORT.parse(port or _BASE_PORT)
    except ValueError as error:
        raise bad_config(source, "PORT", "this is no port", str(error)) from None


def _port_in_script(path: str) -> str | None:
    """Find the port that `bin/dev` gives to foreman. Rails writes that script beside its Procfile.dev."""
    with suppress(ProckeepError):
        script = read_text(f"{os.path.dirname(path)}/bin/dev")
        if os.path.basename(path) in script and (found := _PORT_IN_SCRIPT.search(script)):
            return found[1]
    return None
