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
class ErrorLine:
    line: int
    text: str
    count: int
    last_line: int = 0  # where it came for the last time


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
    verdict: Verdict | None = field(default=None, metadata=only_with("verdict"))
    last_good: Baseline | None = field(default=None, metadata=only_with("last_good"))
    pipeline: list[int] | None = field(default=None, metadata=only_with("pipeline"))
    trend: Trend | None = field(default=None, metadata=only_with("trend"))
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
    warnings: list[str] = field(default_factory=list, metadata=only_with("warnings"))
    tail: str
