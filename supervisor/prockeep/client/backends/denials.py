"""Why a home cannot be used: it is another user's, a sandbox refuses it, or it is at fault."""

import errno
import os
import stat
from contextlib import suppress

from prockeep.home import Home
from prockeep.model.caller import sandboxed
from prockeep.model.errors import ProckeepError

OTHER_HOME = "set PROCKEEP_HOME to a folder of your own"

_FILTERED = (errno.EPERM, errno.EACCES, errno.ENOSYS, errno.EAFNOSUPPORT, errno.EPROTONOSUPPORT, errno.EOPNOTSUPP)


def check_owner(home: Home) -> None:
    """Refuse another user's home. A call carries the caller's environment, which must not reach their socket."""
    try:
        owner = os.stat(home.path).st_uid
    except OSError:
        return
    if owner != os.getuid():
        raise ProckeepError("forbidden", f"{home.path} belongs to another user", OTHER_HOME)


def of_socket(path: str, verb: str, error: OSError) -> ProckeepError | None:
    """Explain why a socket cannot be used, if no file's mode accounts for that."""
    if error.errno in _FILTERED and _modes_allow(path):
        return sandboxed(f"this sandbox does not let prockeep {verb} a Unix socket ({error.strerror})")
    return None


def of_home(home: Home, error: OSError) -> ProckeepError:
    """Explain why the home cannot be written: a sandbox forbids it, or the folder itself is at fault."""
    is_denied = error.errno in (errno.EPERM, errno.EACCES) and _modes_allow(error.filename or home.path)
    if is_denied or (error.errno == errno.EROFS and _is_confined()):
        return sandboxed(f"this sandbox keeps {home.path} read-only, so prockeep cannot run a job in it")
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        hint = "free some disk space; jobs that are running go on"
        return ProckeepError("storage_full", f"the disk of {home.path} is full", hint)
    return ProckeepError("bad_home", f"cannot use {home.path} as the home: {error.strerror}", OTHER_HOME)


def check_process_table() -> None:
    from prockeep.system import backend

    if not backend.has_own_process_table():
        raise sandboxed("this sandbox has no /proc of its own, so a job in it could be neither followed nor outlive it")


def _is_confined() -> bool:
    from prockeep.system import backend

    with suppress(OSError):
        return bool(backend.confinements(backend.isolation()))
    return True


def _modes_allow(path: str) -> bool:
    """Tell whether a file's owner and mode let us write it. For one that cannot be seen, the folder above counts."""
    while True:
        with suppress(OSError):
            found = os.stat(path)
            needed = stat.S_IWUSR | (stat.S_IXUSR if stat.S_ISDIR(found.st_mode) else 0)
            return found.st_uid == os.getuid() and found.st_mode & needed == needed
        if (parent := os.path.dirname(path)) == path:
            return False
        path = parent
