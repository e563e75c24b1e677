"""A supervisor's life, from adopting the live jobs to its exit."""

import asyncio
import gc
import logging
import os
import signal
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NoReturn

from prockeep import __version__
from prockeep.daemon.background.housekeeping import IdleExitTask, MendingTask
from prockeep.daemon.core import Core, Feature
from prockeep.daemon.dispatch import Dispatcher
from prockeep.daemon.recovery import recover
from prockeep.daemon.runtime.lifetime import ExitReason
from prockeep.daemon.runtime.tasks import REMOVAL_THREAD
from prockeep.daemon.server import Placement, Server
from prockeep.home import Home
from prockeep.store.db.statements import Database

log = logging.getLogger("prockeep")


async def serve(
    home: Home,
    lock: int,
    db: Database,
    features: Iterable[Feature],
    on_ready: Callable[[], object],
    on_signal: ExitReason,
) -> NoReturn:
    """Build the parts, adopt the live jobs, and serve until there is a reason to leave."""
    is_in_foreground = on_signal is ExitReason.STOPPED  # it then stays until it is told to go
    core = Core(home, lock, db, is_in_foreground)
    for install in features:  # before recovery, so that they hear of the jobs that it adopts
        install(core)
    core.settings.refresh()
    jobs, lifetime, tasks = core.jobs, core.lifetime, core.tasks
    dispatcher = Dispatcher(core.operations, core.settings, jobs, core.store)
    server = Server(home, dispatcher, Placement(jobs.keepers, may_make_way=not is_in_foreground), lifetime, tasks)

    def has_work() -> object:
        return is_in_foreground or jobs.runners or server.connections or tasks.is_busy

    await recover(jobs, core.files, core.store)
    for step in core.after_recovery:
        step()
    await server.listen()
    idle_exit = IdleExitTask(lifetime, core.settings, has_work, lambda: server.last_call_at)
    for task in (*core.background, idle_exit, MendingTask(home, lifetime, jobs, server.listen)):
        tasks.run_in_background(task)
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, lifetime.end, on_signal)
    with suppress(FileNotFoundError):
        os.unlink(home.stopped_marker)
    log.info("version %s began as PID %d, with %d live jobs", __version__, os.getpid(), len(jobs.runners))
    gc.freeze()
    on_ready()

    reason = await lifetime.reason
    log.info("leaving: %s", reason.value)
    try:
        await _leave(core, server, reason)
    finally:
        os._exit(0)  # all that matters is committed, and a search must not hold the lock while it winds down


async def _leave(core: Core, server: Server, reason: ExitReason) -> None:
    has_home = core.lifetime.owns_home()  # without it we touch no file: the same names may be another supervisor's
    if has_home:
        _withdraw(core.home, reason)
    await server.stop(reason)
    if has_home and not reason.has_successor:  # queries may now read the database alone
        await core.jobs.store_resting(core.jobs.runners)
    core.jobs.keepers.own.close(may_revive=reason.has_successor)
    await asyncio.sleep(0)
    for step in core.before_exit:  # after the last await, so that no call is answered with its worker's death
        step()
    REMOVAL_THREAD.shutdown()  # or an ended job's spool might stay until the next start
    if has_home:
        core.store.close()


def _withdraw(home: Home, reason: ExitReason) -> None:
    """Remove the socket. After `daemon stop`, also leave the marker that keeps keepers from reviving us."""
    with suppress(OSError):
        if reason is ExitReason.STOPPED:
            os.close(os.open(home.stopped_marker, os.O_CREAT))
        os.unlink(home.socket)
