"""Getting a supervisor for a home: starting one on demand, or becoming one."""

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
from prockeep.client.backends import denials
from prockeep.home import Home, listen_at, listen_in_place_of
from prockeep.launch import fork_server_command, supervisor_command, try_lock
from prockeep.model.callbacks import Progress
from prockeep.model.errors import ProckeepError

_SILENT_START_S = 60.0


def take_lock(home: Home) -> int | None:
    """Take the home's lock, after making the home if need be. None if a supervisor holds the lock."""
    try:
        _make_private(home)
        return try_lock(home)
    except OSError as error:
        raise denials.of_home(home, error) from None


def listen_in_home(home: Home, path: str) -> socket.socket:
    """Make a socket of our own in the home, after making the home if need be."""
    try:
        _make_private(home)
        return listen_in_place_of(path)
    except OSError as error:
        by_socket = None if error.filename else denials.of_socket(path, "listen on", error)
        raise by_socket or denials.of_home(home, error) from None


def _make_private(home: Home) -> None:
    os.makedirs(home.path, 0o700, exist_ok=True)
    denials.check_owner(home)
    mode = os.stat(home.path).st_mode
    if mode & stat.S_ISVTX:
        raise ProckeepError("bad_home", f"{home.path} is shared by all users", denials.OTHER_HOME)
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
            raise denials.of_home(home, error) from None


def _check_sandbox(home: Home) -> None:
    """Refuse at once a sandbox in which a supervisor would fail, which would take it a second to find out."""
    denials.check_process_table()
    path = f"{home.socket}.trial"
    with suppress(OSError):
        os.unlink(path)
    try:
        listen_at(path).close()
        os.unlink(path)
    except OSError as error:
        if denial := denials.of_socket(path, "listen on", error):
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

    denials.check_process_table()
    lock = await_lock(home, 1.0)  # a keeper holds it for a moment now and then
    if lock is None:
        raise ProckeepError("already_running", f"{home.path} has a supervisor", "run `prockeep daemon stop` first")
    run(home, lock, progress, on_ready, ExitReason.STOPPED)
