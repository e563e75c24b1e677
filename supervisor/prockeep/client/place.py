"""Where a caller stands: its directory, its workspace, its home and its locale."""

import os
import sys
from typing import Any, TypeVar

from prockeep.home import DEFAULT_HOME, Home, expand_user
from prockeep.model.errors import ProckeepError, unknown_tilde
from prockeep.workspaces import workspace_of

T = TypeVar("T")

_NATIVE_ARGUMENTS = ("command", "args", "cwd", "env", "env_file")
_IS_UTF_8 = sys.getfilesystemencoding() == "utf-8"


class _UnknownHome(Home):
    """A home whose `~` cannot be expanded. Like any bad home it fails only on use, so queries on a file still work."""

    def __init__(self, given: str) -> None:
        self._given = given

    def __getattr__(self, name: str) -> str:
        raise ProckeepError("bad_home", unknown_tilde(self._given).message, "set PROCKEEP_HOME to an absolute path")


def find_home(chosen: str | None) -> Home:
    given = chosen or os.environ.get("PROCKEEP_HOME") or DEFAULT_HOME
    return Home(path) if (path := expand_user(given)) else _UnknownHome(given)


def expanded(path: str) -> str:
    """Expand the `~` of a path that the caller gives, or refuse it."""
    if (found := expand_user(path)) is None:
        raise unknown_tilde(path)
    return found


def current_directory() -> str:
    try:
        return os.getcwd()
    except OSError:  # it was deleted, which need not keep anyone from a query
        return os.path.abspath(os.path.join("/", os.environ.get("PWD", "")))


def has_current_directory() -> bool:
    try:
        return bool(os.getcwd())
    except OSError:
        return False


def find_workspace(chosen: str | None) -> str:
    """Return the chosen workspace, or else the nearest folder with a marker, or else the current directory."""
    if chosen := chosen or os.environ.get("PROCKEEP_WORKSPACE"):
        return os.path.realpath(expanded(chosen))
    return workspace_of(current_directory())


def with_native_bytes(arguments: dict[str, Any]) -> dict[str, Any]:
    return arguments | {name: as_utf_8(arguments[name]) for name in _NATIVE_ARGUMENTS if name in arguments}


def as_utf_8(value: T) -> T:
    """Spell names and arguments so that a supervisor, which uses UTF-8, gets the bytes that this process would."""
    return value if _IS_UTF_8 else _respelt(value)


def _respelt(value: Any) -> Any:
    if isinstance(value, dict):
        return {_respelt(name): _respelt(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [_respelt(each) for each in value]
    try:
        return os.fsencode(value).decode(errors="surrogateescape")
    except (TypeError, UnicodeEncodeError):  # no text, or text that this locale cannot spell
        return value
