"""Reports on one job."""

from dataclasses import dataclass, field

from prockeep.model.jobs import Attempt, Job
from prockeep.model.results.base import Answer, Baseline, FindingCounts
from prockeep.model.results.verdicts import Verdict
from prockeep.model.wire import only_with


@dataclass(frozen=True)
class Trend:
    """How an attempt's use of the machine has gone."""

    duration_s: float
    cpu_percent: float  # the mean
    rss_bytes: list[int]  # at up to five moments, from its first sample to its last


@dataclass(frozen=True)
class Activity:
    """What a running job does just now, as far as the kernel shows."""

    silent_s: float
    cpu_percent: float
    is_computing: bool
    waits_for: str | None = None  # such as "a lock" or "a socket"; None if it computes, or that cannot be seen
    others_wait_for: list[str] = field(default_factory=list)  # the other threads of the same process
    child: str | None = None  # the name and PID of that process, if it is not the job's first
    is_paused: bool = False  # by a signal or a debugger


@dataclass(frozen=True)
class PeakMemory:
    rss_bytes: int
    covers: str  # "tree" for the sum of all processes in a sample, or "process" for the kernel's figure of the largest


@dataclass(frozen=True)
class ErrorLine:
    line: int
    text: str
    count: int
    last_line: int = 0  # where it came for the last time


@dataclass(frozen=True)
class FailureCause:
    """Failed tests or errors that look like one fault."""

    text: str
    count: int
    line: int  # where the first is printed
    test: str | None  # the id of the first
    change: str | None  # new, still or flaky, if there is a verdict


@dataclass(frozen=True)
class OpenError:
    """An error that a live job has printed since it last reloaded, restarted or reported a pass."""

    line: int  # where it first came
    last_line: int  # of that passage
    message: str
    place: str | None  # in the user's code, as FILE:LINE
    test: str | None
    tool: str  # whose format it has
    count: int
    latest_line: int  # where it came for the last time
    time: str  # of that


@dataclass(frozen=True)
class OpenErrors:
    job: str
    name: str | None
    errors: list[OpenError]  # the oldest first
    omitted: int  # further ones, for which there was no room
    skipped_lines: int  # they came too fast to be read, so the counts may be too low


@dataclass(frozen=True)
class Why(Answer):
    job: Job
    cause: str
    duration_s: float | None
    peak_rss_bytes: int | None
    dropped_bytes: int
    errors: list[ErrorLine]
    tail: str
    omitted_errors: int = 0  # distinct lines of the same rank that did not fit
    main_error: ErrorLine | None = field(default=None, metadata=only_with("main_error"))  # of the last crash
    findings: FindingCounts | None = field(default=None, metadata=only_with("findings"))
    causes: list[FailureCause] = field(default_factory=list, metadata=only_with("causes"))  # the new ones first
    omitted_causes: int = field(default=0, metadata=only_with("causes"))
    verdict: Verdict | None = field(default=None, metadata=only_with("verdict"))
    last_good: Baseline | None = field(default=None, metadata=only_with("last_good"))
    pipeline: list[int] | None = field(default=None, metadata=only_with("pipeline"))
    trend: Trend | None = field(default=None, metadata=only_with("trend"))
    peak_memory: PeakMemory | None = field(default=None, metadata=only_with("peak_memory"))
    activity: Activity | None = field(default=None, metadata=only_with("activity"))
    digest: str | None = field(default=None, metadata=only_with("digest"))


@dataclass(frozen=True)
class Process:
    pid: int
    ppid: int
    command: list[str]
    state: str
    rss_bytes: int


@dataclass(frozen=True, kw_only=True)
class Status(Answer):
    job: Job
    attempts: list[Attempt]
    processes: list[Process] = field(default_factory=list)
    ports: list[int] = field(default_factory=list)
    cpu_percent: float | None = None
    rss_bytes: int | None = None
    waiting_for_input: bool | None = False  # None where the system cannot tell
    dropped_bytes: int
    why: Why | None = field(default=None, metadata=only_with("why"))
    verdict: Verdict | None = field(default=None, metadata=only_with("verdict"))
    pipeline: list[int] | None = field(default=None, metadata=only_with("pipeline"))
    trend: Trend | None = field(default=None, metadata=only_with("trend"))
    next_run: str | None = field(default=None, metadata=only_with("next_run"))  # of its service's schedule
    activity: Activity | None = field(default=None, metadata=only_with("activity"))
    open_errors: OpenErrors | None = field(default=None, metadata=only_with("open_errors"))
    warnings: list[str] = field(default_factory=list, metadata=only_with("warnings"))
    tail: str
