"""What `setup` leaves in a client's file for the server to complete its environment with.

These are variables of our own, and not PATH itself. A PATH in the file would hide the one that a client in a terminal
passes on, with its activated environment, and `setup` could not tell it from one that the user wrote.
"""

import os
from itertools import takewhile
from pathlib import Path

from prockeep.client.setup import lasting
from prockeep.home import expand_user

PATH_VARIABLE = "PROCKEEP_PATH"
CWD_VARIABLE = "PROCKEEP_CWD"

_SYSTEM = ("/usr/bin", "/bin")
_ALSO_IN_A_BARE_PATH = ("/usr/local/bin", "/usr/local/sbin", "/usr/sbin", "/sbin", "/opt/homebrew/bin")


def saved_path(folders: list[str]) -> str:
    """Join folders into a PATH. The home is written as `~`, so that a shared file does not name this user."""
    if not (home := expand_user("~")):
        return os.pathsep.join(folders)
    return os.pathsep.join(f"~{each.removeprefix(home)}" if each.startswith(f"{home}/") else each for each in folders)


def complete() -> None:
    """Apply what `setup` has saved to this process's environment and directory, which its jobs inherit."""
    if os.path.isdir(folder := os.environ.pop(CWD_VARIABLE, "")):
        os.chdir(folder)
    if os.environ.get("SSH_AUTH_SOCK") in ("", "${env:SSH_AUTH_SOCK}"):  # the client had none to forward
        del os.environ["SSH_AUTH_SOCK"]
    if (saved := os.environ.pop(PATH_VARIABLE, None)) is not None:
        os.environ["PATH"] = _merged(os.environ.get("PATH", os.defpath), saved)


def _merged(given: str, saved: str) -> str:
    """Put the saved folders after those that the client's PATH prefers, and before the system's."""
    folders = [each for each in given.split(os.pathsep) if not _is_launchers_folder(each)]
    preferred = list(takewhile(lambda each: each not in _SYSTEM, folders))
    while preferred and preferred[-1] in _ALSO_IN_A_BARE_PATH:
        preferred.pop()
    added = filter(os.path.isdir, filter(None, map(expand_user, saved.split(os.pathsep))))
    return os.pathsep.join(dict.fromkeys([*preferred, *added, *folders]))


def _is_launchers_folder(folder: str) -> bool:
    """Recognise the folder that `uv tool run` puts first on PATH. With it, a job's `python` would be prockeep's own."""
    return os.path.exists(Path(folder, "prockeep")) and lasting.is_cached(folder)
