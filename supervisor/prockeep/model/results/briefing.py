"""The briefing on a workspace."""

from dataclasses import dataclass, field

from prockeep.model.jobs import Job
from prockeep.model.results.listings import Jobs
from prockeep.model.results.reports import OpenErrors
from prockeep.model.wire import only_with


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
    # It runs, but its time to become ready is over, or it has closed its port.
    is_overdue: bool = field(default=False, kw_only=True, metadata=only_with("is_overdue"))


@dataclass(frozen=True, kw_only=True)
class Failure(Job):
    """The newest failed run of a command."""

    times: int  # failed runs since it last passed
    error_line: str | None
    edited_since: list[str] = field(default_factory=list, metadata=only_with("edited_since"))  # some files, if any
    edited_count: int = field(default=0, metadata=only_with("edited_since"))


@dataclass(frozen=True, kw_only=True)
class Briefing(Jobs):
    services: list[ServiceState]
    failures: list[Failure]  # the newest first
    omitted_failures: int
    # Of the other ended jobs: passed, fixed, stopped, harmless, older ones not looked at, and any unknown.
    counts: dict[str, int]
    open_errors: list[OpenErrors] = field(default_factory=list, metadata=only_with("open_errors"))  # of live jobs
    exported_at: str | None = field(default=None, metadata=only_with("exported_at"))  # if the database is an export
