"""Reading from a log what its tools have run and checked, by the patterns of `signs`."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache, cached_property
from zlib import crc32

from prockeep.findings.digest.batches import LineBlock
from prockeep.findings.extraction import any_line_of, multiline
from prockeep.findings.formats import TOOLS
from prockeep.findings.verdicts.signs import SIGNS, ToolSigns
from prockeep.text.patterns import AsciiPattern
from prockeep.text.prefixes import after_any_prefix, without_prefixes

_MAX_READ_BYTES = 32 << 20
_AS_SKIPS = str.maketrans("xXFE", "s...")
_LINE_NUMBER = re.compile(r"(?<=\bline )\d+")


@dataclass
class Coverage:
    """What one tool has got through in one run. Names are kept as checksums. It is stored as JSON."""

    tool: str
    has_summary: bool = False
    has_stopped: bool = False
    ran: int | None = None  # tests
    skipped: int = 0
    errors: int = 0  # by a checker's own count
    skips: str = ""  # an s for each test that was skipped and a dot for each other, if they always come in one order
    passed: list[int] = field(default_factory=list)
    not_run: list[int] = field(default_factory=list)
    suites: list[int] = field(default_factory=list)
    passed_suites: list[int] = field(default_factory=list)

    @cached_property
    def names(self) -> dict[int, bool]:
        """Whether each test that the output names has passed. If one of that name did not run, it has not."""
        return dict.fromkeys(self.passed, True) | dict.fromkeys(self.not_run, False)

    @cached_property
    def suite_names(self) -> dict[int, bool]:
        """Whether each suite that ran is known to have passed."""
        return dict.fromkeys(self.suites, False) | dict.fromkeys(self.passed_suites, True)


def without_line_numbers(text: str) -> str:
    """Mask what an edit further up would change in a message, or in the name of a doctest."""
    return _LINE_NUMBER.sub("#", text) if "line " in text else text


def checksum(text: str) -> int:
    return crc32(text.encode(errors="replace"))


def _lines_of(signs: ToolSigns) -> list[str]:
    lines = (signs.summary, signs.not_a_test, *signs.passed, *signs.not_run, signs.suite, signs.stopped)
    return [each for each in (*lines, signs.marks, signs.shuffled) if each]


@cache
def any_sign() -> AsciiPattern:
    """Match the lines, with their prefixes, that make a stretch worth reading."""
    lines = (line for signs in SIGNS.values() for line in _lines_of(signs))
    return any_line_of(after_any_prefix(each) for line in lines for each in re.split(r"\|(?=\^)", line))


@cache
def _signs_of(tool: str) -> AsciiPattern | None:
    return any_line_of(lines) if (lines := _lines_of(SIGNS[tool])) else None


class CoverageReader:
    """Takes a log batch by batch."""

    def __init__(self) -> None:
        self.is_full = False
        self._read_bytes = 0
        self._texts: dict[str, list[str]] = defaultdict(list)  # the lines of each tool that hold a sign

    def add(self, block: LineBlock) -> None:
        if self.is_full or not any_sign().occurs_in(block.text):
            return
        self._read_bytes += len(block.text)
        self.is_full = self._read_bytes > _MAX_READ_BYTES
        lines = block.text.decode().split("\n")
        wanted = set(any_sign().matching_lines(block.text))
        # A few other lines show whether these begin alike because of a prefix.
        sample = sorted(wanted.union(range(0, len(lines), max(1, len(lines) // 20))))
        text = "\n".join(line.rstrip() for line in without_prefixes([lines[index] for index in sample]))
        data = text.encode()
        for tool in SIGNS:
            if (pattern := _signs_of(tool)) and pattern.occurs_in(data):
                self._texts[tool].append(text)

    def result(self) -> list[Coverage]:
        return [_coverage(tool, SIGNS[tool], "\n".join(texts)) for tool, texts in self._texts.items()]


def _coverage(tool: str, signs: ToolSigns, text: str) -> Coverage:
    def matches(*patterns: str) -> list[re.Match[str]]:
        return [found for pattern in patterns if pattern for found in multiline(pattern).finditer(text)]

    def checksums(found: list[re.Match[str]]) -> list[int]:
        parts = (each.groupdict() for each in found)
        names = (
            (each["suite"] + TOOLS[tool].joint if "suite" in each else "") + each.get("name", "") for each in parts
        )
        return sorted({checksum(without_line_numbers(name)) for name in names})

    summaries, suites = matches(signs.summary), matches(signs.suite)
    summary = "\n".join(each[0] for each in summaries)
    ran, skipped = (
        sum(int(count[:18]) for count in multiline(each).findall(summary) if count)
        for each in (signs.ran, signs.skipped)
    )
    ran -= skipped * signs.ran_includes_skipped + len(matches(signs.not_a_test))
    return Coverage(
        tool,
        has_summary=bool(summaries),
        has_stopped=bool(matches(signs.stopped)),
        ran=max(0, ran) if summaries and signs.ran else None,
        skipped=skipped,
        errors=sum(int(count[:18]) for each in summaries for count in each.groups() if count),
        skips="" if matches(signs.shuffled) else "".join(each[1] for each in matches(signs.marks)).translate(_AS_SKIPS),
        passed=checksums(matches(*signs.passed)),
        not_run=checksums(matches(*signs.not_run)),
        suites=checksums(suites),
        passed_suites=checksums([each for each in suites if each.groupdict().get("passed")]),
    )
