"""Where a job's secrets are learnt: its environment, its command line, and the env files of its project."""

import io
import os
import re
import stat
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import islice

from prockeep.config.files import read_text
from prockeep.home import expand_user
from prockeep.model.errors import ProckeepError
from prockeep.model.record import Spec
from prockeep.secrets.discovery import Variable, finder_for
from prockeep.secrets.finder import SecretFinder

# Most frameworks load these themselves, so their values are in no environment that prockeep sees.
_MODES = ("", ".development", ".test", ".staging", ".production")
_ENV_FILES = (*(f".env{mode}{local}" for mode in _MODES for local in ("", ".local")), ".envrc")
_PATH = re.compile(r"[\w.~@+/-]{1,200}")
_MOST_WORDS = 40  # of a command, that are tried as paths
_MOST_FOLDERS, _DEEPEST = 1500, 3  # of a workspace, that are searched
_NOT_SEARCHED = re.compile(r"\..*|node_modules|venv|vendor|target|dist|build|__pycache__")
_CLOCK_TICK_S = 1.0  # of the coarsest file system
_LARGEST_ENV_FILE = 256 << 10


def finder_of(spec: Spec, environment: Mapping[str, str], further: Iterable[Variable] = ()) -> SecretFinder:
    """Make the finder of a job's secrets. An ended job's own environment is gone, so another may stand in for it."""
    in_files = (variable for path in _env_files(spec) for variable in variables_in(path))
    variables = [*further, *in_files, *environment.items(), *spec.env.items()]
    return finder_for(variables, spec.command, [spec.workspace, spec.cwd, spec.name or ""])


def _env_files(spec: Spec) -> Iterator[str]:
    yield from spec.env_files
    for folder in {spec.workspace, spec.cwd, *_named_folders(spec)}:
        yield from (path for name in _ENV_FILES if os.access(path := f"{folder}/{name}", os.R_OK))


def _named_folders(spec: Spec) -> set[str]:
    """List the workspace's folders that a command may work in, as with `cd api` or `python api/app.py`."""
    words = _PATH.findall(" ".join(spec.command[1:])[:10_000])[:_MOST_WORDS]
    paths = {os.path.normpath(os.path.join(spec.cwd, each)) for word in words for each in (word, os.path.dirname(word))}
    return {each for each in paths if each.startswith(f"{spec.workspace}/") and os.path.isdir(each)}


def env_files_in(workspace: str) -> list[str]:
    """Find the env files near the top of a workspace, as those of a monorepo's packages are."""
    is_project = workspace not in ("/", expand_user("~"))
    found, folders = [], [(workspace, 0 if is_project else _DEEPEST)]
    for folder, depth in islice(folders, _MOST_FOLDERS):
        with suppress(OSError), os.scandir(folder) as entries:
            for each in entries:
                if each.name in _ENV_FILES:
                    found.append(each.path)
                elif depth < _DEEPEST and each.is_dir(follow_symlinks=False) and not _NOT_SEARCHED.fullmatch(each.name):
                    folders.append((each.path, depth + 1))
    return found


def variables_in(path: str) -> tuple[Variable, ...]:
    with suppress(OSError, ProckeepError):  # a job does not depend on these files
        found = os.stat(path)
        if stat.S_ISREG(found.st_mode) and found.st_size <= _LARGEST_ENV_FILE:  # to read a pipe would empty it
            is_settled = time.time() - found.st_ctime > _CLOCK_TICK_S  # or another edit could keep its times
            return _read(path, (found.st_ino, found.st_ctime_ns, found.st_size) if is_settled else object())
    return ()


@lru_cache(32)
def _read(path: str, _version: object) -> tuple[Variable, ...]:
    from dotenv.parser import parse_stream  # an idle supervisor does without it

    bindings = parse_stream(io.StringIO(read_text(path, errors="surrogateescape")))
    variables = [(each.key, each.value) for each in bindings if each.key and each.value]
    as_a_shell_reads = [(name, re.sub(r"\\(.)", r"\1", value)) for name, value in variables if "\\" in value]
    return (*variables, *as_a_shell_reads)
