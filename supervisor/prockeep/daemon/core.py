"""The parts of the supervisor that know of no feature. A feature's `install` gets them, and adds its own."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from prockeep.daemon.background.housekeeping import BackoffReset, TiesTask
from prockeep.daemon.background.sampling import SamplingTask
from prockeep.daemon.background.stop_commands import StopCommands
from prockeep.daemon.call import Operation
from prockeep.daemon.extensions import Extensions
from prockeep.daemon.jobs.admission import Admission
from prockeep.daemon.jobs.files import JobFiles
from prockeep.daemon.jobs.launcher import Launcher
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.jobs.waiters import Waiters
from prockeep.daemon.keepers.sources import KeeperSources
from prockeep.daemon.operations.daemon import DaemonOperation
from prockeep.daemon.operations.inputs import FeedOperation, ResizeOperation, SignalOperation
from prockeep.daemon.operations.query import ChangesOperation, OwnerOperation, QueryOperation
from prockeep.daemon.operations.restart import RestartOperation
from prockeep.daemon.operations.reuse import find_edits
from prockeep.daemon.operations.send import SendOperation
from prockeep.daemon.operations.stacks import StacksOperation
from prockeep.daemon.operations.start import StartOperation
from prockeep.daemon.operations.stop import RemoveOperation, StopOperation
from prockeep.daemon.operations.wait import WaitForManyOperation, WaitOperation
from prockeep.daemon.runtime.database import BulkReader, Store
from prockeep.daemon.runtime.feed import EventFeed, LiveSettings
from prockeep.daemon.runtime.lifetime import Lifetime
from prockeep.daemon.runtime.pool import WorkerPool
from prockeep.daemon.runtime.tasks import BackgroundTask, Tasks
from prockeep.daemon.waits.json_results import JsonResults
from prockeep.daemon.waits.reply import ReplyBuilder
from prockeep.home import Home
from prockeep.model import requests
from prockeep.store.db.statements import Database

T = TypeVar("T")


class Core:
    """Builds the parts, and gives each only the others that it uses."""

    def __init__(self, home: Home, lock: int, db: Database, is_in_foreground: bool) -> None:
        self.home = home
        self.lifetime = lifetime = Lifetime(home, lock)
        self.tasks = tasks = Tasks()
        self.store = store = Store(home, db, may_write=lifetime.owns_home)
        self.feed = feed = EventFeed(tasks)
        self.settings = settings = LiveSettings(home.settings, feed)
        self.pool = pool = WorkerPool(before_start=lifetime.end_if_upgraded)  # another build would not know our tasks
        self.bulk = BulkReader(store, pool)
        self.extensions = Extensions()

        self.files = JobFiles(home, lifetime.owns_home)
        waiters = Waiters(feed)
        launcher = Launcher(self.files, KeeperSources(home, tasks), store, settings, feed, tasks, waiters)
        admission = Admission(store.db, settings, waiters, feed)
        self.jobs = jobs = JobTable(store, self.files, launcher, admission, waiters, feed, tasks, self.extensions)

        self.query = QueryOperation(jobs, store, self.bulk)
        self.operations = self._operations(is_in_foreground)  # each also serves the subclasses of its request
        self.background: list[BackgroundTask] = [SamplingTask(jobs, store, feed), TiesTask(jobs, feed)]
        self.after_recovery: list[Callable[[], object]] = []  # these run before the first call is taken
        self.before_exit: list[Callable[[], object]] = [pool.close]
        self.parts: list[object] = []  # what features offer to those that are installed after them
        StopCommands(jobs, store, feed)
        BackoffReset(jobs, feed)

    def part(self, kind: type[T]) -> T:
        for each in self.parts:
            if isinstance(each, kind):
                return each
        raise LookupError(f"no feature has added a {kind.__name__}: install the one that does first")

    def _operations(self, is_in_foreground: bool) -> dict[type[requests.Request], Operation]:
        jobs, store, feed, tasks, settings = self.jobs, self.store, self.feed, self.tasks, self.settings
        json_results = JsonResults(store, self.pool)
        replies = ReplyBuilder(jobs, store, json_results)
        edits = partial(find_edits, self.pool, self.home)
        daemon = DaemonOperation(self.home, jobs, self.lifetime, is_in_foreground)
        return {
            requests.Launch: StartOperation(jobs, store, replies, json_results, settings, edits),
            requests.Wait: WaitOperation(jobs, store, replies),
            requests.WaitForMany: WaitForManyOperation(jobs, store, replies, tasks),
            requests.Restart: RestartOperation(jobs, store, replies, settings),
            requests.Send: SendOperation(jobs, store, replies),
            requests.Feed: FeedOperation(jobs, store),
            requests.Resize: ResizeOperation(jobs),
            requests.Signal: SignalOperation(jobs, store),
            requests.StacksQuery: StacksOperation(jobs),
            requests.Stop: StopOperation(jobs, store, feed),
            requests.Remove: RemoveOperation(jobs, store, feed, tasks),
            requests.Query: self.query,
            requests.Owner: OwnerOperation(jobs),
            requests.Changes: ChangesOperation(jobs),
            requests.CheckSchema: lambda call, asked: json_results.check_schema(asked.schema, call.deadline),
            requests.FindJson: lambda call, asked: json_results.find_in_text(asked.text, asked.schema, call.deadline),
            requests.DaemonStatus: daemon,
            requests.DaemonStart: daemon,
            requests.DaemonStop: daemon,
            requests.DaemonYield: daemon,
        }


Feature = Callable[[Core], None]
