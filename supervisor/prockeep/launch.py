"""Starting a supervisor, for clients and for keepers that have lost theirs."""

import fcntl
import os
import sys

from prockeep.home import Home, open_private
from prockeep.system.process import MARKER_VARIABLE


def try_lock(home: Home) -> int | None:
    """The descriptor of the home's one supervisor lock, or None if it is taken."""
    lock = open_private(home.lock, os.O_RDWR | os.O_CREAT)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(lock)
        return None
    return lock


def supervisor_command(home: Home) -> tuple[list[str], dict[str, str]]:
    """With its environment. It takes the lock as its stdin, so of many callers at once only one starts a process.

    The command forks, and its first process exits at once.
    """
    environment = {name: value for name, value in os.environ.items() if name != MARKER_VARIABLE}
    return [sys.executable, "-P", "-m", "prockeep.daemon", home.path], environment
