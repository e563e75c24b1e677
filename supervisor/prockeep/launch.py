"""Starting a supervisor, for clients and for keepers that have lost theirs."""

import fcntl
import os
import subprocess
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


def launch_supervisor(home: Home, lock: int, report: int = subprocess.DEVNULL) -> None:
    """Start a detached supervisor, which writes how its start went to `report`.

    It inherits the lock as its stdin, so of many callers at once only one starts a process.
    """
    environment = {name: value for name, value in os.environ.items() if name != MARKER_VARIABLE}
    subprocess.run(
        [sys.executable, "-P", "-m", "prockeep.daemon", home.path],
        stdin=lock,
        stdout=report,
        stderr=report,
        cwd="/",
        env=environment,
        start_new_session=True,
        check=False,
    )
