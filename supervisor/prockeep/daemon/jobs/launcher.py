"""Setting up what an attempt needs, from its folder and keeper to its capture."""

from dataclasses import dataclass, field
from functools import partial

from prockeep.config.settings import SettingsFile
from prockeep.daemon.jobs.attempt import AttemptProcesses, LiveAttempt
from prockeep.daemon.jobs.capture import Capture
from prockeep.daemon.jobs.files import JobFiles
from prockeep.daemon.jobs.waiters import Waiters
from prockeep.daemon.keepers import secrets
from prockeep.daemon.keepers.handle import KeeperHandle
from prockeep.daemon.keepers.orders import next_order
from prockeep.daemon.keepers.secrets import JobLabels
from prockeep.daemon.keepers.sources import KeeperSources
from prockeep.daemon.output.ingest import Ingest
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.runtime.feed import EventFeed
from prockeep.daemon.runtime.tasks import REMOVAL_THREAD, Tasks, off_loop
from prockeep.model.caller import Inherited
from prockeep.model.record import Record, Spec
from prockeep.store.db.compression import ZstdError
from prockeep.store.db.statements import Database
from prockeep.store.output import screens
from prockeep.terminal.factory import new_emulator
from prockeep.terminal.live import LiveTerminal


@dataclass
class Launcher:
    """Does a runner's work on files, keepers and terminals."""

    files: JobFiles
    keepers: KeeperSources
    store: Store
    settings: SettingsFile
    feed: EventFeed
    tasks: Tasks
    waiters: Waiters
    labels: JobLabels = field(default_factory=JobLabels)

    def keep_spare(self) -> None:
        self.keepers.own.keep_spare()

    def keeper_for(self, job: int, attempt: int) -> KeeperHandle:
        """Return a handle that is not connected yet."""
        return KeeperHandle(self.files.folder(job, attempt), self.files.owns_home, partial(self.labels.learn, job))

    def with_masking(self, spec: Spec, inherited: Inherited, attempt: int) -> Spec:
        return secrets.with_masking(spec, inherited, self.settings.current.mask, attempt)

    async def spawn(self, record: Record, inherited: Inherited, keeper: KeeperHandle) -> None:
        """Have a new keeper start the job's next attempt."""
        self.files.make_folder(record.id, record.attempt + 1)
        order = next_order(record, inherited, keeper.folder, self.settings.current.retention, self.files.home)
        order["resources"] = self.keepers.resources_to_set(inherited.context)
        if labels := self.labels.of(record.id):
            order["labels"] = labels.as_message()
        await keeper.spawn(partial(self.keepers.take, inherited), order)

    def processes_of(self, record: Record, number: int, keeper: KeeperHandle) -> AttemptProcesses:
        return AttemptProcesses(record, number, keeper, self.tasks)

    async def attach(self, record: Record, processes: AttemptProcesses) -> LiveAttempt:
        """Take up the job's current attempt from wherever its stored output stands."""
        keeper = processes.keeper
        width = record.spec.cols if record.spec.pty else 0
        ingest = Ingest(self.store.db, record.id, record.attempt, keeper.folder, width)
        if record.spec.pty:
            ingest.terminal = await self.store.read(partial(_rebuilt_terminal, record=record))
        is_followed = partial(self.waiters.is_followed, record.id)
        output = Capture(keeper, ingest, self.store.writer, self.settings, self.feed, self.tasks, is_followed)
        return LiveAttempt(processes, output)

    def discard(self, job: int, attempt: int) -> None:
        """Remove the folder of an attempt that never began, before its number is used again."""
        self.files.remove_folder(job, attempt)

    async def release(self, record: Record, attempt: LiveAttempt) -> None:
        """Close an attempt that is over. Its folder goes later, so that no reply waits for the disk."""
        attempt.processes.close()
        await attempt.output.close()
        self.tasks.spawn(off_loop(partial(self.files.remove_folder, record.id, record.attempt), REMOVAL_THREAD))


def _rebuilt_terminal(db: Database, record: Record) -> LiveTerminal:
    try:
        return LiveTerminal(screens.rebuild(db, record)[0])
    except ZstdError:  # the job must still be captured, and stopped
        return LiveTerminal(new_emulator(record.spec.rows, record.spec.cols), is_whole=False)
