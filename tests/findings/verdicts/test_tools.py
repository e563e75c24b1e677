"""Each real runner and checker goes through a series of edits, and each verdict is right."""

import re

import pytest

from prockeep.findings.digest.batches import LineBlock
from prockeep.findings.verdicts.coverage import CoverageReader
from tests.support.commands import PYTHON, need, node_package
from tests.support.failing_builds import CRATE, GO_MODULE
from tests.support.suites import SUITES, VARIABLES, counts


def some_quick(names, *quick):
    return [pytest.param(name, marks=[pytest.mark.exhaustive] * (name not in quick)) for name in names]


@pytest.mark.timeout(400)  # each of the eight runs of Maven takes over ten seconds
@pytest.mark.parametrize("runner", some_quick(SUITES, "unittest", "ctest"))
def test_a_runner_fixes_only_the_tests_that_it_has_run(client, project, runner):
    def after(**fates):
        SUITES[runner].write(project, **{name: fate for name, fate in fates.items() if fate})
        return counts(SUITES[runner].run(client))

    assert after(a="pass", b="pass", c="pass", d="pass", e="pass") == {}
    assert after(a="pass", b="fail", c="fail", d="fail", e="fail") == {"new": 4}
    assert after(a="fail", b="pass", c="fail", d="fail", e="fail") == {"new": 1, "still": 3, "fixed": 1}
    crashed = after(a="crash", b="pass", c="fail", d="fail", e="fail")
    assert (crashed.get("fixed"), crashed["unconfirmed"] + crashed.get("still", 0)) == (None, 4)
    mended = after(a="fail", b="pass", c="fail", d="fail", e="fail")
    assert mended == {"still": 4} | ({"fixed": crashed["new"]} if "new" in crashed else {})
    assert after(a="pass", b="pass", c="skip", d="fail", e="fail") == {"still": 2, "fixed": 1, "unconfirmed": 1}
    assert after(a="pass", b="pass", c="skip", f="fail", e="pass") == {"new": 1, "fixed": 1, "unconfirmed": 1}
    assert after(a="pass", b="pass", c="pass", f="pass", e="pass") == {"fixed": 2}
    statuses = {
        each.id[-1]: each.status for each in client.tests().tests if "ailed" not in each.id and each.id[-3:] != ".js"
    }
    assert statuses == {"d": "failing"} | dict.fromkeys("abcef", "fixed")


def test_a_test_that_ctest_has_disabled_is_known_not_to_have_run():
    reader = CoverageReader()
    lines = b"1/1 Test #1: a ......***Not Run (Disabled)   0.00 sec\n\n100% tests passed, 0 tests failed out of 0\n"
    reader.add(LineBlock(1, lines))
    assert [(each.tool, len(each.not_run)) for each in reader.result()] == [("ctest", 1)]


# The command, the file, its first line, a line with NAME and VALUE, and a line that may hide all errors.
CHECKERS = {
    "gcc": ("gcc -c a.c -o /dev/null", "a.c", "", "int NAME(void) { return VALUE; }", '#include "missing.h"'),
    "clang": ("clang -c a.c -o /dev/null", "a.c", "", "int NAME(void) { return VALUE; }", '#include "missing.h"'),
    "mypy": (f"{PYTHON} -m mypy --cache-dir=/dev/null a.py", "a.py", "", "NAME: int = VALUE", "def ("),
    "ruff": (f"{PYTHON} -m ruff check --no-cache --isolated --select F a.py", "a.py", "", "NAME = VALUE", "def ("),
    "tsc": ("node {typescript}/bin/tsc --noEmit --lib es5 a.ts", "a.ts", "", "let NAME: number = VALUE;", "let = (;"),
    "eslint": ("node {eslint}/bin/eslint.js a.js", "a.js", "", "var NAME = VALUE", "var = ("),
    "go": ("go build", "a.go", "package demo", "var NAME = VALUE", "func ("),
    "rustc": ("cargo --offline check", "src/lib.rs", "", "pub fn NAME() -> u8 { VALUE }", "pub fn ("),
    "javac": ("javac -d build A.java", "A.java", "", "class NAME { int n = VALUE; }", "class ("),
}


@pytest.mark.parametrize("checker", some_quick(CHECKERS, "gcc"))
def test_v2_a_diagnostic_keeps_its_identity_and_a_syntax_error_fixes_none(client, brief_mcp, project, checker):
    command, path, first, line, hiding = CHECKERS[checker]
    need(command.split()[0])
    command = command.format(**{name: node_package(name) for name in ("typescript", "eslint") if name in command})
    rules = {"eslint.config.mjs": "export default [{rules: {'no-undef': 2}}]\n"}
    (project / "src").mkdir()
    for name, text in (CRATE | GO_MODULE | rules).items():
        (project / name).write_text(text)

    def after(names, extra=""):
        """A name in capitals has the error."""
        lines = [
            line.replace("NAME", f"v{each.lower()}").replace("VALUE", "missing" if each.isupper() else "1")
            for each in names
        ]
        (project / path).write_text("\n".join([first, extra, *lines, ""]))
        return client.run(command, env=VARIABLES)

    assert counts(after("ABC")) == {}
    moved = after("xyAZBC")
    assert counts(moved) == {"new": 1, "still": 3}
    assert moved.verdict.findings[0].place == f"{path}:6"
    new_lines = brief_mcp.text("read", job=moved.job.id, diff=True)
    assert set(re.findall(rf"{path}[:(](\d+)|^ +(\d+):\d+ +error", new_lines, re.MULTILINE)) in (
        {("6", "")},
        {("", "6")},
    )
    assert counts(after("xyaZBC")) == {"still": 3, "fixed": 1}
    hidden = counts(after("xyaZBC", hiding))
    assert (hidden.get("fixed"), hidden.get("unconfirmed", 0) + hidden.get("still", 0)) == (None, 3)
    assert counts(after("xyazbc")) == {"fixed": 3 + hidden["new"]}
    assert counts(after("xyazbc")) == {}
