"""Getting a supervisor for a home: starting one on demand, or becoming one."""

import fcntl
import json
import os
import select
import stat
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from prockeep.home import Home
from prockeep.model.errors import ProckeepError
from prockeep.model.transfers import Progress

_SILENT_START_S = 60.0
_OTHER_HOME = "set PROCKEEP_HOME to a folder of your own"


def check_owner(home: Home) -> None:
    """Refuse another user's home. A call carries the caller's environment, which must not reach their socket."""
    try:
        owner = os.stat(home.path).st_uid
    except OSError:
        return
    if owner != os.getuid():
        raise ProckeepError("forbidden", f"{home.path} belongs to another user", _OTHER_HOME)


def take_lock(home: Home) -> int | None:
    """Make the home if need be. None if a supervisor holds its lock."""
    from prockeep.launch import try_lock

    try:
        os.makedirs(home.path, 0o700, exist_ok=True)
        check_owner(home)
        mode = os.stat(home.path).st_mode
        if mode & stat.S_ISVTX:
            raise ProckeepError("bad_home", f"{home.path} is shared by all users", _OTHER_HOME)
        if mode & 0o077:
            os.chmod(home.path, 0o700)
        return try_lock(home)
    except OSError as error:
        raise ProckeepError("bad_home", f"cannot use {home.path} as the home: {error.strerror}", _OTHER_HOME) from None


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
    import subprocess

    from prockeep.launch import supervisor_command

    command, environment = supervisor_command(home)
    reports, report = os.pipe()
    try:
        try:
            subprocess.run(
                command, stdin=lock, stdout=report, stderr=report, cwd="/", env=environment, start_new_session=True
            )
        except OSError as error:
            raise cannot_start(home, str(error)) from None
        finally:
            os.close(report)
            os.close(lock)
        return _await_report(home, reports, progress)
    finally:
        os.close(reports)


def _await_report(home: Home, reports: int, progress: Progress) -> bool:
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
    from prockeep.daemon.startup import run

    lock = await_lock(home, 1.0)  # a keeper holds it for a moment now and then
    if lock is None:
        raise ProckeepError("already_running", f"{home.path} has a supervisor", "run `prockeep daemon stop` first")
    run(home, lock, progress, on_ready, ExitReason.STOPPED)
