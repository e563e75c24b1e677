"""Starting the supervisor again when it has died with jobs live, and no client is there to do it."""

import os
import struct
import time

from prockeep.home import Home, open_private
from prockeep.keeper.executing import execute
from prockeep.launch import supervisor_command, try_lock

FIRST_TRY_S = 0.5  # a client that is replacing the supervisor goes first
RECHECK_S = 2.0
_MAX_BACKOFF_S = 60.0
_HISTORY = struct.Struct("<dd")  # the time of the last revival, and the wait that it earned


def try_revival(home: Home) -> bool:
    """Start a supervisor if one is due. False once there is nothing more to do for this home."""
    try:
        if os.path.exists(home.stopped_marker) or not os.listdir(home.live):
            return False
        lock = try_lock(home)
    except OSError:
        return False
    if lock is None:
        return False
    try:
        if _claim_turn(home):
            os.waitpid(execute(*supervisor_command(home), "/", {0: lock, 1: 1, 2: 2}, lambda: None), 0)
    except OSError:
        pass
    finally:
        os.close(lock)
    return True


def revive(home: Home) -> None:
    """Stay until a supervisor runs, or none is wanted. This is for a keeper with no job to look after."""
    time.sleep(FIRST_TRY_S)
    while try_revival(home):
        time.sleep(RECHECK_S)


def _claim_turn(home: Home) -> bool:
    """Tell whether a revival is due, and note it if so. The backoff is in a file, which the home's keepers share."""
    history = open_private(home.revivals, os.O_RDWR | os.O_CREAT)
    try:
        last, wait = _HISTORY.unpack(os.pread(history, _HISTORY.size, 0).ljust(_HISTORY.size, b"\0"))
        since = time.time() - last
        if 0 <= since < wait:
            return False
        wait = min(wait * 2, _MAX_BACKOFF_S) if 0 <= since < wait + 3 * RECHECK_S else 0.25
        os.pwrite(history, _HISTORY.pack(time.time(), wait), 0)
        return True
    finally:
        os.close(history)
