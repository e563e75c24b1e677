"""Getting a supervisor for a home: starting one on demand, becoming one, or saying why neither can be done."""

import errno
import fcntl
import json
import os
import select
import socket
import stat
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from prockeep.builds import own_build
from prockeep.home import Home, listen_at, listen_in_place_of
from prockeep.launch import fork_server_command, supervisor_command, try_lock
from prockeep.model.callbacks import Progress
from prockeep.model.caller import sandboxed
from prockeep.model.errors import ProckeepError

_SILENT_START_S = 60.0

OTHER_HOME = "set PROCKEEP_HOME to a folder of your own"

_FILTERED = (errno.EPERM, errno.EACCES, errno.ENOSYS, errno.EAFNOSUPPORT, errno.EPROTONOSUPPORT, errno.EOPNOTSUPP)


def take_lock(home: Home) -> int | None:
    """Take the home's lock, after making the home if need be. None if a supervisor holds the lock."""
    try:
        _make_private(home)
        return try_lock(home)
    except OSError as error:
        raise of_home(home, error) from None


def listen_in_home(home: Home, path: str) -> socket.socket:
    """Make a socket of our own in the home, after making the home if need be."""
    try:
        _make_private(home)
        return listen_in_place_of(path)
    except OSError as error:
        by_socket = None if error.filename else of_socket(path, "listen on", error)
        raise by_socket or of_home(home, error) from None


def _make_private(home: Home) -> None:
    os.makedirs(home.path, 0o700, exist_ok=True)
    check_owner(home)
    mode = os.stat(home.path).st_mode
    if mode & stat.S_ISVTX:
        raise ProckeepError("bad_home", f"{home.path} is shared by all users", OTHER_HOME)
    if mode & 0o077:
        os.chmod(home.path, 0o700)


def is_locked(home: Home) -> bool:
    with suppress(OSError), open(home.lock, "rb") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def await_lock(home: Home, seconds: float) -> int | None:
    give_up_at = time.monotonic() + seconds
    while (lock := take_lock(home)) is None and time.monotonic() < give_up_at:
        time.sleep(0.01)
    return lock


def start_supervisor(home: Home, lock: int, progress: Progress) -> bool:
    """Start a supervisor, which takes the lock over. False if it died without a word, which is worth another try."""
    reports, report = os.pipe()
    try:
        try:
            # A stale process can load nothing more, so it only runs the command, as a keeper would.
            is_stale = own_build().is_stale
            if not is_stale:
                _check_sandbox(home)
            _detach(*supervisor_command(home), stdin=lock, stdout=report, stderr=report, in_own_scope=not is_stale)
        except OSError as error:
            raise cannot_start(home, str(error)) from None
        finally:
            os.close(report)
            os.close(lock)
        return _await_report(home, reports, progress)
    finally:
        os.close(reports)


def start_fork_server(home: Home, key: str) -> None:
    """Start a fork server as our own descendant, so that the jobs which come from it run where we do."""
    from subprocess import DEVNULL

    with listen_in_home(home, home.fork_server_socket(key)) as listener:
        try:
            _detach(*fork_server_command(home, key), stdin=DEVNULL, stdout=listener.fileno(), stderr=DEVNULL)
        except OSError as error:
            raise of_home(home, error) from None


def _check_sandbox(home: Home) -> None:
    """Refuse at once a sandbox in which a supervisor would fail, which would take it a second to find out."""
    check_process_table()
    path = f"{home.socket}.trial"
    with suppress(OSError):
        os.unlink(path)
    try:
        listen_at(path).close()
        os.unlink(path)
    except OSError as error:
        if denial := of_socket(path, "listen on", error):
            raise denial from None


def _detach(
    command: list[str], environment: dict[str, str], stdin: int, stdout: int, stderr: int, in_own_scope: bool = True
) -> None:
    """Run a command whose first process exits at once. It can get a cgroup of its own, except in a sandbox."""
    import subprocess

    if in_own_scope:
        from prockeep.system import cgroups, contexts

        if not contexts.is_held_in() and (scoped := cgroups.in_own_scope(command, environment)):
            command, environment = scoped
    subprocess.run(command, stdin=stdin, stdout=stdout, stderr=stderr, cwd="/", env=environment, start_new_session=True)


def _await_report(home: Home, reports: int, progress: Progress) -> bool:
    """Read what a starting supervisor reports, and return whether it has come up."""
    poller, unparsed, last_words = select.poll(), b"", ""
    poller.register(reports, select.POLLIN)
    while poller.poll(_SILENT_START_S * 1000) and (data := os.read(reports, 65536)):
        *lines, unparsed = (unparsed + data).split(b"\n")
        for line in lines:
            if not line.startswith(b'{"'):
                last_words = line.decode(errors="replace")
            elif "error" in (message := json.loads(line)):
                raise ProckeepError(**message["error"])
            elif "progress" in message:
                progress(*message["progress"])
            else:
                return True
    if last_words:
        raise cannot_start(home, last_words)
    return False


def cannot_start(home: Home, why: str) -> ProckeepError:
    return ProckeepError(
        "cannot_start", f"the supervisor did not start: {why}", f"see {home.log}, or run `prockeep doctor`"
    )


def become_supervisor(home: Home, progress: Progress, on_ready: Callable[[], object]) -> NoReturn:
    from prockeep.daemon.runtime.lifetime import ExitReason
    from prockeep.supervisor import run

    check_process_table()
    lock = await_lock(home, 1.0)  # a keeper holds it for a moment now and then
    if lock is None:
        raise ProckeepError("already_running", f"{home.path} has a supervisor", "run `prockeep daemon stop` first")
    run(home, lock, progress, on_ready, ExitReason.STOPPED)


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
