"""The supervisor's parts, put together. Each gets only those that it uses."""

import asyncio
import gc
import logging
import os
import signal
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NoReturn

from prockeep import __version__
from prockeep.daemon.background.hooks.task import HooksTask
from prockeep.daemon.background.idle import IdleExitTask
from prockeep.daemon.background.indexing import IndexingTask
from prockeep.daemon.background.kept_files import KeptFilesTask
from prockeep.daemon.background.mending import MendingTask
from prockeep.daemon.background.probes import Probes
from prockeep.daemon.background.repacking import RepackingTask
from prockeep.daemon.background.retention import RetentionTask
from prockeep.daemon.background.sampling import SamplingTask
from prockeep.daemon.background.scheduling import SchedulingTask
from prockeep.daemon.background.shipping.operations import Shipping
from prockeep.daemon.background.stop_commands import StopCommands
from prockeep.daemon.background.ties import TiesTask
from prockeep.daemon.background.watching.files import find_edits
from prockeep.daemon.background.watching.task import WatchingTask
from prockeep.daemon.call import Operation
from prockeep.daemon.dispatch import Dispatcher
from prockeep.daemon.facts.git_states import GitStates
from prockeep.daemon.facts.pipeline_failures import PipelineFailures
from prockeep.daemon.jobs.admission import Admission
from prockeep.daemon.jobs.files import JobFiles
from prockeep.daemon.jobs.launcher import Launcher
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.jobs.waiters import Waiters
from prockeep.daemon.keepers.sources import KeeperSources
from prockeep.daemon.operations.changes import ChangesOperation
from prockeep.daemon.operations.daemon import DaemonOperation
from prockeep.daemon.operations.feed import FeedOperation
from prockeep.daemon.operations.owner import OwnerOperation
from prockeep.daemon.operations.query import QueryOperation
from prockeep.daemon.operations.remove import RemoveOperation
from prockeep.daemon.operations.resize import ResizeOperation
from prockeep.daemon.operations.restart import RestartOperation
from prockeep.daemon.operations.send import SendOperation
from prockeep.daemon.operations.signal import SignalOperation
from prockeep.daemon.operations.start import StartOperation
from prockeep.daemon.operations.stop import StopOperation
from prockeep.daemon.operations.wait import WaitOperation
from prockeep.daemon.operations.wait_for_many import WaitForManyOperation
from prockeep.daemon.placement import Placement
from prockeep.daemon.readers.delivery import Deliveries
from prockeep.daemon.readers.notices import NoticesOperation
from prockeep.daemon.recovery import recover
from prockeep.daemon.runtime.bulk import BulkReader
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.runtime.feed import EventFeed
from prockeep.daemon.runtime.lifetime import ExitReason, Lifetime
from prockeep.daemon.runtime.pool import WorkerPool
from prockeep.daemon.runtime.settings import LiveSettings
from prockeep.daemon.runtime.tasks import BackgroundTask, Tasks
from prockeep.daemon.runtime.threads import REMOVAL_THREAD
from prockeep.daemon.server import Server
from prockeep.daemon.services.briefing import BriefingOperation
from prockeep.daemon.services.down import DownOperation
from prockeep.daemon.services.pending_up import PendingUps
from prockeep.daemon.services.plans import Planner, mask_in_file
from prockeep.daemon.services.ports import Ports
from prockeep.daemon.services.resume import ResumeOperation
from prockeep.daemon.services.schedules import Schedules
from prockeep.daemon.services.starter import ServiceStarter
from prockeep.daemon.services.stop import StopServicesOperation
from prockeep.daemon.services.up import UpOperation
from prockeep.daemon.services.with_schedules import WithSchedules
from prockeep.daemon.waits.json_results import JsonResults
from prockeep.daemon.waits.reply import ReplyBuilder
from prockeep.home import Home
from prockeep.model import requests
from prockeep.store.db.statements import Database

log = logging.getLogger("prockeep")


async def serve(home: Home, lock: int, db: Database, on_ready: Callable[[], object], on_signal: ExitReason) -> NoReturn:
    """Build the parts, adopt the live jobs, and serve until there is a reason to leave."""
    lifetime, tasks = Lifetime(home, lock), Tasks()
    store = Store(home, db, may_write=lifetime.owns_home)
    feed = EventFeed(tasks)
    settings = LiveSettings(home.settings, feed)
    pool = WorkerPool(before_start=lifetime.end_if_upgraded)  # a worker of a newer release would not know our tasks

    files = JobFiles(home, lifetime.owns_home)
    keepers = KeeperSources(home, tasks)
    waiters = Waiters(feed)
    launcher = Launcher(files, keepers, store, settings, feed, tasks, waiters)
    jobs = JobTable(store, files, launcher, Admission(store.db, settings, waiters, feed), waiters, feed, tasks)

    # Subscribers are made before recovery, so that they hear of the jobs that it adopts.
    Probes(jobs, store, feed, tasks)
    StopCommands(jobs, store, feed)
    PipelineFailures(jobs, store, feed)
    git = GitStates(jobs, store, keepers.context, feed, tasks)
    retention = RetentionTask(home, jobs, store, settings, feed, tasks)
    background: list[BackgroundTask] = [retention, IndexingTask(store, pool, feed), RepackingTask(store, pool, feed)]
    background += [SamplingTask(jobs, store, feed), TiesTask(jobs, feed)]
    hooks, watching = HooksTask(jobs, store, feed, tasks), WatchingTask(jobs, store, feed, tasks)
    schedules, pending = Schedules(home, lifetime.owns_home, feed), PendingUps(home, tasks)
    background += [SchedulingTask(schedules, jobs, store), hooks, watching]
    background += [KeptFilesTask(files, keepers, [hooks.needs, watching.needs], feed)]  # it starts after those two
    shipping = Shipping(jobs, store, settings, lifetime, feed)
    background += shipping.shippers
    deliveries = Deliveries(jobs, store, settings, feed)

    json, bulk = JsonResults(store, pool), BulkReader(store, pool)
    replies = ReplyBuilder(jobs, store, json, bulk, git)
    ports = Ports(jobs, store, [pending.workspaces, schedules.workspaces])
    starter = ServiceStarter(jobs, store, ports, schedules, feed, tasks)
    up = UpOperation(jobs, store, Planner(jobs, settings, ports), starter, pending, schedules, feed)
    is_in_foreground = on_signal is ExitReason.STOPPED  # it then stays until it is told to go
    query = QueryOperation(jobs, store, bulk, git)
    daemon = DaemonOperation(home, jobs, lifetime, is_in_foreground)
    briefing = BriefingOperation(jobs, store, ports, schedules)
    stop = StopServicesOperation(jobs, store, pending, StopOperation(jobs, store, feed))
    scheduled = WithSchedules(query, stop, briefing, schedules)
    operations: dict[type[requests.Request], Operation] = {
        requests.Launch: StartOperation(jobs, store, replies, json, settings, partial(find_edits, pool, home)),
        requests.Wait: WaitOperation(jobs, store, replies),
        requests.WaitForMany: WaitForManyOperation(jobs, store, replies, tasks),
        requests.Restart: RestartOperation(jobs, store, replies, settings, ports.check_restart, mask_in_file),
        requests.Send: SendOperation(jobs, store, replies),
        requests.Feed: FeedOperation(jobs, store),
        requests.Resize: ResizeOperation(jobs),
        requests.Stop: scheduled.stop,
        requests.Signal: SignalOperation(jobs, store),
        requests.Remove: RemoveOperation(jobs, store, feed, tasks),
        requests.Up: up,
        requests.Down: DownOperation(jobs, store, pending, schedules, feed, tasks),
        requests.Resume: ResumeOperation(jobs, store, up, schedules, tasks),
        requests.Query: query,
        requests.StatusQuery: scheduled.status,
        requests.BriefingQuery: scheduled.briefing,
        requests.AskNotices: NoticesOperation(deliveries, jobs, feed),
        requests.Retract: deliveries.retract,
        requests.Owner: OwnerOperation(jobs),
        requests.Changes: ChangesOperation(jobs),
        requests.CheckSchema: lambda call, request: json.check_schema(request.schema, call.deadline),
        requests.FindJson: lambda call, request: json.find_in_text(request.text, request.schema, call.deadline),
        requests.Prune: retention.prune,
        requests.FleetStatusRequest: shipping.status,
        requests.FleetFlush: shipping.flush,
        requests.DaemonStatus: daemon,
        requests.DaemonStart: daemon,
        requests.DaemonStop: daemon,
        requests.DaemonYield: daemon,
    }
    for kind in (requests.Query, requests.StatusQuery, requests.Wait, requests.Restart, requests.Stop):
        operations[kind] = scheduled.explaining(operations[kind])
    placement = Placement(keepers, may_make_way=not is_in_foreground)
    server = Server(home, Dispatcher(operations, settings, jobs, store), deliveries, placement, lifetime, tasks)

    def has_work() -> object:
        return is_in_foreground or jobs.runners or server.connections or tasks.is_busy

    await recover(jobs, files, store)
    up.finish_interrupted()
    await server.listen()
    background += [IdleExitTask(lifetime, settings, has_work, lambda: server.last_call_at)]
    for task in (*background, MendingTask(home, lifetime, jobs, server.listen)):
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
        has_home = lifetime.owns_home()  # without it we touch no file: the same names may be another supervisor's
        if has_home:
            _withdraw(home, reason)
        await server.stop(reason)
        if has_home and not reason.has_successor:  # queries may now read the database alone
            await jobs.store_resting(jobs.runners)
        keepers.own.close(may_revive=reason.has_successor)
        await asyncio.sleep(0)
        shipping.close()
        pool.close()  # after the last await, so that no call is answered with its worker's death
        REMOVAL_THREAD.shutdown()  # or an ended job's spool might stay until the next start
        if has_home:
            store.close()
    finally:
        os._exit(0)  # all that matters is committed, and a search must not hold the lock while it winds down


def _withdraw(home: Home, reason: ExitReason) -> None:
    """Remove the socket. After `daemon stop`, also leave the marker that keeps keepers from reviving us."""
    with suppress(OSError):
        if reason is ExitReason.STOPPED:
            os.close(os.open(home.stopped_marker, os.O_CREAT))
        os.unlink(home.socket)
