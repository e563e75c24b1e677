"""The supervisor's entry point, which alone knows all features. It turns a process into a home's supervisor."""

import asyncio
import json
import logging
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from types import ModuleType
from typing import NoReturn

from prockeep.agents import plugin as agents
from prockeep.daemon.keepers.sources import check_fork_servers, remove_dead_callers
from prockeep.daemon.main import serve
from prockeep.daemon.runtime.lifetime import ExitReason
from prockeep.findings import plugin as findings
from prockeep.fleet import plugin as fleet
from prockeep.home import Home
from prockeep.maintenance import plugin as maintenance
from prockeep.model.callbacks import Progress
from prockeep.model.errors import ProckeepError
from prockeep.readers import plugin as readers
from prockeep.search import plugin as search
from prockeep.services import plugin as services
from prockeep.store.db.connections import explain
from prockeep.store.db.schema import open_current
from prockeep.store.db.statements import Database
from prockeep.store.db.writer import release_reserve
from prockeep.system import backend, resources
from prockeep.system.process import ProcessRole

_FEATURES = (
    search.install,
    findings.install,
    readers.install,
    maintenance.install,
    services.install,
    agents.install,
    fleet.install,
)
_NETWORK_FILE_SYSTEMS = ("nfs", "nfs4", "cifs", "smb3", "smbfs", "afs", "afpfs", "9p", "fuse.sshfs")
_SWITCH_INTERVAL_S = 0.0005  # a busy thread hands the interpreter to a call this soon

log = logging.getLogger("prockeep")


def run_detached(home: Home) -> NoReturn:
    """Run in the background. Stdin is the home's lock. Stdout tells the client how the start goes."""
    lock = os.dup(0)

    def report(message: object) -> None:
        with suppress(OSError):
            os.write(1, json.dumps(message).encode() + b"\n")

    def detach() -> None:
        report({"ready": True})
        nowhere = os.open(os.devnull, os.O_RDWR)
        for descriptor in range(3):
            os.dup2(nowhere, descriptor)
        os.close(nowhere)

    try:
        run(home, lock, lambda *progress: report({"progress": progress}), detach, ExitReason.DYING)
    except ProckeepError as error:
        report(error.to_json())
    os._exit(1)


def run(home: Home, lock: int, progress: Progress, on_ready: Callable[[], object], on_signal: ExitReason) -> NoReturn:
    """Become the supervisor of a home whose lock is held. It returns only by raising, if the start fails."""
    backend.take_role(ProcessRole.SUPERVISOR)
    sys.modules["__main__"] = ModuleType("__main__")  # or each worker would run again the script that called us
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.umask(0o077)
    os.chdir("/")
    sys.setswitchinterval(_SWITCH_INTERVAL_S)
    resources.lift_own()
    try:
        db = _open_home(home, progress)
        with suppress(OSError):
            os.pwrite(lock, b"%-10d" % os.getpid(), 0)  # for a client that gets no answer
        asyncio.run(serve(home, lock, db, _FEATURES, on_ready, on_signal))
    except Exception as error:
        problem = explain(error, home.database) or error
        log.error("cannot start: %s", problem, exc_info=problem is error and not isinstance(error, ProckeepError))
        raise problem from None
    raise AssertionError("a supervisor leaves by ending its process")


def _open_home(home: Home, progress: Progress) -> Database:
    if (kind := backend.file_system_type(home.path)) in _NETWORK_FILE_SYSTEMS:
        message = f"{home.path} is on a network file system ({kind}), where SQLite's WAL does not work"
        raise ProckeepError("bad_home", message, "set PROCKEEP_HOME to a folder on a local disk")
    check_fork_servers(home)
    remove_dead_callers(home)
    os.makedirs(home.live, exist_ok=True)
    logging.raiseExceptions = False
    log.addHandler(RotatingFileHandler(home.log, maxBytes=10_000_000, backupCount=4, errors="backslashreplace"))
    log.handlers[-1].setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    log.setLevel(logging.INFO)
    logging.getLogger("asyncio").handlers = log.handlers
    try:
        _set_up_in_child(home, progress)
        return open_current(home.database, progress)
    except Exception as error:
        if not ((problem := explain(error, home.database)) and problem.code == "storage_full"):
            raise
    release_reserve(home)
    return open_current(home.database, progress)


def _set_up_in_child(home: Home, progress: Progress) -> None:
    """Have a child make a new database, since Alembic would stay in our memory and add a quarter to it.

    If the child fails, we then do the same, and so meet the error ourselves.
    """
    if os.path.exists(home.database):
        return
    if (child := os.fork()) == 0:
        try:
            open_current(home.database, progress).close()
        finally:
            os._exit(0)
    os.waitpid(child, 0)
