"""Starting, stopping and inspecting a home's supervisor."""

import os
import sys
import threading
import time
from contextlib import suppress
from typing import NoReturn

from prockeep.client.session import Session
from prockeep.client.transport import autostart
from prockeep.model import requests
from prockeep.model.errors import ProckeepError
from prockeep.model.replies import Daemon, Jobs

_LEAVING_S = 30.0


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

    if session.db:
        raise session.read_only("daemon run")
    if sys.getfilesystemencoding() != "utf-8":  # which a running Python cannot change
        words = [sys.executable, "-X", "utf8", "-P", "-m", "prockeep", "daemon", "run", *["--resume"] * resume]
        os.execve(sys.executable, words, os.environ | {"PROCKEEP_HOME": session.home.path})
    on_ready = threading.Thread(target=bring_back, daemon=True).start if resume else lambda: None
    autostart.become_supervisor(session.home, session.progress, on_ready)


def daemon_stop(session: Session) -> Daemon:
    if session.db:
        raise session.read_only("daemon stop")
    if os.path.isdir(session.home.path):
        os.close(stop_and_lock(session))
    return _not_running(session)


def stop_and_lock(session: Session) -> int:
    """Stop the supervisor and take its lock. One may be just starting, and keepers would revive one that has died."""
    give_up_at = time.monotonic() + _LEAVING_S
    while time.monotonic() < give_up_at:
        daemon_status(session, requests.DaemonStop({}))
        if (lock := autostart.await_lock(session.home, 0.2)) is not None:
            with suppress(OSError):
                os.close(os.open(session.home.stopped_marker, os.O_CREAT, 0o600))
            return lock
    raise ProckeepError("daemon_unresponsive", "the supervisor does not leave", f"see {session.home.log}")
