"""The commands that start a supervisor or a fork server, and the lock of the first.

Keepers of any earlier build run these commands on the upgraded files, so their words must never change.
"""

import fcntl
import os
import sys

from prockeep.home import MARKER_VARIABLE, Home, open_private
from prockeep.own_python import own_environment


def try_lock(home: Home) -> int | None:
    """Take the home's one supervisor lock, and return its descriptor. None if it is taken."""
    lock = open_private(home.lock, os.O_RDWR | os.O_CREAT)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(lock)
        return None
    return lock


def supervisor_command(home: Home) -> tuple[list[str], dict[str, str]]:
    """Return the command that starts a supervisor, and its environment.

    It takes the lock as its stdin, so of many callers at once only one starts a process. It forks, and its first
    process exits at once.
    """
    return [sys.executable, "-P", "-m", "prockeep.daemon", home.path], _environment()


def fork_server_command(home: Home, key: str) -> tuple[list[str], dict[str, str]]:
    return [sys.executable, "-P", "-m", "prockeep.keeper", home.path, key], _environment()


def _environment() -> dict[str, str]:
    """Return our environment without the marker of any job, and with UTF-8 on.

    Names and arguments are then UTF-8 in all of our processes, whatever the locale of the caller that starts them.
    """
    return {name: value for name, value in own_environment().items() if name != MARKER_VARIABLE} | {"PYTHONUTF8": "1"}
