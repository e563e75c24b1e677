"""Where a job's secrets are learnt: its environment, its command line, and the env files of its project."""

import io
import os
import re
import stat
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache

from prockeep.config.files import read_text
from prockeep.model.errors import ProckeepError
from prockeep.model.record import Spec
from prockeep.secrets.discovery import Variable, finder_for
from prockeep.secrets.finder import SecretFinder

# Most frameworks load these themselves, so their values are in no environment that prockeep sees.
_MODES = ("", ".development", ".test", ".staging", ".production")
_ENV_FILES = (*(f".env{mode}{local}" for mode in _MODES for local in ("", ".local")), ".envrc")
_CLOCK_TICK_S = 1.0  # of the coarsest file system
_LARGEST_ENV_FILE = 256 << 10


def finder_of(spec: Spec, environment: Mapping[str, str]) -> SecretFinder:
    """Make the finder of a job's secrets. An ended job's own environment is gone, so another may stand in for it."""
    in_files = (variable for path in _env_files(spec) for variable in _variables_in(path))
    variables = [*in_files, *environment.items(), *spec.env.items()]
    return finder_for(variables, spec.command, [spec.workspace, spec.cwd, spec.name or ""])


def _env_files(spec: Spec) -> Iterator[str]:
    yield from spec.env_files
    for folder in {spec.workspace, spec.cwd}:
        yield from (path for name in _ENV_FILES if os.access(path := f"{folder}/{name}", os.R_OK))


def _variables_in(path: str) -> tuple[Variable, ...]:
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
