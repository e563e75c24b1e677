"""One call from a client, as an operation sees it."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from prockeep.config.env_files import EnvReader
from prockeep.daemon.runtime.deadline import Deadline
from prockeep.model.callbacks import Progress, ignore
from prockeep.model.caller import HOOK_VARIABLE, Caller, Inherited
from prockeep.model.cursors import Showing
from prockeep.model.errors import bad_argument
from prockeep.model.record import StopOrder


@dataclass(frozen=True)
class Choices:
    """The job that each name stands for in one call, and under the call's own id the job that it made.

    The client is told of each, and brings them to the next supervisor.
    """

    ids: dict[str, str] = field(default_factory=dict)
    tell: Callable[[str, str], None] = ignore

    def recall(self, reference: str) -> str:
        return self.ids.get(reference, reference)

    def keep(self, reference: str, job: str) -> None:
        if self.recall(reference) != job:
            self.ids[reference] = job
            self.tell(reference, job)


@dataclass(frozen=True)
class Call:
    """Who calls, by when it needs an answer, and how to tell it of progress."""

    id: str  # the same when a client repeats the call after a crash
    caller: Caller
    elapsed: float  # spent with earlier supervisors
    progress: Progress
    deadline: Deadline
    choices: Choices = field(default_factory=Choices)
    env_files: EnvReader = field(default_factory=EnvReader)

    @property
    def workspace(self) -> str:
        return self.caller.workspace or "/"

    @property
    def inherited(self) -> Inherited:
        if self.caller.inherited is None:
            raise bad_argument("the call lacks the caller's environment", "use prockeep's own client")
        return self.caller.inherited

    @property
    def reader(self) -> str:
        if self.caller.reader is None:
            raise bad_argument("the call names no reader", "give one, or set PROCKEEP_READER")
        return self.caller.reader

    def stop_order(self, why: str = "") -> StopOrder:
        hook = self.caller.inherited.environment.get(HOOK_VARIABLE) if self.caller.inherited else None
        return StopOrder(self.caller.who + (f", {why}" if why else ""), reader=self.caller.reader, hook=hook)


class Answered(NamedTuple):
    """An operation's result, with what that shows a reader of each job."""

    result: Any
    shown: Sequence[Showing] = ()


# It takes a call and its request. One that shows nothing of a job may give its result bare.
Operation = Callable[[Call, Any], Awaitable[Answered | object]]
