"""How each tool shows what it has run and checked. This file is only data, and `coverage` and `evidence` apply it.

The tools are those of `formats`. Every pattern of a line is matched without prefixes, and has to suit RE2 as well.
"""

from typing import NamedTuple


class ToolSigns(NamedTuple):
    # The lines that sum up a whole run. A checker's group holds the number of its errors.
    summary: str = ""
    # In those lines, the numbers of tests that ran and that did not, as the sums of all matches.
    ran: str = ""
    skipped: str = r"(\d+) (?:skipped|ignored|todo|pending|xfailed|deselected|filtered out)"
    ran_includes_skipped: bool = False
    not_a_test: str = ""  # a line for which `ran` has counted one too many
    marks: str = ""  # a line whose group has a letter for each test in turn, with s or x for one that did not run
    shuffled: str = ""  # a line that says that the order of the tests varies
    # The lines that name a test, with the groups `name` and perhaps `suite`.
    passed: tuple[str, ...] = ()
    not_run: tuple[str, ...] = ()
    names_all: bool = False  # if it names one test that passed, it names each
    suite: str = ""  # a line that names a `suite` which ran, with a group `passed` if that is sure
    stopped: str = ""  # a line that says that it gave up
    hides: str = ""  # in the id of a test, or the message of an error, that keeps others from being reported
    is_silent_on_success: bool = False  # then its exit status is the only sign
    checks_every_file: bool = False  # an error in one file never keeps it from the next

    @property
    def goes_by_suites(self) -> bool:
        """Whether it reports on each suite, and never on the whole run."""
        return bool(self.suite) and not self.summary


_CHECKER = ToolSigns(is_silent_on_success=True)
_PYTEST_ID = r"(?P<suite>\S+?)::(?P<name>[^\s\[]+(?:\[.*\])?)"
_JS_COUNT = r"(\d+) (?:passed|failed)"

SIGNS = {
    "pytest": ToolSigns(
        summary=r"^(?:=+ )?(?:(?:\d+ [a-z][a-z ]+,? )+|no tests ran )in [\d.]+s.*",
        ran=r"(\d+) (?:passed|failed|errors?|xpassed)",
        not_a_test=r"^(?:_+ ERROR (?:collecting|at teardown of) |SUBFAILED)",
        marks=r"^(?:\S+ )?([.sxXFE]+) +\[ *\d+%\]$",
        shuffled=r"^bringing up nodes|^\d+ workers \[|^Using --random|^random seed",
        passed=(rf"^{_PYTEST_ID} PASSED\b", rf"^(?:\[ *\d+%\] )?PASSED {_PYTEST_ID}"),
        not_run=(rf"^{_PYTEST_ID} (?:SKIPPED|XFAIL)\b", rf"^\[ *\d+%\] (?:SKIPPED|XFAIL) {_PYTEST_ID}"),
        names_all=True,
        suite=r"^(?P<suite>\S+\.(?:py|rst|txt|md)) [.sxXFE]",
        stopped=r"^!+ .* !+$|^INTERNALERROR>|^node down: ",
    ),
    "unittest": ToolSigns(
        summary=r"^Ran \d+ tests? in [\d.]+s|^(?:OK|FAILED) \(.*=\d+\)$",
        ran=r"^Ran (\d+)",
        skipped=r"(?:skipped|expected failures)=(\d+)",
        ran_includes_skipped=True,
        passed=(r"^(?P<name>\w+) \((?P<suite>[\w.]+?)(?:\.test\w*)?\) \.\.\. ok$",),
        not_run=(r"^(?P<name>\w+) \((?P<suite>[\w.]+?)(?:\.test\w*)?\) \.\.\. (?:skipped|expected)",),
        hides=r"\b(?:_FailedTest|setUpClass|setUpModule)\b",
    ),
    "vitest": ToolSigns(
        summary=r"^ +Tests  (?:\d+ [a-z]+.*\(\d+\)|no tests)$",
        ran=_JS_COUNT,
        suite=r"^ [✓❯] (?:\|\S+\| )?(?P<suite>\S+) +\(\d+ tests?",
    ),
    "jest": ToolSigns(
        summary=r"^Tests: +(?:\d+ [a-z]+, )*\d+ total$",
        ran=_JS_COUNT,
        suite=r"^ ?(?:FAIL|PASS) +(?:\./)?(?P<suite>\S+\.[cm]?[jt]sx?)\b",
    ),
    "node:test": ToolSigns(
        summary=r"^[#ℹ] (?:pass|fail|cancelled|skipped|todo) \d+$",
        ran=r"(?:pass|fail|cancelled) (\d+)",
        skipped=r"(?:skipped|todo) (\d+)",
        passed=(r"^ *ok \d+ - (?P<name>[^#\n]+)$", r"^ *✔ (?P<name>.+) \([\d.]+ms\)$"),
        not_run=(r"^ *(?:not )?ok \d+ - (?P<name>.+) # (?:SKIP|TODO)", r"^ *[﹣✔⚠] (?P<name>.+) \([\d.]+ms\) # "),
        names_all=True,
        hides=r"^\S+\.[cm]?[jt]s$",
    ),
    "go": _CHECKER._replace(
        passed=(r"^ *--- PASS: (?P<name>\S+) \(",),
        not_run=(r"^ *--- SKIP: (?P<name>\S+) \(",),
        names_all=True,
        suite=r"^(?:(?P<passed>ok  )|FAIL)\t(?P<suite>\S+)\t(?:[\d.]+s|\(cached\))(?:\tcoverage: .*)?$",
        stopped=r"^(?:panic|fatal error): |^exit status [2-9]|^signal: |: too many errors$",
        hides=r"syntax error|^expected |no required module|import cycle",
    ),
    "cargo": ToolSigns(
        summary=r"^test result: .*",
        ran=_JS_COUNT,
        passed=(r"^test (?P<name>.+?)(?: - should panic| - compile(?: fail)?)? \.\.\. ok$",),
        not_run=(r"^test (?P<name>.+?)(?: - should panic)? \.\.\. ignored",),
        names_all=True,
        stopped=r"process didn't exit successfully: .*\(signal: ",
    ),
    "ctest": ToolSigns(
        summary=r"^\d+% tests passed, \d+ tests? failed out of \d+",
        ran=r"out of (\d+)",
        not_a_test=r"^ *\d+/\d+ Test +#\d+: .*\*\*\*Skipped",
        passed=(r"^ *\d+/\d+ Test +#\d+: (?P<name>.+?) \.+ +Passed ",),
        not_run=(r"^ *\d+/\d+ Test +#\d+: (?P<name>.+?) \.+\*\*\*(?:Skipped|Not Run \(Disabled)",),
        names_all=True,
    ),
    "Maven": ToolSigns(
        summary=r"^(?:\[[A-Z]+\] )?Tests run: \d+, Failures: \d+, Errors: \d+, Skipped: \d+$",
        ran=r"run: (\d+)",
        skipped=r"Skipped: (\d+)",
        ran_includes_skipped=True,
        suite=r"^(?:\[INFO\] )?Running (?P<suite>\w+\.[\w.$]+)$",
        stopped=r"The forked VM terminated",
        hides=r"initializationError|\.[A-Z]\w*$| expected$|illegal start|end of file",
    ),
    "Gradle": _CHECKER._replace(
        summary=r"^\d+ tests? completed, \d+ failed.*",
        ran=r"^(\d+)",
        ran_includes_skipped=True,
        stopped=r"Test Executor \d+' finished with non-zero",
        hides=r"initializationError|classMethod",
    ),
    "gcc": _CHECKER._replace(
        stopped=r"^compilation terminated|: fatal error: |^fatal error: too many",
        hides=r"^(?:expected |unterminated |missing terminating )",
    ),
    "javac": _CHECKER._replace(
        summary=r"^(\d+) errors?$", hides=r" expected$|illegal start|end of file|^(?:cannot find symbol|package )"
    ),
    "mypy": _CHECKER._replace(
        summary=r"^Found (\d+) errors? in \d+ files? \(checked|^Success: no issues found",
        stopped=r"\(errors prevented further checking\)|: error: INTERNAL ERROR",
        hides=r"\[syntax\]",
    ),
    "tsc": _CHECKER._replace(
        summary=r"^Found (\d+) errors? in (?:\d+ files\.$|the same file|\S+:\d+$)",
        hides=r"^TS1\d{3}:",
        checks_every_file=True,
    ),
    "rustc": _CHECKER._replace(hides="."),  # each of its passes runs only if the one before has found nothing
    "ruff": _CHECKER._replace(
        summary=r"^Found (\d+) errors?\.$|^All checks passed!", hides=r"^(?:invalid-syntax|SyntaxError|E999|E902)"
    ),
    "eslint": _CHECKER._replace(summary=r"^✖ \d+ problems? \((\d+) error", hides=r"^Parsing error"),
    "any": ToolSigns(  # only for the number of tests, as mocha and others give it
        summary=r"^[ =]*\d+ (?:passed|passing|failed|failing)(?:, \d+ [a-z]+)*(?: \(\w+\))?[ =]*$",
        ran=r"(\d+) (?:pass|fail)",
    ),
}

# These print errors in one format, so only the file tells them apart.
TOOL_BY_SUFFIX = {"gcc, clang, javac, mypy": {".py": "mypy", ".pyi": "mypy", ".java": "javac", "": "gcc"}}
