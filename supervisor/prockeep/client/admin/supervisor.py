"""Starting, stopping and inspecting a home's supervisor, and holding it off while its files are changed."""

import fcntl
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

from prockeep.client.backends import autostart
from prockeep.client.session import Session
from prockeep.daemon.jobs.files import last_job_id
from prockeep.home import open_private
from prockeep.maintenance.repair import is_sound, rebuild
from prockeep.model import requests
from prockeep.model.errors import ProckeepError
from prockeep.model.results.admin import Daemon, Repaired
from prockeep.model.results.listings import Jobs
from prockeep.store.db.connections import explain

_LEAVING_S = 30.0
_FREE_LOCK_S, _USUAL_LEAVING_S = 0.05, 1.0


def daemon_status(session: Session, request: requests.Request | None = None) -> Daemon:
    """Ask the supervisor about itself, without starting one."""
    try:
        return session.call(request or requests.DaemonStatus({}), Daemon, may_start=False)
    except ProckeepError as error:
        if error.code != "daemon_stopped":
            raise
    return _not_running(session)


def _not_running(session: Session) -> Daemon:
    return Daemon(False, None, None, session.home.database_bytes(), session.home.path)


def daemon_start(session: Session, resume: bool) -> Daemon:
    if resume:
        session.call(requests.Resume({}), Jobs)
    return session.call(requests.DaemonStart({}), Daemon)


def daemon_run(session: Session, resume: bool) -> NoReturn:
    def bring_back() -> None:
        try:
            session.call(requests.Resume({}), Jobs)
        except ProckeepError as error:
            print(f"prockeep: {error}", file=sys.stderr, flush=True)

    session.check_has_home("daemon run")
    if sys.getfilesystemencoding() != "utf-8":  # which a running Python cannot change
        words = [sys.executable, "-X", "utf8", "-P", "-m", "prockeep", "daemon", "run"]
        if resume:
            words.append("--resume")
        os.execve(sys.executable, words, os.environ | {"PROCKEEP_HOME": session.home.path})
    on_ready = threading.Thread(target=bring_back, daemon=True).start if resume else lambda: None
    autostart.become_supervisor(session.home, session.progress, on_ready)


def daemon_stop(session: Session) -> Daemon:
    session.check_has_home("daemon stop")
    if os.path.isdir(session.home.path):
        os.close(stop_and_lock(session))
    return _not_running(session)


def stop_and_lock(session: Session) -> int:
    """Stop the supervisor, take the home's lock, and return its descriptor.

    It asks until it has the lock, since a supervisor may be just starting. It then leaves the marker of a stop, without
    which keepers would revive one.
    """
    give_up_at = time.monotonic() + _LEAVING_S
    while time.monotonic() < give_up_at:
        daemon_status(session, requests.DaemonStop({}))
        if (lock := autostart.await_lock(session.home, 0.2)) is not None:
            with suppress(OSError):
                os.close(os.open(session.home.stopped_marker, os.O_CREAT, 0o600))
            return lock
    raise _does_not_leave(session)


@contextmanager
def held_off(session: Session) -> Iterator[None]:
    """Keep any supervisor away by holding the home's lock.

    Calls that are waiting go on with the next supervisor, as they do after a crash.
    """
    give_up_at, has_left = time.monotonic() + _LEAVING_S, False
    with open(session.home.lock, "ab", opener=open_private) as lock:
        # Other clients poll for the lock, so one that is already waiting for it comes first.
        taking = threading.Thread(target=fcntl.flock, args=(lock, fcntl.LOCK_EX), daemon=True)
        taking.start()
        taking.join(_FREE_LOCK_S)
        while taking.is_alive():
            if time.monotonic() > give_up_at:
                raise _does_not_leave(session)
            has_left |= daemon_status(session, requests.DaemonYield({})).running
            taking.join(_USUAL_LEAVING_S)
        yield
    if has_left:
        with suppress(ProckeepError):  # the work is done, and the next call says why no supervisor starts
            daemon_start(session, resume=False)


def _does_not_leave(session: Session) -> ProckeepError:
    return ProckeepError("daemon_unresponsive", "the supervisor does not leave", f"see {session.home.log}")


def repair(session: Session) -> Repaired:
    session.check_has_home("repair")
    home, result = session.home, Repaired(None, [])
    lock = stop_and_lock(session)
    try:
        if os.path.exists(home.database) and not is_sound(home.database, session.progress):
            result = rebuild(home.database, last_job_id(home), session.progress)
    except Exception as error:
        raise explain(error, home.database) or error from None
    finally:
        os.close(lock)
    daemon_start(session, resume=False)
    return result
