"""The roles that a line can have in a log, and the RE2 patterns that reveal them.

`GENERAL` holds for any program. `TOOLS` adds what particular ones print. A pattern that starts with ^ is matched
after the line's prefix, such as a timestamp or the name of a container.
"""

from enum import Flag, auto
from functools import cache

from prockeep.text.patterns import AsciiPattern
from prockeep.text.prefixes import after_any_prefix


class Role(Flag):
    NONE = 0
    FAILURE = auto()  # states that something failed
    FINDING = auto()  # a failure that names a test or a place in the source; its numbers matter
    BAD_NUMBER = auto()  # differs from a line of success by a number alone, so it must not be folded into that
    TROUBLE = auto()  # has a word that often goes with a failure
    WARNING = auto()
    DETAIL = auto()  # gives a place or a value; its numbers matter
    PLACE = auto()  # a detail that names a line of source
    HEADING = auto()  # names the step or the test whose output follows
    SUMMARY = auto()
    VERDICT = auto()  # says that a step has failed, and not why
    PASSED = auto()  # says that a step has ended with status 0
    REPORT = auto()  # opens a test runner's list of failures, so errors before it are only the tests' own output
    RECAP = auto()  # opens a list that says again what the report has said
    ROUTINE = auto()  # reports progress or success, whatever words it holds
    NOISE = auto()  # a library's stack frame, or advice that the tool always gives
    EPILOGUE = auto()  # opens clean-up that runs whatever the outcome


FAILED = Role.FAILURE | Role.FINDING


def _words(choices: str) -> str:
    """Match whole words, but not as part of a path, a flag or an identifier."""
    return rf"""(?i:(?:^|[\s\[("':|])(?:{choices})(?:$|[\s\])"':,;!(]|\.(?:\s|$|\.)))"""


_PLACE = r"[\w)\]]\.[A-Za-z]\w{0,6}(?::\d+|\(\d+[,)]|:\[\d+)"
_PLACES = [_PLACE, r"\bline \d+"]
_EXITS = r"(?:(?:exit(?:ed|ing)?(?: with)?|returned) (?:exit |error |non-zero exit )?(?:code|status):?|exited with) "
_FAILING_CODES = [
    rf"(?i:{_EXITS}[1-9])",
    r"""(?:HTTP/[\d.]+"? |(?:GET|POST|PUT|PATCH|DELETE) \S+ |(?i:status(?:_?code)?)"?[=:] ?"?)5\d\d\b""",
    r'"level": ?[56]0\b',  # pino and bunyan
]

GENERAL = {
    Role.FAILURE: [
        r"(?:^|[^\w=/.-])(?:ERROR|ERR!|FATAL|CRITICAL|PANIC|SEVERE|FAIL|FAILED|FAILURE)(?:$|[^\w/.=-]|\.(?:\s|$))",
        r"(?i:(?:^|[\s\[])(?:error|fatal|panic)(?: \w*\d+|\[\w+\]|\(\w+\))?[:!\]])",
        r"""(?i:(?:level|severity|lvl)"?[=:] ?"?(?:err|fatal|crit|panic))""",
        r"(?:^|[\s(\[])[\w.$:]*[\w:](?:Error|Exception|Failure)(?: \[\w+\])?(?::(?:\s|$)|$|\) )",
        r"^\s*(?:[✖✕✗✘×❌]|not ok\b|\[-\] |\d+\) \S.*[\w)\]:]$|Failure:|(?i:expected|actual|but was) *: )",
        r"^\s*(?:Failed|Error|Cannot|Could not|Unable to) ",
        r"(?i:segmentation fault|core dumped|out of memory|no space left|address already in use|permission denied)",
        r"(?i:command not found|no such file or directory|assertion .*failed|unhandled (?:\w+ )?(?:exc|rej|err))",
        r": not found$",
        r"""(?i:"(?:status|state|result|outcome|conclusion)": ?"(?:err|fail|fatal))""",
        r"""(?i:"(?:ok|success|passed|valid)": ?false)""",
        r"""(?i:"(?:error|errors|exception|failure)(?:_?message)?": ?(?:"[^"]|\{ ?"|\[ ?["{]|true))""",
        *_FAILING_CODES,
    ],
    Role.BAD_NUMBER: [*_FAILING_CODES, r"(?i:\b[1-9]\d* (?:fail|error)|(?:failures|errors|failed)[:=] ?[1-9])"],
    Role.FINDING: [rf"{_PLACE}\S*:? (?:- )?(?i:fatal |syntax )?(?i:error)\b"],
    Role.TROUBLE: [
        _words(
            "errors?|fail|fails|failed|failing|failures?|fatal|exceptions?|panic(?:ked)?|abort(?:ed|ing)?|crash(?:ed)?"
            "|killed|denied|refused|rejected|forbidden|unauthori[sz]ed|timed out|invalid|illegal|unexpected(?:ly)?"
            "|missing|undefined|unresolved|unknown|unsupported|unrecogni[sz]ed|unreachable|unavailable|unsuccessful"
            "|mismatch(?:ed)?|conflicts?|corrupt(?:ed)?|broken|deadlock|exceed(?:s|ed)|violat(?:es|ed|ions?)|wrong"
            "|vulnerabilit(?:y|ies)|cannot|can't|couldn't|unable to|no such|not (?:found|allowed|permitted|supported)"
            "|(?:could|does|did|is|was) not|doesn't"
        ),
        rf"^\S*{_PLACE}\S*:? +\S+ +\S|\bat lines? \d+",  # a complaint about a place
    ],
    Role.WARNING: [_words("warn|warnings?|deprecated"), r"\wWarning: ", r"""(?i:level"?[=:] ?"?warn)"""],
    Role.PLACE: _PLACES,
    Role.DETAIL: [
        *_PLACES,
        r"(?i:\b(?:assert\w*|expected|actual|received|got|want|wanted)\b)",
        r"^\s*(?:[-+>] |[-+][^-+\s]|\^|\d+ *\| |\| )",  # a diff, or a quoted piece of source
    ],
    Role.SUMMARY: [
        r"(?i:\b\d+ (?:\w+ )?(?:failed|failing|failures?|passed|passing|errors?|problems?|warnings?)\b)",
        r"(?i:^\W*(?:build|tests?) (?:failed|failure|success|succeeded|passed))",
    ],
    Role.PASSED: [rf"(?i:{_EXITS}0\.?$)"],
    Role.VERDICT: [
        _FAILING_CODES[0],
        r"(?i:\b(?:failed|failures?|errors?|went wrong|most recent call last\)):$)",  # a heading
        r"(?i:^\W*(?:fail|failed|failure|error)\W*$)",
        r"(?i:\b(?:build|compilation|command|job|tests?|task \S+) (?:has |have )?failed(?:\.?$| with| in |,))",
        r"(?i:could not compile|aborting due to|errors while running|ld returned \d)",
        r"^FAIL\t|^\s+\d+ - \S+ \(",  # go's packages and ctest's list
        r"^\w*make(?:\[\d+\])?: \*\*\* .*Error \d+",
    ],
    Role.ROUTINE: [
        r"^\s*(?:[✓✔√]|ok\b|PASS\b|SKIP\b)",
        r"(?:\.\.\.? ?|\s)(?:ok|OK|PASSED|SKIPPED|XFAIL|ignored|skipped)(?:$|\s+[\[(]|,)",
        r"(?i:^\W*(?:\w+\] )?(?:compiling|downloading|downloaded|installing|unpacking|collecting|checking) )",
        r"^\s*(?:━+ |Requirement already satisfied|Using cached )",
        r"(?i:^[^1-9]*\b(?:0|no) (?:errors?|failures?|failed)\b[^1-9]*$)",
    ],
}

TOOLS = {
    "Python": {
        Role.FAILURE: [r"^\s*Traceback \(most recent call last\):", r": No module named "],
        Role.TROUBLE: [r"^\s+raise \w"],
        Role.NOISE: [
            r"""^\s*File "(?:<frozen |.*/(?:site-packages|dist-packages|lib/python3[.\d]*)/).*,? in \S+$""",
            r"^\S*/(?:site-packages|lib/python3[.\d]*)/\S+:\d+: in ",
            r"^(?:During handling of the above|The above exception was the direct)",
        ],
    },
    "pytest": {
        Role.FINDING: [
            r"^E {2,}\S",
            r"^(?:FAILED|ERROR) \S+(?:::|\.py)",
            r"^\S+\.\w+:\d+: \w*(?:Error|Exception|Fail)",
        ],
        Role.HEADING: [r"^_+ \S.*\w.* _+$"],
        Role.REPORT: [r"^=+ (?:FAILURES|ERRORS) =+$"],
        Role.RECAP: [r"^=+ short test summary info =+$"],
        Role.ROUTINE: [
            r"^(?:platform \w+ -- Python|cachedir:|rootdir:|configfile:|plugins:|hypothesis profile) ",
            r"^(?:\S+ )?[.sxXFE]+ +\[ *\d+%\]$",
        ],
        Role.NOISE: [
            r"^=+ [A-Za-z ]+ =+$",
            r"^-+ Captured .* -+$",
            r"^E\s+(?:.*[Uu]se '?-v+'? to|Full diff:|$)",
            r"::\S+ FAILED\s+\[ *\d+%\]$",
        ],
    },
    "ruff, flake8, eslint": {
        Role.FINDING: [
            r"^[A-Z]{1,5}\d{3,4} (?:\[\*\] |[A-Z`])",
            rf"{_PLACE}:\d+: [A-Z]{{1,5}}\d{{3,4}} ",
            r"^\s+\d+:\d+ +error ",
        ],
    },
    "unittest": {
        Role.FINDING: [r"^(?:FAIL|ERROR): \w+ \("],
        Role.REPORT: [r"^(?:FAIL|ERROR): \w+ \("],
        Role.SUMMARY: [r"^Ran \d+ tests? in ", r"^FAILED \(", r"^OK(?: \(|$)"],
    },
    "cargo": {
        Role.FINDING: [r"^error(?:\[E\d+\])?: ", r"^thread '.*'.* panicked at ", r"^test .* \.\.\. FAILED$"],
        Role.DETAIL: [r"^\s*(?:left|right): ", r"^\s*= (?:note|help): ", r"^help: "],
        Role.HEADING: [r"^---- .* stdout ----$"],
        Role.REPORT: [r"^failures:$"],
        Role.NOISE: [r"^note: run with `RUST_BACKTRACE", r"^\s*at /rustc/", r"^\s*\d+: <?(?:core|std|rust_|test::)"],
    },
    "go": {
        Role.FINDING: [r"^\s*--- FAIL: ", r"^\S+\.go:\d+:\d+: ", r"^WARNING: DATA RACE"],
        Role.SUMMARY: [r"^ok  \t"],
        Role.DETAIL: [r"^goroutine \d+ \[running\]"],
        Role.ROUTINE: [r"^\s*--- (?:PASS|SKIP): ", r"^=== (?:RUN|PAUSE|CONT|NAME) ", r"\[no test files\]$"],
        Role.NOISE: [r"^\s+\S*/src/(?:runtime|testing)/", r"^(?:created by )?(?:runtime|testing)\."],
    },
    "node, npm": {
        Role.SUMMARY: [r"^[#ℹ] (?:tests|pass|fail) \d+$"],
        Role.FAILURE: [r"^npm (?:ERR!|error) .", r"^\s*(?:ERR_PNPM_\w+|ELIFECYCLE) "],
        Role.NOISE: [
            r"^\s*(?:at|❯) .*(?:node:|node_modules/|\(<anonymous>\))",
            r"^npm (?:ERR!|error) *(?:$|A complete log)",
        ],
    },
    "jest, vitest, mocha": {
        Role.FINDING: [r"^\s*FAIL +\S", r"^\s*● .*›", r"^\s*[×✕] \S"],
        Role.HEADING: [r"^\s*● \S", r"^\s+\d+\) "],
        Role.REPORT: [r"⎯ Failed (?:Tests|Suites) \d+ ⎯", r"^\s*\d+ failing$"],
        Role.RECAP: [r"^Summary of all failing tests$"],
        Role.NOISE: [r"^⎯+.*⎯+$"],
    },
    "gcc, clang, make": {
        Role.FAILURE: [r"undefined reference to", r"^\w*make(?:\[\d+\])?: \*\*\*", r"^CMake Error"],
        Role.HEADING: [r": In (?:member )?function "],
    },
    "Java": {
        Role.FAILURE: [r"^Exception in thread ", r"^\s*Caused by: "],
        Role.DETAIL: [r"^\s+(?:symbol|location|required|found|reason): "],
        Role.NOISE: [
            r"^\s*at (?:\S+/)?(?:javax?|jdk|sun|com\.sun|junit|hudson|jenkins)\.",
            r"^\s*at (?:\S+/)?org\.(?:junit|gradle|apache\.maven|codehaus|springframework|jenkinsci)\.",
            r"^\s*\.\.\. \d+ (?:more|common frames omitted)",
        ],
    },
    "Maven": {
        Role.FINDING: [rf"^\[ERROR\] \S*{_PLACE}", r"^\[ERROR\] Failed to execute goal "],
        Role.HEADING: [r"^\[INFO\] --- "],
        Role.ROUTINE: [r"Tests run: \d+, Failures: 0, Errors: 0", r"\.\. (?:SUCCESS|SKIPPED)"],
        Role.NOISE: [
            r"^\[(?:ERROR|INFO|WARNING)\][ -]*$",
            r"^\[ERROR\] +(?:Re-run Maven|For more information|(?:-> )?\[Help \d|After correcting|mvn <|To see the)",
        ],
    },
    "Gradle": {
        Role.FAILURE: [r"^\* What went wrong:", r"^Execution failed for task"],
        Role.ROUTINE: [r"^> Task \S+(?: (?:UP-TO-DATE|FROM-CACHE|NO-SOURCE))?$"],
        Role.NOISE: [r"^\* Try:", r"^> (?:Run with --|Get more help)"],
    },
    "Docker": {Role.HEADING: [r"^#\d+ \[.*\] [A-Z]+ "]},
    "GitHub Actions": {
        Role.HEADING: [r"^##\[group\]Run "],
        Role.SUMMARY: [r"^Complete job name: "],
        Role.NOISE: [r"^##\[endgroup\]"],
        Role.EPILOGUE: [r"^Post job cleanup\.$"],
    },
}


@cache
def pattern_of(roles: Role, with_prefixes: bool = False) -> AsciiPattern:
    """Match the lines that have one of the roles. `with_prefixes` suits lines that still have theirs."""
    regexes = [each for table in (GENERAL, *TOOLS.values()) for role in roles for each in table.get(role, ())]
    return AsciiPattern("|".join(map(after_any_prefix, regexes) if with_prefixes else regexes))
