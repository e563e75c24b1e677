"""What a service's command tells of the env files that it wants. No shell parses it, so each answer is a guess."""

import json
import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from glob import glob

from prockeep.config.files import read_text
from prockeep.model.errors import ProckeepError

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
