"""What can happen to a job. A `LifecycleEvent` is stored under its `kind`: add fields, never change one."""

from dataclasses import dataclass
from typing import Any, ClassVar

from prockeep.model.wire import from_json


@dataclass(frozen=True)
class JobEvent:
    job: int


class LifecycleEvent(JobEvent):
    """An event that commits together with its change, and that users can list."""

    kind: ClassVar[str]

    @property
    def detail(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "job" and value is not None}


@dataclass(frozen=True)
class Queued(LifecycleEvent):
    kind = "queued"
    queue: str | None = None
    after: list[str] | None = None
    by: str | None = None  # who restarted it
    hook: str | None = None  # which, if that was a hook


@dataclass(frozen=True)
class Started(LifecycleEvent):
    kind = "started"
    attempt: int
    pid: int | None = None


@dataclass(frozen=True)
class Adopted(LifecycleEvent):
    """A new supervisor has found the attempt's keeper."""

    kind = "adopted"
    attempt: int
    pid: int | None = None


@dataclass(frozen=True)
class Ready(LifecycleEvent):
    kind = "ready"
    attempt: int


@dataclass(frozen=True)
class Unhealthy(LifecycleEvent):
    kind = "unhealthy"
    failures: int


@dataclass(frozen=True)
class NotReady(LifecycleEvent):
    """A service that was ready no longer is."""

    kind = "not_ready"
    attempt: int
    port: int | None = None  # if that was by closing this port


@dataclass(frozen=True)
class ErrorsPrinted(LifecycleEvent):
    """A live background job has printed errors. Each is named by the line at which it first came."""

    kind = "error"
    attempt: int
    lines: list[int] | None = None
    again: list[int] | None = None  # earlier ones that have come again, since a new reader arrived

    @property
    def named(self) -> list[int]:
        return [*(self.lines or ()), *(self.again or ())]


@dataclass(frozen=True)
class StopRequested(LifecycleEvent):
    kind = "stop_requested"
    by: str
    signal: str
    grace_s: float
    restart: bool | None = None
    by_command: bool | None = None  # the job's `stop_command` goes first
    hook: str | None = None  # the hook that asked for a restart


@dataclass(frozen=True)
class AttemptEnded(LifecycleEvent):
    kind = "attempt_ended"
    attempt: int
    state: str
    exit_code: int | None = None
    signal: str | None = None
    error: str | None = None
    retry_in_s: float | None = None


@dataclass(frozen=True)
class Ended(LifecycleEvent):
    """No further attempt follows, unless someone restarts the job."""

    kind = "ended"
    state: str
    exit_code: int | None = None
    signal: str | None = None
    error: str | None = None


@dataclass(frozen=True)
class Skipped(LifecycleEvent):
    """A hook, or a run of the job's schedule, was left out."""

    kind = "skipped"
    what: str
    reason: str


@dataclass(frozen=True)
class Warned(LifecycleEvent):
    """Something about the job works otherwise than its options ask."""

    kind = "warning"
    text: str
    attempt: int | None = None  # if it holds for only that one


@dataclass(frozen=True)
class Gap(LifecycleEvent):
    """Some of the job's output is no longer stored."""

    kind = "gap"
    reason: str
    bytes: int | None = None


_BY_KIND = {each.kind: each for each in LifecycleEvent.__subclasses__()}


def stored_event(job: int, kind: str, detail: dict[str, Any]) -> LifecycleEvent:
    return from_json(_BY_KIND[kind], detail | {"job": job})
