"""Which of a project's env files a service gets.

What prockeep exports beats whatever the application loads. So it exports the files that override `.env` too, and
leaves a program that loads them all to do so itself.
"""

import json
import os
import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from glob import glob
from typing import NamedTuple

from prockeep.config.env_files import EnvReader
from prockeep.config.files import check_owner, read_text
from prockeep.model.errors import ProckeepError
from prockeep.model.record import Spec

_MODE_VARIABLES = ("NODE_ENV", "RAILS_ENV", "RACK_ENV", "APP_ENV")
_DEFAULT_MODE = "development"
_MODE_NAME = re.compile(r"[\w-]+")
_SET_IN_COMMAND = re.compile(r"""(?<!\S)(\w++)=["']?([\w-]++)""")
_MODE_FLAG = re.compile(r"\b(?:vite|rails)\s[^;&|]{0,200}?(?<!\S)(?:--mode|--environment|-e)[ =]([\w-]+)")
_PRODUCTION = re.compile(r"\b(?:next (?:build|start)|vite (?:build|preview))\b")
_PACKAGE_SCRIPT = re.compile(r"\b(?:npm|pnpm|yarn|bun)(?: run)? ([\w:.-]+)")
# Next.js and Vite also reload the files after an edit, which an exported value would outlast.
_LOADS_ITS_OWN = re.compile(
    r"\s*(?:(?:exec|env|npx|pnpm|yarn|bunx|\w+=\S*)\s+)*(?:\S*node_modules/\.bin/)?"
    r"(?:next|vite|dotenv|dotenvx)(?: [^;&|\n]*)?\s*"
)
_USED_VARIABLE = re.compile(r"(?:\$\{?|process\.env\.)(\w+)")


class ServiceEnvFiles(NamedTuple):
    exported: list[str]  # each overrides those before it
    left_to_it: list[str]


def env_files_of(spec: Spec, environment: Mapping[str, str], reader: EnvReader) -> ServiceEnvFiles:
    """Choose a job's env files, as they are now. Those that its options name come last."""
    if not (spec.service and spec.service.gets_project_env):
        return ServiceEnvFiles(spec.env_files, [])
    command, is_below = _command_of(spec), spec.cwd.startswith(f"{spec.workspace}/")
    folder = spec.cwd if is_below else spec.workspace
    is_its_own = is_below or (spec.cwd == folder and _loads_its_own(spec, command))
    plain_files = [] if is_its_own and not is_below else existing_files(spec.workspace, None)
    mode = _mode_in(command) or _mode_among(spec.env) or mode_of(plain_files, environment, reader)
    shared, near = existing_files(spec.workspace, mode) if is_below else [], existing_files(folder, mode)
    if near and is_its_own:
        needed = reader.names_in([*shared, *filter(os.path.exists, spec.env_files)]) | _used_by(command, folder)
        if not ((needed := needed - spec.env.keys()) and needed & reader.names_in(near)):
            return ServiceEnvFiles(_with_named(shared, spec), near)
    return ServiceEnvFiles(_with_named([*shared, *near], spec), [])


def existing_files(folder: str, mode: str | None) -> list[str]:
    """List a folder's env files in the order of Next.js and Rails. With no mode, list those that may set it."""
    names = [".env", mode and f".env.{mode}", mode != "test" and ".env.local", mode and f".env.{mode}.local"]
    paths = (os.path.join(folder, name) for name in dict.fromkeys(names) if name)
    return [each for each in paths if os.path.exists(each) and not os.path.isdir(each)]  # a virtual environment


def mode_of(paths: list[str], environment: Mapping[str, str], reader: EnvReader) -> str:
    """Give the mode that a process will see, once these files are loaded."""
    return _mode_among({**environment, **reader.load(trusted(paths), None).values}) or _DEFAULT_MODE


def trusted(paths: list[str]) -> list[str]:
    for path in paths:
        check_owner(path)
    return paths


def _with_named(found: list[str], spec: Spec) -> list[str]:
    """Add the files that a service names. To name `.env` does not put it above `.env.local`."""
    return [*trusted(found), *(path for path in spec.env_files if os.path.normpath(path) not in found)]


def _mode_among(variables: Mapping[str, str]) -> str | None:
    return next(filter(_MODE_NAME.fullmatch, (variables.get(name, "") for name in _MODE_VARIABLES)), None)


def _mode_in(command: str) -> str | None:
    if flag := _MODE_FLAG.search(command):
        return flag[1]
    return _mode_among(dict(_SET_IN_COMMAND.findall(command))) or (
        "production" if _PRODUCTION.search(command) else None
    )


def _command_of(spec: Spec) -> str:
    """Give a service's command line, with the script of its package.json in place of `npm run dev` or the like."""
    text = spec.command[2] if spec.command[1:2] == ["-c"] and len(spec.command) == 3 else shlex.join(spec.command)
    if called := _PACKAGE_SCRIPT.search(text):
        with suppress(ProckeepError, ValueError, LookupError, TypeError, RecursionError):  # npm will name the mistake
            scripts = json.loads(read_text(f"{spec.cwd}/package.json"))["scripts"]
            steps = [scripts[f"pre{called[1]}"]] if f"pre{called[1]}" in scripts else []
            return text[: called.start()] + " && ".join([*steps, scripts[called[1]]]) + text[called.end() :]
    return text


def _loads_its_own(spec: Spec, command: str) -> bool:
    """Tell whether all that a service runs is a program which loads the env files itself."""
    assert spec.service
    check_commands = (check.command for check in (spec.service.ready, spec.service.health) if check)
    return bool(_LOADS_ITS_OWN.fullmatch(command)) and not any([spec.stop_command, spec.service.hooks, *check_commands])


def _used_by(command: str, folder: str) -> set[str]:
    """Name the variables that are read before the program loads any file: by the shell, and by Vite's settings."""
    texts = [command]
    for name in glob("vite.config.*", root_dir=folder):
        with suppress(ProckeepError):
            texts.append(read_text(f"{folder}/{name}"))
    return {name for text in texts for name in _USED_VARIABLE.findall(text)}
