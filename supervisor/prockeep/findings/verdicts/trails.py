"""Following each finding through a series of runs, in their order."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from itertools import chain, dropwhile, groupby, islice, takewhile
from typing import NamedTuple

from prockeep.findings.verdicts.evidence import Comparison, Doubt
from prockeep.findings.verdicts.reports import StoredFinding
from prockeep.findings.verdicts.runs import EndedRun
from prockeep.system import git
from prockeep.text.templates import template

_PASSES_TO_BE_STEADY = 10  # in a row, on other files, after which a test is no longer called flaky
_FAILURES_TO_BE_BROKEN = 3  # the same
# What two of several equal diagnostics may share, with the surest sign first.
_MARKS: tuple[Callable[[StoredFinding], object], ...] = (
    lambda each: (each.code, each.file_line),
    lambda each: each.code or None,
    lambda each: each.file_line,
    lambda each: True,
)


@dataclass(eq=False)
class Trail:
    """One finding, from the first run that printed it."""

    failures: dict[EndedRun, StoredFinding] = field(default_factory=dict)
    broke_in: EndedRun | None = None  # the first failure since it was last gone
    fixed_in: EndedRun | None = None
    doubt: Doubt | None = None  # why it is not fixed, if a run that might have shown it has not printed it
    has_likely_passed: bool = False  # a run had most of its tests again, and did not print it

    @property
    def last_run(self) -> EndedRun:
        return next(reversed(self.failures))

    @property
    def finding(self) -> StoredFinding:
        return self.failures[self.last_run]

    @property
    def is_open(self) -> bool:
        """Whether it is taken to be there."""
        return bool(self.failures) and not (self.fixed_in or self.has_likely_passed)


class TrailChanges(NamedTuple):
    """What one run has changed."""

    new: list[Trail]
    still: dict[Trail, EndedRun]  # each with the run that printed it before
    fixed: list[Trail]
    doubted: dict[Trail, Doubt]  # of those that were open


class Flips(NamedTuple):
    failed: int
    runs: int


class Trails:
    def __init__(self, runs: Iterable[EndedRun]) -> None:
        self.runs = sorted(runs, key=lambda run: run.id)
        self.compare = cache(Comparison)
        self._by_identity: dict[object, list[Trail]] = defaultdict(list)
        self._unfixed: dict[Trail, None] = {}
        self.last_step = TrailChanges([], {}, [], {})
        for run in self.runs:
            self.last_step = self._add(run)

    def __iter__(self) -> Iterator[Trail]:
        return (trail for alike in self._by_identity.values() for trail in alike)

    def _add(self, run: EndedRun) -> TrailChanges:
        step, printed = TrailChanges([], {}, [], {}), defaultdict[object, list[StoredFinding]](list)
        for finding in run.report.findings:
            printed[run.selection.directory, finding.identity].append(finding)
        for identity, findings in printed.items():
            for trail, finding in _paired(self._by_identity[identity], findings):
                if trail.is_open:
                    step.still[trail] = trail.last_run
                else:
                    step.new.append(trail)
                    trail.broke_in = run
                trail.failures[run], trail.fixed_in, trail.doubt = finding, None, None
                trail.has_likely_passed, self._unfixed[trail] = False, None
        for trail in [each for each in self._unfixed if run not in each.failures]:
            was_open, doubt = trail.is_open, self._doubt(trail, run)
            if doubt is None:
                trail.fixed_in, trail.doubt = run, None
                del self._unfixed[trail]
                step.fixed.extend([trail] * was_open)
            elif was_open:
                step.doubted[trail] = doubt
                trail.doubt = doubt if doubt is not Doubt.OTHER_COMMAND else trail.doubt
                if doubt is Doubt.FEWER_TESTS:
                    trail.has_likely_passed = self.compare(trail.last_run, run, trail.finding.tool).has_run_most
        return step

    def _doubt(self, trail: Trail, run: EndedRun) -> Doubt | None:
        """Judge by the last failure before a run. If that was under another command, one under this one says more."""
        before = partial(dropwhile, lambda each: each.id > run.id)
        same = (each for each in before(reversed(trail.failures)) if each.selection[:2] == run.selection[:2])
        failed = next(chain(same, before(reversed(trail.failures)), trail.failures))
        finding = trail.failures[failed]
        return self.compare(failed, run, finding.tool).doubt(finding)

    @cached_property
    def _on_same_files(self) -> dict[EndedRun, list[EndedRun]]:
        """List for each run those that had the same files and variables, where that is known."""
        groups: dict[object, list[EndedRun]] = defaultdict(list)
        keys: dict[object, object] = {}  # a commit gives the same files a new key
        last: git.GitState | None = None
        for run in self.runs:
            if (files := run.files) and files.key:
                if last and last.commit != files.commit and git.changes(last, files) == ([], False):
                    keys.setdefault(files.key, keys[last.key])
                groups[keys.setdefault(files.key, files.key), run.selection.variables].append(run)
                last = files
        return {run: group for group in groups.values() for run in group}

    def flips(self, trail: Trail) -> Flips | None:
        """Count a test's failures and runs on the files where it did both. None unless it is flaky now."""
        if not (self._on_same_files and trail.finding.is_test):
            return None
        failed, passed = set[EndedRun](), set[EndedRun]()
        for run, finding in trail.failures.items():
            others = (each for each in self._on_same_files.get(run, ()) if each not in trail.failures)
            if passes := [each for each in others if not self.compare(run, each, finding.tool).doubt(finding)]:
                failed.add(run)
                passed.update(passes)
        if not failed or self._has_settled(trail, failed, passed):
            return None
        return Flips(len(failed), len(failed) + len(passed))

    def outcomes(self, trail: Trail) -> Iterator[tuple[EndedRun, str]]:
        """Say how a test fared in each run that may have selected it, newest first."""
        first = next(iter(trail.failures))
        for run in reversed(self.runs):
            if run in trail.failures:
                yield run, "failed"
            elif (doubt := self._doubt(trail, run)) is not Doubt.OTHER_COMMAND:
                # Before its first failure, the test may not have existed.
                existed = run.id > first.id or run in self._on_same_files.get(first, ())
                yield run, "passed" if existed and not doubt else "unconfirmed"

    def _has_settled(self, trail: Trail, failed: set[EndedRun], passed: set[EndedRun]) -> bool:
        """Tell whether a test that was flaky now fails in another way, or has kept to one outcome after edits."""
        if template(trail.finding.message) not in {template(trail.failures[run].message) for run in failed}:
            return True
        newest = max(run.id for run in failed | passed)
        later = takewhile(lambda run: run.id > newest, reversed(self.runs))
        outcomes = (run in trail.failures for run in later if run in trail.failures or not self._doubt(trail, run))
        has_failed, alike = next(groupby(outcomes), (False, ()))
        enough = _FAILURES_TO_BE_BROKEN if has_failed else _PASSES_TO_BE_STEADY
        return len(list(islice(alike, enough))) == enough


def _paired(trails: list[Trail], findings: list[StoredFinding]) -> Iterator[tuple[Trail, StoredFinding]]:
    """Give each of a run's findings of one identity its trail, and add those that are lacking."""
    if findings[0].name:
        trails += [] if trails else [Trail()]
        yield trails[0], findings[0]
        return
    trails[:] = [each for each in trails if each.is_open]
    free, left = dict.fromkeys(trails), findings
    for mark in _MARKS:
        by_mark: dict[object, deque[Trail]] = defaultdict(deque)
        for trail in free:
            by_mark[mark(trail.finding)].append(trail)
        unpaired = []
        for finding in left:
            if (value := mark(finding)) is not None and by_mark[value]:
                del free[trail := by_mark[value].popleft()]
                yield trail, finding
            else:
                unpaired.append(finding)
        left = unpaired
    for finding in left:
        trails.append(Trail())
        yield trails[-1], finding
