"""What only the project's files show: that a failed test was removed or skipped, and which line an error is on."""

import os
import re
import stat
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import islice, takewhile

from prockeep.findings.verdicts.coverage import checksum
from prockeep.findings.verdicts.reports import RunReport, StoredFinding

_MAX_FILE_BYTES = 2 << 20
_MAX_FILES = 500
_MAX_WITHDRAWN = 1000  # each later run stores them again
_TITLED = ("jest", "vitest", "node:test")  # their tests have any text for a name, and not an identifier
_WORD = re.compile(r"\w+")
_ARGUMENTS = re.compile(r"[\[(/ ].*")
_FUNCTION = re.compile(r"^[^#/\n]*?\b(?:def|fn|func|fun|void) +(\w+)")
_DECORATOR = re.compile(r"\s*(?:@|#\[)(?!.*\) *\{)")
_SKIP_WORDS = ("skip", "xfail", "expectedfailure", "disabled", "ignore", "todo", "xit(", "xtest(")
_SKIP = re.compile(
    r"^\s*(?:@[\w.]*(?i:skip|xfail|expectedFailure|Disabled|Ignore)|#\[ignore|(?:self|pytest|t)\.(?i:skip|xfail))"
    r"|\b(?:it|test)\.(?:skip|todo)\b|\bx(?:it|test)\(|\b(?:skip|todo): *(?:true|['\"])"
)


class _File:
    def __init__(self, path: str) -> None:
        self.text = ""
        with suppress(OSError, ValueError):
            if stat.S_ISREG((info := os.stat(path)).st_mode) and info.st_size <= _MAX_FILE_BYTES:
                with open(path, encoding="utf-8", errors="replace") as file:
                    self.text = file.read()

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def _words(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for index, line in enumerate(self.lines):
            for word in _WORD.findall(line):
                found.setdefault(word, []).append(index)
        return found

    @cached_property
    def _may_skip(self) -> bool:
        lower = self.text.lower()
        return any(word in lower for word in _SKIP_WORDS)

    def declaration(self, test: StoredFinding) -> int | None:
        """Find the line that declares a test, unless a marker skips it."""
        if test.tool in _TITLED:
            title = re.split(" [>›] ", test.name)[-1]
            quoted = re.compile(rf"""['"`]{re.escape(title)}['"`]""")
            rarest = min((self._words.get(word, []) for word in _WORD.findall(title)), key=len, default=[])
            places = [index for index in rarest if quoted.search(self.lines[index])]
        else:
            places = self._functions.get(_ARGUMENTS.sub("", test.name).rpartition("::")[2], [])
        return next((index for index in places if not (self._may_skip and self._is_skipped(index))), None)

    def doubts(self, test: StoredFinding, declaration: int) -> int:
        """Count the lesser signs that a test does not run. Only a rise from one run to another means anything."""
        if test.tool == "go":  # it prints no number of skipped tests
            body = takewhile(lambda line: not line.startswith("func "), islice(self.lines, declaration + 1, None))
            return sum(".Skip" in line for line in (self.lines[declaration], *body))
        if not (parameters := test.name.partition("[")[2]):
            return 0
        first = next((at for at in range(declaration - 1, -1, -1) if _FUNCTION.search(self.lines[at])), 0)
        table = "\n".join(self.lines[first + 1 : declaration])
        return sum(word not in table for word in _WORD.findall(parameters))

    def has_lost(self, test: StoredFinding) -> bool:
        return (at := self.declaration(test)) is None or self.doubts(test, at) > test.code

    @cached_property
    def _functions(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for index, line in enumerate(self.lines):
            if function := _FUNCTION.search(line):
                found.setdefault(function[1], []).append(index)
        return found

    def _is_skipped(self, index: int) -> bool:
        """Look at a declaration's line, the decorators above it, and the first line of its body."""
        lines, first = self.lines, index
        while first and _DECORATOR.match(lines[first - 1]):
            first -= 1
        has_body = lines[index].rstrip().endswith((":", "{"))
        return any(map(_SKIP.search, lines[first : index + 1 + has_body]))


class Sources:
    """The files of a run's directory, as they are when it has just ended."""

    def __init__(self, directory: str) -> None:
        self._directory = directory
        self._files: dict[str, _File] = {}

    def annotated(self, report: RunReport, earlier: list[RunReport]) -> RunReport:
        """Add to a report what the files say of its findings, and of the tests that failed in earlier runs."""
        failed = {each.id: each for other in reversed(earlier) for each in (*other.withdrawn, *other.findings)}
        absent = (each for each in failed.values() if each.declared_in and each.identity not in report.identities)
        withdrawn = [each._replace(message="") for each in absent if self._file(each.declared_in).has_lost(each)]
        return replace(
            report, findings=list(map(self._annotated, report.findings)), withdrawn=withdrawn[-_MAX_WITHDRAWN:]
        )

    def _file(self, path: str) -> _File:
        if path not in self._files:
            self._files[path] = _File(os.path.join(self._directory, path))
        return self._files[path]

    def _annotated(self, finding: StoredFinding) -> StoredFinding:
        if len(self._files) >= _MAX_FILES:
            return finding
        if finding.is_test:
            for path in _likely_files(finding):
                if (declared := self._file(path).declaration(finding)) is not None:
                    return finding._replace(declared_in=path, code=self._file(path).doubts(finding, declared))
            return finding
        at = finding.file_line - 1
        code = self._file(finding.file).lines[at : at + 1] if finding.file else []
        return finding._replace(code=1 + checksum(code[0].strip()) % 0xFFFF) if code else finding


def _likely_files(test: StoredFinding) -> list[str]:
    """List where a test may be declared: in the file or the module that is its suite, or where it failed."""
    suite = test.suite.rstrip(":>. ")
    module = suite.rpartition(".")[0].replace(".", "/") + ".py"
    java = f"src/test/java/{suite.replace('.', '/')}.java"
    by_suite = {"unittest": module, "Maven": java, "Gradle": java}.get(test.tool, suite)
    return [path for path in (by_suite, test.file) if path]
