"""The course of a job's runs: their use of the machine, their attempts, and their differences."""

from dataclasses import dataclass, field

from prockeep.model.jobs import Attempt, Job
from prockeep.model.results.base import Answer, Baseline
from prockeep.model.results.reports import PeakMemory
from prockeep.model.results.verdicts import Verdict
from prockeep.model.wire import only_with


@dataclass(frozen=True)
class Sample:
    time: str
    cpu_percent: float  # since the sample before; 100 is one core
    rss_bytes: int


@dataclass(frozen=True)
class Usage(Answer):
    job: Job
    samples: list[Sample]
    peak_memory: PeakMemory | None = None


@dataclass(frozen=True)
class ProcessStacks:
    pid: int
    name: str
    tool: str | None  # that has read them
    stacks: str | None
    note: str | None  # why they are missing, cut, or not of the best kind


@dataclass(frozen=True)
class Stacks(Answer):
    job: Job
    processes: list[ProcessStacks]
    omitted_processes: int


@dataclass(frozen=True)
class Attempts(Answer):
    job: Job
    attempts: list[Attempt]  # the first, and the last 500


@dataclass(frozen=True, kw_only=True)
class Diff(Answer):
    """What one run printed that another did not.

    That is its last good run, or else the run before. With neither, `other` is None and `output` is the digest.
    """

    job: Job
    other: Baseline | None
    new_lines: int | None
    shown_lines: int
    dropped_bytes: int  # of both runs
    verdict: Verdict | None = field(default=None, metadata=only_with("verdict"))
    output: str
