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
_INSTALL = re.compile(r"\A\s*(?:npm|pnpm|yarn|bun) (?:install|ci|i)\b[^;&|\n]*(?:&&|;)")
_OPERATOR = re.compile(r"[;|\n]|(?<!>)&")
# These load the files themselves. Next.js and Vite also reload them after an edit, which an export would outlast.
_LOADER = re.compile(
    r"""(?:\A|[;&|"'])\s*+(?:(?:exec|env|cross-env|npx|pnpm|yarn|bunx|\w+=\S*)\s+){0,9}"""
    r"""(?:[\w./]{0,200}node_modules/\.bin/)?(?:next|vite|dotenv|dotenvx)(?![^\s;&|"'])"""
)
_USED_VARIABLE = re.compile(r"(?:\$\{?|process\.env\.)(\w+)")


class ServiceEnvFiles(NamedTuple):
    exported: list[str]  # each overrides those before it
    left_to_it: list[str]
    has_loader: bool = False  # it runs a program that loads env files


def env_files_of(spec: Spec, environment: Mapping[str, str], reader: EnvReader) -> ServiceEnvFiles:
    """Choose a job's env files, as they are now. Those that its options name come last."""
    if not (spec.service and spec.service.gets_project_env):
        return ServiceEnvFiles(spec.env_files, [])
    written, is_below = _command_line(spec), spec.cwd.startswith(f"{spec.workspace}/")
    command = _with_script(written, spec.cwd)
    has_loader = bool(_LOADER.search(command))
    folder = spec.cwd if is_below else spec.workspace
    is_its_own = is_below or (spec.cwd == folder and has_loader and _runs_nothing_else(spec, written))
    plain_files = [] if is_its_own and not is_below else existing_files(spec.workspace, None)
    mode = _mode_in(command) or _mode_among(spec.env) or mode_of(plain_files, environment, reader)
    shared, near = existing_files(spec.workspace, mode) if is_below else [], existing_files(folder, mode)
    if near and is_its_own:
        needed = reader.names_in([*shared, *filter(os.path.exists, spec.env_files)]) | _used_by(command, folder)
        if not ((needed := needed - spec.env.keys()) and needed & reader.names_in(near)):
            return ServiceEnvFiles(_with_named(shared, spec), near, has_loader)
    return ServiceEnvFiles(_with_named([*shared, *near], spec), [], has_loader)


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


def _command_line(spec: Spec) -> str:
    """Give a service's command as it is written, less a first step that only installs packages."""
    is_for_shell = len(spec.command) == 3 and spec.command[1] == "-c"
    return _INSTALL.sub("", spec.command[2]).strip() if is_for_shell else shlex.join(spec.command)


def _with_script(command: str, folder: str) -> str:
    """Put the script of a package.json in place of `npm run dev` or the like."""
    if called := _PACKAGE_SCRIPT.search(command):
        with suppress(ProckeepError, ValueError, LookupError, TypeError, RecursionError):  # npm will name the mistake
            script: str = json.loads(read_text(f"{folder}/package.json"))["scripts"][called[1]]
            return command[: called.start()] + script + command[called.end() :]
    return command


def _runs_nothing_else(spec: Spec, command: str) -> bool:
    """Tell whether a service has just one command. A package's script is one, since it works with no file exported."""
    assert spec.service
    checks = (check.command for check in (spec.service.ready, spec.service.health) if check)
    return not any([_OPERATOR.search(command), spec.stop_command, spec.service.hooks, *checks])


def _used_by(command: str, folder: str) -> set[str]:
    """Name the variables that are read before the program loads any file: by the shell, and by Vite's settings."""
    texts = [command]
    for name in glob("vite.config.*", root_dir=folder):
        with suppress(ProckeepError):
            texts.append(read_text(f"{folder}/{name}"))
    return {name for text in texts for name in _USED_VARIABLE.findall(text)}
