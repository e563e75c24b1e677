"""How findings have changed from run to run."""

from dataclasses import dataclass, field

from prockeep.model.results.base import Answer, Baseline
from prockeep.model.wire import only_with


@dataclass(frozen=True)
class ChangedFinding:
    change: str  # new, flaky, fixed or unconfirmed
    id: str | None  # of a test; a diagnostic has none
    message: str
    place: str | None
    line: int | None  # of this run's log, if it has printed the finding
    failed_runs: int | None = field(default=None, metadata=only_with("runs"))
    runs: int | None = field(default=None, metadata=only_with("runs"))  # of a flaky test, on the same files


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """A run's failed tests and errors, compared with those of the run before."""

    since: Baseline
    new: int
    still: int
    fixed: int
    flaky: int
    unconfirmed: int  # they were not printed again, but the run does not show that they are gone
    doubt: str | None  # the commonest reason for that
    is_partial: bool  # the output does not name every failure
    was_partial: bool  # the run before did not get through everything, so what is new may be older
    tests_run: int | None
    tests_run_before: int | None
    findings: list[ChangedFinding]  # a few of each change

    @property
    def has_far_fewer_tests(self) -> bool:
        now, before = self.tests_run, self.tests_run_before
        return now is not None and before is not None and now <= min(0.8 * before, before - 2)


@dataclass(frozen=True)
class OutcomeOfTest:
    """How a test fared in one run."""

    job: str
    attempt: int
    started_at: str
    outcome: str  # failed, passed, or unconfirmed if the run shows neither
    line: int | None  # of its failure


@dataclass(frozen=True)
class TestRecord:
    """A test that has failed in a workspace."""

    __test__ = False  # for pytest, in a program that imports it

    id: str
    status: str  # failing, fixed or flaky
    first_failed: str  # the job in which it broke, after it last passed; for a flaky test, its first failure of all
    last_failed: str
    failures: int
    message: str
    place: str | None
    directory: str
    broke_at: str | None  # when `first_failed` began
    commit: str | None  # on which that ran
    changed_files: list[str] | None  # between the run before and that one; None if they are not known
    changed_count: int | None
    changes_are_partial: bool
    previous: str | None  # the run before
    fixed_in: str | None
    doubt: str | None  # why it is not fixed, though a later run has not printed it
    runs: list[OutcomeOfTest] = field(default_factory=list, metadata=only_with("runs"))  # the oldest first


@dataclass(frozen=True)
class Tests(Answer):
    __test__ = False

    tests: list[TestRecord]  # the failing ones, then the flaky ones, and each with the latest failure and break first
    omitted_tests: int
    is_partial: bool  # there are older runs, which were not looked at


@dataclass(frozen=True)
class RepeatedFailure:
    id: str
    failures: int
    message: str


@dataclass(frozen=True)
class Repeats:
    """How the runs of `repeat` have gone."""

    runs: int
    failed: int
    exit_status: int  # of the last that failed, or else 0
    tests: list[RepeatedFailure]  # those that failed most often come first
    omitted_tests: int
