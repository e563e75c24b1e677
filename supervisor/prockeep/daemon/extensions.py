"""What the core asks its features. Each feature adds its part here as it is installed."""

from collections.abc import Awaitable, Callable, Collection, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from prockeep.daemon.call import Answered, Call
from prockeep.daemon.runtime.deadline import Deadline
from prockeep.model import requests
from prockeep.model.caller import Inherited
from prockeep.model.cursors import Place
from prockeep.model.record import Record, Spec
from prockeep.model.results.replies import Reply
from prockeep.secrets.labels import Labels
from prockeep.store.db.statements import Database
from prockeep.store.queries import QUERIES, StoredQuery
from prockeep.text.budgets import Budget


class PlannedJob(NamedTuple):
    """A job that a feature means to start, with no further call."""

    workspace: str
    name: str
    request: str | None = None  # for a single start: the id under which `stop` can call it off
    due_at: float | None = None  # for one that comes at set times: the next of those
    failure: str | None = None  # why its last start could not be made


class ReplyTerms(NamedTuple):
    """What the reply to a wait is made from, and has to keep to."""

    request: requests.Waiting
    job: int
    start: int  # the offset at which its output begins
    budget: Budget
    deadline: Deadline
    labels: Labels  # those whose secrets are put back
    read_again: Callable[[Budget], Awaitable[Reply]]
    place_of: Callable[[int], Place]  # how far its reader has come in a job


class SendAnswer(Protocol):
    async def __call__(self, outcome: object, confirm: bool) -> bool:
        """Answer a call with a result or an error. With `confirm`, wait, and return whether the client has read it."""


class Readers(Protocol):
    """Remembers what each reader has been shown, and adds what it has yet to be told."""

    def place(self, reader: str, job: int) -> Place: ...

    async def check_in(self, call: Call) -> None:
        """Note a reader's call whose answer is not for the reader itself."""

    async def deliver(
        self, call: Call, request: requests.Request, respond: Callable[[], Awaitable[Answered]], send: SendAnswer
    ) -> None:
        """Get the answer to a reader's call, and send it."""


@dataclass
class Extensions:
    # By the class of their request. A feature's query takes the place of the core's.
    queries: dict[type[requests.Request], StoredQuery] = field(default_factory=lambda: dict(QUERIES))
    # Each adds to the reply of a wait, after its output has been read.
    reply_parts: list[Callable[[Reply, ReplyTerms], Awaitable[Reply]]] = field(default_factory=list)
    # Each brings up to date what it has learnt from the output of some live jobs, before a reply tells of that.
    catch_ups: list[Callable[[Collection[int]], Awaitable[None]]] = field(default_factory=list)
    # Each lists what it plans in a workspace, or with None in all.
    planned_jobs: list[Callable[[str | None], Iterable[PlannedJob]]] = field(default_factory=list)
    # Each says why a job that was ready no longer is, or gives None.
    rechecks: list[Callable[[int], Awaitable[str | None]]] = field(default_factory=list)
    # Each gives the spec with which `run` or `start` makes a job.
    launch_edits: list[Callable[[Spec], Spec]] = field(default_factory=list)
    # Each raises if a job must not be restarted.
    restart_checks: list[Callable[[Record], None]] = field(default_factory=list)
    # Each gives the spec with which a job is restarted.
    restart_edits: list[Callable[[Call, Record, Inherited], Spec]] = field(default_factory=list)
    # Each runs in the transaction that deletes a job.
    before_removal: list[Callable[[Database, int], object]] = field(default_factory=list)
    readers: Readers | None = None
