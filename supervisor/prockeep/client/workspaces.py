"""Where a caller stands: its directory, its workspace and its home."""

import os

from prockeep.home import DEFAULT_HOME, Home, expand_user
from prockeep.model.errors import ProckeepError, unknown_tilde


class _UnknownHome(Home):
    """Stands in where a caller may do without a home. Asking it for any path raises the error."""

    def __init__(self, error: ProckeepError) -> None:
        self._error = error

    def __getattr__(self, name: str) -> str:
        raise self._error


def find_home(chosen: str | None, is_needed: bool) -> Home:
    given = chosen or os.environ.get("PROCKEEP_HOME") or DEFAULT_HOME
    if path := expand_user(given):
        return Home(path)
    error = ProckeepError("bad_home", unknown_tilde(given).message, "set PROCKEEP_HOME to an absolute path")
    if is_needed:
        raise error
    return _UnknownHome(error)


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
    """Return the chosen workspace, or else the nearest git root, or else the current directory."""
    if chosen := chosen or os.environ.get("PROCKEEP_WORKSPACE"):
        return os.path.realpath(expanded(chosen))
    folder = start = current_directory()
    while not os.path.exists(os.path.join(folder, ".git")):
        if (parent := os.path.dirname(folder)) == folder:
            return start
        folder = parent
    return folder
