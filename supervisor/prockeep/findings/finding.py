"""A finding: one failed test, or one diagnostic of a compiler or a linter."""

from collections.abc import Iterable
from enum import StrEnum, auto
from typing import NamedTuple


class FindingKind(StrEnum):
    TEST = auto()
    ERROR = auto()
    WARNING = auto()


class Label(StrEnum):
    """How a finding stands to the run before. A digest lists them in this order."""

    NEW = auto()
    FLAKY = auto()
    STILL = auto()
    SEEN = "still, as shown before"


class SourcePlace(NamedTuple):
    file: str  # relative to the job's directory, if it lies there
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class LogFinding(NamedTuple):
    tool: str
    kind: FindingKind
    name: str  # of a test, or of a test file that could not be loaded
    suite: str  # what stands before the name in the test's full id, such as "tests/test_shop.py::"
    message: str  # empty if the tool printed none
    place: SourcePlace | None  # in the user's code
    spans: tuple[range, ...]  # the lines where it was printed, with the fullest passage first
    first_line: str = ""  # of that passage
    more: tuple[str, ...] = ()  # the rest of the message, which often holds the values
    source: str = ""  # the code at the place
    printed: tuple[str, ...] = ()  # the test's own output
    is_indirect: bool = False  # a diagnostic in a library, to which the code at `place` has led

    @property
    def is_explained(self) -> bool:
        """Whether it has a message, and not only the start of one that a runner's list had room for."""
        return bool(self.message) and bool(self.place or not self.message.endswith("..."))

    @property
    def line(self) -> int:
        """Return the line of the log at which its fullest passage begins."""
        return self.spans[0].start

    @property
    def identity(self) -> tuple[str, ...]:
        """Return what two reports of one finding share."""
        if self.name:
            return self.tool, self.suite + self.name
        return self.tool, self.place.file if self.place else "", self.message


def lines_covered_by(findings: Iterable[LogFinding]) -> set[int]:
    return {number for each in findings for span in each.spans for number in span}


class Findings(NamedTuple):
    """All that one log holds."""

    found: list[LogFinding]
    is_whole: bool  # false if there were too many to read, or if a test runner's own count differs

    @property
    def failures(self) -> list[LogFinding]:
        return [each for each in self.found if each.kind is not FindingKind.WARNING]

    @property
    def are_explained(self) -> bool:
        """Whether most failures have a message. If not, the log's other lines may say more."""
        failures = self.failures
        return 2 * sum(each.is_explained for each in failures) >= len(failures)
