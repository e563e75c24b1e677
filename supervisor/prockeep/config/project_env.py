"""Which of a project's env files a service gets.

What prockeep exports beats whatever the application loads. So it exports the files that override `.env` too, and
leaves a program that loads them all to do so itself.
"""

import json
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from glob import glob
from typing import NamedTuple

from prockeep.config.env_files import EnvReader
from prockeep.config.files import check_owner, read_text
from prockeep.model.errors import ProckeepError
from prockeep.model.record import Spec

_OTHER_MODES = ("test", "staging", "production")

DEFAULT_MODE = "development"

_LONGEST_TEXT = 4000  # some of these patterns take quadratic time
_MOST_SCRIPTS = 10  # one may call itself
_PACKAGE_SCRIPT = re.compile(r"\b(?:npm|pnpm|yarn|bun)(?: run| -[\w-]+){0,5} (\w[\w:.-]*)")
_INSTALL_STEP = re.compile(r"\A\s*(?:npm|pnpm|yarn|bun) (?:install|ci|i)\b[^;&|\n]*(?:&&|;)")
_EARLIER_STEP = re.compile(r"(?:\A|(?<=&&)|(?<=[;\n]))(?!\s*export )(?:[^;&\n]|&(?!&))*+(?:&&|[;\n])")
_OPERATOR = re.compile(r"[;|\n]|(?<!>)&")
_PREFIX = re.compile(r"(?:(?:exec|env|\w++=\S*+)\s++)*+")
# These load the files themselves. Next.js and Vite also reload them after an edit, which an export would outlast.
_LOADER = re.compile(
    r"""(?:\A|[;&|"'])\s*+(?:(?:exec|env|cross-env|npx|pnpm|yarn|bunx|\w+=\S*)\s+){0,9}"""
    r"""(?:[\w./]*node_modules/\.bin/)?(?:next|vite|dotenv|dotenvx)(?![^\s;&|"'])"""
)
_USED_VARIABLE = re.compile(r"(?:\$\{?|process\.env\.)(\w+)")
_ASSIGNMENT = re.compile(r"""\b(\w++)=["']?(\$\{\1:?-)?([\w-]++)""")

_MODE_VARIABLES = ("NODE_ENV", "RAILS_ENV", "RACK_ENV", "APP_ENV")
_MODE_NAME = re.compile(r"[\w-]+")
_MODE_FLAG = re.compile(r"\b(?:vite|rails)\s[^;&|]*?(?<!\S)(?:--mode|-m|--environment|-e)[ =]([\w-]+)")
_MODE_OF_PROGRAM = {  # whatever NODE_ENV says
    "production": re.compile(r"\b(?:next (?:build|start)|vite (?:build|preview))\b"),
    "development": re.compile(r"\bnext dev\b|\bvite(?!\S)"),
}


class ServiceEnvFiles(NamedTuple):
    exported: list[str]  # each overrides those before it
    left_to_it: Sequence[str] = ()
    overrules_loader: bool = False  # it runs a program that would load the exported files itself
    of_other_modes: Sequence[str] = ()  # passed over, though nothing has said which mode it runs in


def env_files_of(spec: Spec, environment: Mapping[str, str], reader: EnvReader) -> ServiceEnvFiles:
    """Choose a job's env files, as they are now. Those that its options name come last."""
    if not (spec.service and spec.service.gets_project_env):
        return ServiceEnvFiles(spec.env_files)
    command, is_below = ServiceCommand(spec.command, spec.cwd), spec.cwd.startswith(f"{spec.workspace}/")
    loads_them_itself = spec.cwd == spec.workspace and command.is_only_loader and not _has_side_commands(spec)
    stated = command.mode({**environment, **spec.env}) or mode_among(spec.env)
    stated = stated or _stated_mode(None if loads_them_itself else spec.workspace, environment, reader)
    folder, mode = spec.cwd if is_below else spec.workspace, stated or DEFAULT_MODE
    above, near = _existing_files(spec.workspace, mode) if is_below else [], _existing_files(folder, mode)
    if near and (is_below or loads_them_itself):
        also_exported = reader.names_in([*above, *filter(os.path.exists, spec.env_files)])
        needed = (also_exported | command.used_variables()) - spec.env.keys()
        if not (needed and needed & reader.names_in(near)):
            return ServiceEnvFiles(_with_named(above, spec), left_to_it=near)
    exported = _with_named([*above, *near], spec)
    others = [f"{folder}/.env.{each}" for each in _OTHER_MODES if near and not stated]
    passed_over = [path for path in others if os.path.exists(path) and path not in exported]
    return ServiceEnvFiles(exported, overrules_loader=command.has_loader and bool(near), of_other_modes=passed_over)


def shared_env_files(folder: str, environment: Mapping[str, str], reader: EnvReader) -> list[str]:
    """List the env files of a folder for a service that says nothing of its mode."""
    return _trusted(_existing_files(folder, _stated_mode(folder, environment, reader) or DEFAULT_MODE))


def _existing_files(folder: str, mode: str | None) -> list[str]:
    """List a folder's env files in the order of Next.js and Rails. With no mode, list those that may set it."""
    names = [".env", mode and f".env.{mode}", mode != "test" and ".env.local", mode and f".env.{mode}.local"]
    paths = (os.path.join(folder, name) for name in dict.fromkeys(names) if name)
    return [each for each in paths if os.path.exists(each) and not os.path.isdir(each)]  # a virtual environment


def _stated_mode(folder: str | None, environment: Mapping[str, str], reader: EnvReader) -> str | None:
    """Give the mode that a process will see, once a folder's files are exported."""
    paths = _trusted(_existing_files(folder, None)) if folder else []
    return mode_among({**environment, **reader.load(paths, None).values})


def _trusted(paths: list[str]) -> list[str]:
    for path in paths:
        check_owner(path)
    return paths


def _with_named(found: list[str], spec: Spec) -> list[str]:
    """Add the files that a service names. To name `.env` does not put it above `.env.local`."""
    return [*_trusted(found), *(path for path in spec.env_files if os.path.normpath(path) not in found)]


def _has_side_commands(spec: Spec) -> bool:
    """Tell whether a service has hooks or the like, which share its environment and load no file."""
    assert spec.service
    checks = (check.command for check in (spec.service.ready, spec.service.health) if check)
    return any([spec.stop_command, spec.service.hooks, *checks])


class ServiceCommand:
    """A command as it is written, and with the scripts of a package.json in place of `npm run dev` and the like."""

    def __init__(self, words: list[str], folder: str) -> None:
        is_for_shell = len(words) == 3 and words[1] == "-c"
        self._folder = folder
        self._written = _INSTALL_STEP.sub("", (words[2] if is_for_shell else shlex.join(words))[:_LONGEST_TEXT]).strip()
        self._whole = _with_scripts(self._written, folder)

    @property
    def has_loader(self) -> bool:
        """Whether it runs a program that loads the env files itself."""
        return bool(_LOADER.search(self._whole))

    @property
    def is_only_loader(self) -> bool:
        """Whether it runs nothing else. A package's script counts as one program, since npm exports no file to it."""
        is_direct = _LOADER.match(self._written) or _PACKAGE_SCRIPT.match(_PREFIX.sub("", self._written, count=1))
        return self.has_loader and bool(is_direct) and not _OPERATOR.search(self._written)

    def used_variables(self) -> set[str]:
        """Name those that are read before the program loads any file: by the shell, and by Vite's settings."""
        texts = [self._whole]
        for name in glob("vite.config.*", root_dir=self._folder):
            with suppress(ProckeepError):
                texts.append(read_text(f"{self._folder}/{name}"))
        return {name for text in texts for name in _USED_VARIABLE.findall(text)}

    def mode(self, environment: Mapping[str, str]) -> str | None:
        """Give the mode of its last step. A production build before it must not give a server production's files."""
        steps = (_EARLIER_STEP.sub("", text) for text in (self._whole, self._written))
        return next(filter(None, (_mode_of_step(step, environment) for step in steps)), None)


def mode_among(variables: Mapping[str, str]) -> str | None:
    """Give the mode that some variables set. If they disagree, take the one whose settings can do the least harm."""
    modes = filter(_MODE_NAME.fullmatch, (variables.get(name, "") for name in _MODE_VARIABLES))
    return min(modes, key=lambda mode: (mode != "test", mode != DEFAULT_MODE), default=None)


def _mode_of_step(step: str, environment: Mapping[str, str]) -> str | None:
    if flag := _MODE_FLAG.search(step):
        return flag[1]
    assigned = _ASSIGNMENT.findall(step)
    mode = mode_among({name: (is_default and environment.get(name)) or value for name, is_default, value in assigned})
    if mode == "test" or _OPERATOR.search(step) or not _LOADER.match(step.strip()):
        return mode
    return next((each for each, program in _MODE_OF_PROGRAM.items() if program.search(step)), mode)


def _with_scripts(text: str, folder: str) -> str:
    if _PACKAGE_SCRIPT.search(text):
        with suppress(ProckeepError, ValueError, LookupError, TypeError, RecursionError):  # npm will name the mistake
            scripts = json.loads(read_text(f"{folder}/package.json"))["scripts"]
            for _ in range(_MOST_SCRIPTS):
                if called := next((each for each in _PACKAGE_SCRIPT.finditer(text) if each[1] in scripts), None):
                    text = (text[: called.start()] + scripts[called[1]] + text[called.end() :])[:_LONGEST_TEXT]
    return text
