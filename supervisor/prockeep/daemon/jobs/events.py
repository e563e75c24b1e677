"""The events that are only announced on the feed. Those that are also stored are in `model/events.py`."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from prockeep.model.events import JobEvent
from prockeep.model.record import Spec
from prockeep.store.output.chunks import Packed


class RecordChanged(JobEvent):
    """A change of the job's record has been committed. Its lifecycle events follow."""


class Held(JobEvent):
    """The job waits for its name, its backoff, its queue or an earlier job."""


class Stalled(JobEvent):
    """The job's next step has failed again and again, as on a damaged database."""


class AttemptAttached(JobEvent):
    """The runner is connected to an attempt, which it has either spawned or adopted."""


class MainProcessGone(JobEvent):
    """The attempt's main process has ended. The outcome is committed after any task that a subscriber begins."""


@dataclass(frozen=True)
class OutputStored(JobEvent):
    """A batch of output has been committed. The job's next batch waits for any task that a subscriber begins."""

    size: int
    stored_bytes: int
    is_flood: bool
    chunks: Sequence[Packed] = ()


@dataclass(frozen=True)
class OutputAwaited:
    """Someone has begun to follow the output of a job, or with None that of every job."""

    job: int | None


class OutputTrimmed(JobEvent):
    """Retention has dropped some of the job's output."""


class JobFinished(JobEvent):
    """The job has ended, no process of it is left, and it has left the table."""


class JobDismissed(JobEvent):
    """Someone wants the job stopped, though it may have ended by itself."""


@dataclass(frozen=True)
class ServicesDismissed:
    """Someone wants services down, also those that have no live job. With no names it covers all but the spared."""

    workspace: str | None
    names: Collection[str] = ()
    spared: Collection[str] = ()

    def covers(self, spec: Spec) -> bool:
        is_named = spec.name in self.names if self.names else spec.name not in self.spared
        return is_named and self.workspace in (None, spec.workspace)


class JobRemoved(JobEvent):
    """The job has been deleted, with its output and its events."""


@dataclass(frozen=True)
class IndexChanged:
    """New signatures have taken a little room, or gathering has freed some."""

    stored_bytes: int
    has_freed: bool


class ChunksRepacked:
    """Some chunks have been packed harder, which has freed room and may have left holes in the index."""


@dataclass(frozen=True)
class SamplesStored:
    """Samples of CPU and memory have been committed."""

    stored_bytes: int


@dataclass(frozen=True)
class HistorySwept:
    """Retention has deleted what is older than a time. `prune` answers after any task that a subscriber begins."""

    before: float


@dataclass(frozen=True)
class ReaderArrived:
    """A reader has made its first call in a workspace."""

    workspace: str


@dataclass(frozen=True)
class JobRecorded(JobEvent):
    """A job that ran elsewhere has been added, ended and with all its output. It never had a runner."""

    is_of_these_files: bool  # it has worked on the project's files, and they are still as it left them
