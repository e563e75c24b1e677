"""A run's report: its failed tests and errors, and what its tools got through. It is read from the output."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from os.path import splitext
from typing import NamedTuple

from prockeep.findings.commands import steps
from prockeep.findings.content import only_shows
from prockeep.findings.digest.batches import joined
from prockeep.findings.digests import line_blocks
from prockeep.findings.extraction import OF_RUNS, Extractor
from prockeep.findings.finding import FindingKind, Findings, LogFinding
from prockeep.findings.verdicts.coverage import Coverage, CoverageReader, any_sign, checksum, without_line_numbers
from prockeep.findings.verdicts.signs import TOOL_BY_SUFFIX
from prockeep.model.record import Spec
from prockeep.model.wire import to_json
from prockeep.store.output.log import Log

_END_BYTES = 64 << 10
_VOLATILE = re.compile(r"0x[0-9a-f]{6,}|/pytest-\d+|/tmp/?tmp\w+")


class StoredFinding(NamedTuple):
    """A failed test or an error, as it is stored: add fields at the end, never change one."""

    tool: str
    is_test: bool
    suite: str
    name: str  # empty for a diagnostic
    message: str
    file: str  # empty if it has no place
    file_line: int
    line: int  # of the log
    lines: int  # how many of those its fullest passage has
    details: int  # a checksum of all that was printed about it
    copy: int = 0  # how many tests of the same id stand before it
    # These two come from the project's files, and are missing where a report is read long after its run.
    declared_in: str = ""  # the file that has the test
    code: int = 0  # a short checksum of the line at a diagnostic's place; for a test, a count of signs of skipping

    @property
    def id(self) -> str:
        return self.suite + self.name

    @property
    def place(self) -> str | None:
        return f"{self.file}:{self.file_line}" if self.file else None

    @property
    def identity(self) -> tuple[str, str, str, int]:
        """What stays the same from run to run. Equal diagnostics in one file share it."""
        if self.name:
            return self.tool, self.suite, without_line_numbers(self.name), self.copy
        return self.tool, self.file, without_line_numbers(self.message), -1


@dataclass(frozen=True)
class RunReport:
    """It is stored as JSON: add fields, never change one."""

    findings: list[StoredFinding] = field(default_factory=list)
    is_whole: bool = True  # false if output is missing, or if a runner has counted failures that are not here
    coverage: list[Coverage] = field(default_factory=list)
    withdrawn: list[StoredFinding] = field(default_factory=list)  # failed before, and now skipped or removed

    @cached_property
    def identities(self) -> Counter[object]:
        return Counter(each.identity for each in self.findings)

    @cached_property
    def withdrawn_ids(self) -> frozenset[str]:
        return frozenset(each.id for each in self.withdrawn)

    @cached_property
    def tests_run(self) -> int | None:
        counts = [each.ran for each in self.coverage if each.ran is not None]
        return sum(counts) if counts else None

    @property
    def has_tests(self) -> bool:
        is_of_tests = any(each.ran is not None or each.suites for each in self.coverage)
        return is_of_tests or bool(self.withdrawn) or any(each.is_test for each in self.findings)

    def as_json(self) -> object:
        """Leave the findings as tuples, which `json` writes many times faster than `to_json` could convert them."""
        return to_json(replace(self, findings=[])) | {"findings": self.findings}

    def of(self, tool: str) -> Coverage:
        return next((each for each in self.coverage if each.tool == tool), None) or Coverage(tool)


def may_hold_any(log: Log, start: int, end: int | None, spec: Spec, has_passed: bool) -> bool:
    """Tell quickly whether a run's output is worth reading. A long one that passed needs a sign near its end."""
    if (stop := log.tip.size if end is None else end) == start:
        return False
    last = line_blocks(log, max(start, stop - _END_BYTES), end)
    needs_sign = has_passed or stop - start <= _END_BYTES
    if needs_sign and not any(
        OF_RUNS.openings.occurs_in(each.text) or any_sign().occurs_in(each.text) for each in last
    ):
        return False
    programs = [step.text for step in steps(spec.shown_command)]
    return not (programs and only_shows(programs))  # an old log that `cat` shows says nothing about the code now


def read(log: Log, start: int, end: int | None, cwd: str) -> tuple[RunReport, Findings]:
    """Make the report, and return it with the findings in full, which a digest needs."""
    extractor, coverage = Extractor(cwd), CoverageReader()
    for block in joined(line_blocks(log, start, end)):
        extractor.add(block)
        coverage.add(block)
    findings, copies, stored = extractor.result(), Counter[object](), list[StoredFinding]()
    for each in map(_as_stored, findings.failures):
        if each.name:
            copies[identity := each.identity] += 1
            each = each._replace(copy=copies[identity] - 1) if copies[identity] > 1 else each
        stored.append(each)
    is_whole = findings.is_whole and not (log.dropped(start, end) or coverage.is_full)
    return RunReport(stored, is_whole, coverage.result()), findings


def _as_stored(found: LogFinding) -> StoredFinding:
    file, line = found.place or ("", 0)
    by_suffix = TOOL_BY_SUFFIX.get(found.tool, {"": found.tool})
    tool = by_suffix.get(splitext(file)[1], by_suffix[""])
    details = checksum(_VOLATILE.sub("", "\n".join([found.message, found.source, *found.more, *found.printed])))
    is_test = found.kind is FindingKind.TEST
    return StoredFinding(
        tool, is_test, found.suite, found.name, found.message, file, line, found.line, len(found.spans[0]), details
    )
