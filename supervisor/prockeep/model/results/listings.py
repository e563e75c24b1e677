"""Lists of jobs, services, events and notices."""

from dataclasses import dataclass, field
from typing import Any

from prockeep.model.jobs import Job
from prockeep.model.notices import Notice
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
class ServiceState:
    name: str
    state: str  # its newest job's, or with none, `scheduled` or `down`
    url: str | None
    crashes: int
    job: Job | None
    error_line: str | None = None
    next_run: str | None = field(default=None, metadata=only_with("next_run"))
    workspace: str = field(kw_only=True)


@dataclass(frozen=True, kw_only=True)
class Failure(Job):
    """The newest failed run of a command."""

    times: int  # failed runs since it last passed
    error_line: str | None


@dataclass(frozen=True, kw_only=True)
class Briefing(Jobs):
    services: list[ServiceState]
    failures: list[Failure]  # the newest first
    omitted_failures: int
    counts: dict[str, int]  # of the other ended jobs: passed, fixed, stopped, and older ones that were not looked at
    exported_at: str | None = field(default=None, metadata=only_with("exported_at"))  # if the database is an export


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
