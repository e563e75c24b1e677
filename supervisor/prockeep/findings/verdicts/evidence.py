"""Whether a run shows that a finding of another run is gone. That it does not print the finding is not enough."""

import re
from collections import Counter
from enum import StrEnum
from functools import cached_property

from prockeep.findings.formats import TOOLS
from prockeep.findings.verdicts.coverage import checksum, without_line_numbers
from prockeep.findings.verdicts.reports import StoredFinding
from prockeep.findings.verdicts.runs import EndedRun
from prockeep.findings.verdicts.signs import SIGNS
from prockeep.model.jobs import State

_WHOLE_FILE = re.compile(r"\S+\.[cm]?[jt]s")  # node:test gives a file that has crashed as one test
_SUBTEST = re.compile(r" [\[(].*")


class Doubt(StrEnum):
    """Why a run does not show it. The values are public."""

    UNFINISHED = "the run did not finish"
    NOT_REACHED = "the run may not have got to it"
    OTHER_COMMAND = "the command differs"
    PARTIAL_OUTPUT = "some output is missing"
    NOT_RUN = "skipped, removed or not selected"
    FEWER_TESTS = "fewer tests ran"


class Comparison:
    """What one run, `other`, says about the findings that one tool printed in another, `failed`."""

    def __init__(self, failed: EndedRun, other: EndedRun, tool: str) -> None:
        self._failed, self._other = failed, other
        self._tool, self._signs = tool, SIGNS[tool]
        self._before, self._now = failed.report.of(tool), other.report.of(tool)
        self.is_same_command = failed.selection[:2] == other.selection[:2]  # the directory and the words

    def doubt(self, finding: StoredFinding) -> Doubt | None:
        """Judge a finding that `other` has not printed. None if it is shown to be gone."""
        if self._failed.selection.directory != self._other.selection.directory:
            return Doubt.OTHER_COMMAND
        if finding.is_test:
            return self._about_test(finding)
        return self._about_test_file(finding) if finding.name else self._about_diagnostic(finding)

    def has_missed(self, finding: StoredFinding) -> bool:
        """Tell whether `other` may have had a finding too, and only not have got to it."""
        return self.doubt(finding) not in (None, Doubt.NOT_RUN)

    def _about_test(self, test: StoredFinding) -> Doubt | None:
        report, suite = self._other.report, self._now.suite_names.get(checksum(test.suite))
        names = _checksums_of(test) if suite is not None or not self._now.suites else [checksum(test.id)]
        named = next((self._now.names[each] for each in names if each in self._now.names), None)
        is_shared = any(map(self._before.names.get, names))  # another test of that name passed while this one failed
        if named and not is_shared and report.is_whole:
            return None
        if named is False or test.id in report.withdrawn_ids:
            return Doubt.NOT_RUN
        if doubt := None if suite else self._unfinished or self._hidden:
            return doubt
        is_asked_for = self._other.selection.names(test.id) and self._now.ran and not self._now.skipped
        if self._other.selection.reruns_failures and self._now.skips and "s" not in self._now.skips:
            return None
        has_run_its_suite = suite is not None and not self._other.selection.has_filter
        if not (self.is_same_command or is_asked_for or has_run_its_suite):
            return Doubt.OTHER_COMMAND
        has_named_all = self._now.passed or self._now.ran == len(report.findings)
        lists_all = self._signs.names_all and has_named_all and not self._other.selection.has_pipe
        if lists_all and not (named or _WHOLE_FILE.fullmatch(test.name)):
            return Doubt.NOT_RUN
        if self._signs.goes_by_suites and suite is None:
            return Doubt.NOT_REACHED
        if self.is_same_command:
            return Doubt.FEWER_TESTS if self.shortfall else None
        return None if is_asked_for or self._covers_as_much else Doubt.OTHER_COMMAND

    @cached_property
    def _covers_as_much(self) -> bool:
        """Whether another command has run as many tests, with no skipped one that was not skipped before."""
        return not (self.shortfall or (self._now.skipped and self._failed.selection.has_filter))

    @property
    def has_run_most(self) -> bool:
        return 2 * self.shortfall < (self._before.ran or 0)

    @cached_property
    def surely_passed(self) -> int:
        """Count the failed tests that must have passed, since more of them are gone than are missing from the run."""
        gone = (each for each in self._failed.report.findings if each.identity not in self._other.report.identities)
        count = sum(each.tool == self._tool and self.doubt(each) is Doubt.FEWER_TESTS for each in gone)
        return max(0, count - self.shortfall)

    @cached_property
    def shortfall(self) -> int:
        """How many of the tests that ran before may not have run now, beyond those that are known by name."""
        before, now, report = self._before, self._now, self._failed.report
        if now.ran is None:
            return 0
        tests = [each for each in report.findings if each.is_test and each.tool == self._tool]
        newly_skipped = now.skipped - before.skipped
        if self._has_all_marks and before.has_stopped:  # only the tests that it got to matter
            newly_skipped = _skips_in_new_places(before.skips, now.skips[: len(before.skips)])
        elif self._has_all_marks:
            newly_skipped = max(newly_skipped, _skips_in_new_places(before.skips, now.skips))
        known = sum(each.id in self._other.report.withdrawn_ids for each in tests)
        return max(0, max((before.ran or 0) - now.ran, newly_skipped) - known)

    @property
    def _has_all_marks(self) -> bool:
        runs = (self._failed, self._other)
        return bool(self._before.skips and self._now.skips) and not any(each.selection.has_pipe for each in runs)

    @cached_property
    def _unfinished(self) -> Doubt | None:
        run, now = self._other, self._now
        if run.state != State.EXITED:
            return Doubt.UNFINISHED
        if not run.report.is_whole:
            return Doubt.PARTIAL_OUTPUT
        if now.has_stopped or (run.selection.fails_fast and run.report.findings):
            return Doubt.UNFINISHED
        if now.has_summary or (self._signs.goes_by_suites and now.suites):
            return None
        if self._signs.is_silent_on_success and run.has_shown_success:
            return None
        return Doubt.PARTIAL_OUTPUT if run.selection.has_pipe or run.selection.has_redirection else Doubt.UNFINISHED

    @cached_property
    def _new(self) -> list[StoredFinding]:
        known = self._failed.report.identities
        return [each for each in self._other.report.findings if each.tool == self._tool and each.identity not in known]

    @cached_property
    def _hidden(self) -> Doubt | None:
        """See whether a new finding, such as a file that does not load, may stand in the way of others."""
        hides = re.compile(self._signs.hides or "(?!)").search
        found = (hides(each.id) if each.is_test else each.name or hides(each.message) for each in self._new)
        return Doubt.NOT_REACHED if any(found) else None

    def _about_test_file(self, error: StoredFinding) -> Doubt | None:
        """Judge a file of tests that could not be loaded. A runner tries them all before it gives up."""
        run, file = self._other, error.suite.rstrip(" >") or error.name
        if run.state != State.EXITED or not self._now.has_summary:
            return Doubt.UNFINISHED
        if not run.report.is_whole:
            return Doubt.PARTIAL_OUTPUT
        has_run = checksum(file + TOOLS[self._tool].joint) in self._now.suite_names
        return None if self.is_same_command or has_run or run.selection.names(file) else Doubt.OTHER_COMMAND

    def _about_diagnostic(self, error: StoredFinding) -> Doubt | None:
        run, now = self._other, self._now
        if not self.is_same_command:
            return Doubt.OTHER_COMMAND
        if run.has_shown_success:
            return None
        if run.state != State.EXITED or now.has_stopped:
            return Doubt.UNFINISHED
        may_lack_lines = run.selection.has_pipe or run.selection.has_redirection
        is_counted = now.has_summary and now.ran is None and now.errors <= self._files.total()
        if not run.report.is_whole or (may_lack_lines and not (is_counted or self._has_gone_on)):
            return Doubt.PARTIAL_OUTPUT
        if self._has_gone_on:
            return None
        has_checked = (
            is_counted or self._files[error.file] or (self._files and (self._signs.checks_every_file or not self._new))
        )
        return self._hidden or (None if has_checked else Doubt.NOT_REACHED)

    @cached_property
    def _files(self) -> Counter[str]:
        return Counter(each.file for each in self._other.report.findings if each.tool == self._tool and not each.name)

    @cached_property
    def _has_gone_on(self) -> bool:
        """Whether the command has now got past its build, to tests that it did not reach before."""
        has_reached_tests = self._other.report.has_tests and not self._failed.report.has_tests
        return not self._files and bool(has_reached_tests or (self._signs.goes_by_suites and self._now.suites))


def _skips_in_new_places(before: str, now: str) -> int:
    """Count the skipped tests that may be others than before, which their number alone would not show."""
    if len(before) == len(now):
        return sum(mark == "s" != old for old, mark in zip(before, now, strict=True))
    old, new = ([len(gap) for gap in marks.split("s")] for marks in (before, now))
    growth = {(after > earlier) for earlier, after in zip(old, new, strict=False) if after != earlier}
    return 0 if len(old) == len(new) and len(growth) == 1 else now.count("s")  # tests were only added, or only removed


def _checksums_of(test: StoredFinding) -> list[int]:
    """List the names under which a runner may report the test as passed."""
    name = without_line_numbers(test.name)
    forms = [name, _SUBTEST.sub("", name)] if test.tool == "unittest" else [name]
    return [checksum(suite + form) for suite in {test.suite, ""} for form in forms]
