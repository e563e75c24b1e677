"""Lists of jobs, events and notices."""

from dataclasses import dataclass, field
from typing import Any

from prockeep.model.errors import Notice
from prockeep.model.jobs import Job
from prockeep.model.results.base import Answer, Result
from prockeep.model.wire import only_with


@dataclass(frozen=True)
class ScheduleState:
    name: str
    next_run: str | None  # None once it has been taken down


@dataclass(frozen=True)
class Jobs(Answer):
    jobs: list[Job]
    more: bool = False
    elsewhere: int = 0  # live jobs of other workspaces
    abandoned_elsewhere: int = field(default=0, metadata=only_with("abandoned_elsewhere"))  # their folder is gone
    note: str | None = field(default=None, kw_only=True, metadata=only_with("note"))
    schedules: list[ScheduleState] = field(default_factory=list, kw_only=True, metadata=only_with("schedules"))


@dataclass(frozen=True)
class Conversation:
    """One conversation with an agent, whose shell commands have been recorded."""

    owner: str  # `history` takes it, and lists the commands
    client: str
    workspace: str  # of its last command
    commands: int
    failed: int
    started_at: str
    ended_at: str  # of its last command


@dataclass(frozen=True)
class Conversations(Answer):
    conversations: list[Conversation]  # the latest first
    more: bool


@dataclass(frozen=True)
class Removed(Result):
    removed: list[str]
    note: str | None = field(default=None, metadata=only_with("note"))


@dataclass(frozen=True)
class Event:
    id: int
    job: str
    time: str
    kind: str
    detail: dict[str, Any]


@dataclass(frozen=True)
class Events(Answer):
    events: list[Event]
    more: bool
    dropped_events: int


@dataclass(frozen=True)
class Notices(Result):
    notices: list[Notice] = field(default_factory=list)  # in JSON also when it is empty


@dataclass(frozen=True)
class Addition(Result):
    """What a hook adds to the result of an agent's own tool, beside its notices."""

    text: str = ""
