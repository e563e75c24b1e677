"""Where a caller stands."""

import os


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
        return os.path.realpath(os.path.expanduser(chosen))
    folder = start = current_directory()
    while not os.path.exists(os.path.join(folder, ".git")):
        if (parent := os.path.dirname(folder)) == folder:
            return start
        folder = parent
    return folder
