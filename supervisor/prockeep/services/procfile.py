"""Procfiles: one `name: command` on each line, run as foreman would run them."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from prockeep.config.env_files import EnvReader
from prockeep.config.files import bad_config, read_text
from prockeep.config.project_env import shared_env_files
from prockeep.model import options as kinds
from prockeep.model.errors import ProckeepError
from prockeep.services.options import AUTO

PROCFILES = ("Procfile.dev", "Procfile")  # in the order of preference
RELEASE_STEPS = ("release", "postdeploy")  # a platform runs these once for each deployment

_ENTRY = re.compile(r"([A-Za-z0-9_.-]+)[ \t]*:(.*)")
_BASE_PORT = 5000  # foreman gives the Nth process this port plus 100 N
_PORT_STEP = 100
_COMMENT = re.compile(r"(?m)(?<!\S)#.*")
_RUNNER = r"(?:foreman|overmind|hivemind|honcho)\b.{0,200}?(?<!\S)"
_PORT_IN_SCRIPT = re.compile(rf"""(?:\bPORT["'\] |]*(?::?[-=]) ?["']?|{_RUNNER}(?:-p|--port)[ =])(\d+)""")
_ENV_IN_SCRIPT = re.compile(rf"{_RUNNER}(?:-e|--env)[ =]([\w./,-]+)")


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
    script = launch_script(path)
    named = found[1].split(",") if (found := _ENV_IN_SCRIPT.search(script)) else []
    env_files = {"env_file": files} if (files := [each for each in named if each != os.devnull]) else {}
    ports = iter(range(_first_port(path, script, environment, reader), 1 << 16, _PORT_STEP))
    return {
        name: {
            "command": command,
            "restart": "no" if name in RELEASE_STEPS else "on-failure",
            "port": next(ports, AUTO),
            "env": {"PS": f"{name}.1"},
            **env_files,
        }
        for name, command in parse_procfile(read_text(path), path).items()
    }


def _first_port(path: str, script: str, environment: Mapping[str, str], reader: EnvReader | None) -> int:
    folder, source = os.path.dirname(path), path
    port = environment.get("PORT") or ((found := _PORT_IN_SCRIPT.search(script)) and found[1])
    if reader:
        files = shared_env_files(folder, environment, reader)
        if setting := [each for each in files if "PORT" in reader.names_in([each])]:
            port, source = reader.load(files, environment).values.get("PORT") or port, setting[-1]
    try:
        return kinds.PORT.parse(port or _BASE_PORT)
    except ValueError as error:
        raise bad_config(source, "PORT", "this is no port", str(error)) from None


def launch_script(path: str) -> str:
    """Give the code of the `bin/dev` that starts a Procfile, if there is one. Rails writes such a script."""
    with suppress(ProckeepError):
        script = _COMMENT.sub("", read_text(f"{os.path.dirname(path)}/bin/dev"))
        if os.path.basename(path) in script:
            return script
    return ""
