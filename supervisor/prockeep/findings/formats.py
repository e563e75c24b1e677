"""How each tool prints a finding. This file is only data, and `extraction` applies it.

Every pattern is matched on lines without their prefixes. One that is for a single line has to suit RE2 as well.
"""

from enum import Enum, auto
from typing import NamedTuple

from prockeep.findings.finding import FindingKind


class Proof(Enum):
    """What a passage shows. The passages of one tool that name the same test make one finding."""

    LISTING = auto()  # the test has failed
    REPORT = auto()  # it has failed, if the passage holds a message
    OUTPUT = auto()  # nothing, but it may explain a test that is listed


class Format(NamedTuple):
    """One kind of passage. Its patterns give the finding's fields as named groups.

    The groups are `suite`, `name`, `case` (what follows the name), `severity`, `message`, `more` (the lines that go
    on with the message), `file`, `line`, `source` (the code at that place) and `printed` (the test's own output).
    """

    kind: FindingKind  # a `severity` of "warning" overrides it
    opens: str  # its first line
    body: str = ""  # the lines after that
    lead: str = ""  # a line that belongs to it, if it stands just before
    proof: Proof = Proof.REPORT
    messages: tuple[str, ...] = ()  # the first of these that occurs in the body
    places: tuple[str, ...] = ()
    printed: str = ""  # the line after which the body is the test's own output
    ends_with_cause: bool = False  # the last message and place count, and not the first
    shares_body: bool = False  # several first lines may stand above one body


class ToolOutput(NamedTuple):
    formats: list[Format]
    heading: str = ""  # a line that gives the `suite` or `file` of the findings after it
    footer: str = ""  # the same for those before it
    tally: str = ""  # its own count of failed tests, as the sum of all groups
    recap: str = ""  # the line after which it prints its reports again
    mention: str = ""  # a line that only names a failed test again
    joint: str = " > "  # between a suite and a test's name


def _until(ending: str) -> str:
    return rf"(?:(?!{ending}).*\n)*+"


_FILE = r"(?P<file>/[^:\n]*\.\w+|[^\s:(]*\.\w+)"
FILE_AND_LINE = rf"{_FILE}:(?P<line>\d+)"
_INDENTED = r"(?:[ \t].*\n)*+"
_FIRST_LINE = r"\A\s*(?P<message>\S.*)\n"
_AFTER_OUTPUT = r"\A(?P<printed>(?:.*\n)*?)"
PYTHON_FRAME = r'^[ |]*File "(?P<file>[^"]+)", line (?P<line>\d+).*\n(?: {4}(?P<source>.*))?'
_PYTHON_EXCEPTION = r"^(?:  File .*\n(?: .*\n)*+)++(?P<message>\S.*)\n(?P<more>(?:.*\n)*?)(?=During |The above |\Z)"
JS_FRAME = r"^[ \t]*(?:at |❯ |[\w.<> ]+ \(|(?=/|file:))(?:.*[( ])?(?:file://)?(?P<file>[^\s(]+):(?P<line>\d+):\d+"
_JS_MESSAGE = _FIRST_LINE + r"(?P<more>(?:(?![ \t]*(?:at |❯ |>? *\d+ \|)).*\n)*+)"
_JAVA_LIBRARY = (
    r"(?:javax?|jdk|sun|com\.sun|kotlin|junit|org\.(?:junit|gradle|apache|hamcrest|assertj|mockito|spring\w+))"
)
JAVA_FRAME = rf"^[ \t]+at (?:\S+/)?+(?!{_JAVA_LIBRARY}\.)\S+\({FILE_AND_LINE}\)"
_JAVA_MESSAGE = _FIRST_LINE + r"(?P<more>(?:(?![ \t]+at ).*\n)*+)"
_PYTEST_BODY = _until(r"_+ [^_].* _+$|_+ _\w.* _+$|=+ [\w ,.():]+ =+$|!{3,} |(?:\d+ \w+,? )+in [\d.]+s")
_PYTEST_ASSERT = r"(?:AssertionError: (?=assert ))?"  # pytest prints this or not, by the quotes in the values
_PYTEST_REPORT = Format(
    FindingKind.TEST,
    r"^_+ (?:ERROR at \w+ of |\[doctest\] )?(?P<name>_?[^_ ].*) _+$",
    _PYTEST_BODY,
    messages=(
        r"^E +(?:File .*\n(?:E {5,}.*\n)*+E +)?" + _PYTEST_ASSERT + r"(?P<message>\S.*)\n(?P<more>(?:E\b.*\n)*+)",
        _PYTHON_EXCEPTION,
        r"^\d+ +(?P<message>>>> .*)\n(?:\d+ +\.\.\. .*\n)*+(?P<more>(?:Expected|Differences).*\n(?:.+\n)*+)",  # doctest
        r"^(?P<message>\[XPASS\(strict\)\].*|worker .* crashed .*)",
    ),
    places=(
        rf"^> +(?P<source>.*)\n(?:(?!> ).*\n)*?{FILE_AND_LINE}:(?: |$)",
        rf"^{FILE_AND_LINE}: (?:in .*\n +(?P<source>.*)|DocTest|Unexpected)",
        PYTHON_FRAME,
        r'^(?:E +File "|file )(?P<file>[^"\n]+)"?, line (?P<line>\d+)',
    ),
    printed=r"^-+ Captured .* -+$",
    ends_with_cause=True,
)
_PYTEST_ID = r"(?P<suite>\S+?)::(?P<name>[^\s\[]+(?:\[.*?\])?)(?: - (?P<message>.*))?$"
_PYTEST_LISTING = Format(FindingKind.TEST, rf"^(?:FAILED|ERROR) {_PYTEST_ID}", _until(r"\S"), proof=Proof.LISTING)
_VITEST_REPORT = Format(
    FindingKind.TEST,
    r"^ ?FAIL +(?:\|\S+\| )?(?P<suite>\S+) > (?P<name>.+)",
    _until("⎯| ?FAIL "),
    messages=(_JS_MESSAGE,),
    places=(JS_FRAME,),
    shares_body=True,
)
_JEST_REPORT = Format(
    FindingKind.TEST,
    r"^  ● (?P<name>.+)",
    _until(r"  ● |\S| (?:FAIL|PASS) |  console\."),
    messages=(
        r"\A\s*Jest encountered an unexpected token(?s:.*?)^ +(?P<message>\w*Error: .+)",
        r"(?!\s*console\.\w+$)" + _JS_MESSAGE,
    ),
    places=(rf"^ +> +\d+ \|(?P<source>.*)\n(?:.*\n){{,6}}? +at (?:.*\()?{FILE_AND_LINE}", JS_FRAME),
)
_ELAPSED = r"(?: --)? +Time elapsed: .*<<< (?:FAILURE|ERROR)!$"
_SUREFIRE_REPORT = Format(
    FindingKind.TEST,
    rf"^(?:\[ERROR\] )?(?:(?P<suite>[\w.$]+)\.)?(?P<name>[\w$]+(?:[\[(].*[\])])?){_ELAPSED}",
    _until(r"\[(?:ERROR|INFO|WARNING)\] |.*<<< |Running |Results"),
    messages=(_JAVA_MESSAGE,),
    places=(JAVA_FRAME,),
)
_GCC_LEAD = (
    r"\S+: (?:In |At |  (?:recursively )?required |  \[ skipping)|(?:In file included| +) from |In \w+ |    inlined"
)
_CARGO_REPORT = Format(
    FindingKind.TEST,
    r"^---- (?P<name>.+) stdout ----$",
    _until("---- |failures:$|successes:$|test result: "),
    proof=Proof.OUTPUT,
    messages=(
        _AFTER_OUTPUT + r".*panicked at \S+:\n(?P<message>.*)\n(?P<more>(?:(?!stack backtrace:|note: ).*\n)*+)",
        _AFTER_OUTPUT + r".*(?s:panicked at '(?P<message>[^\n]*)(?P<more>.*?)', \S+:\d+$)",
        _AFTER_OUTPUT + r"(?P<message>(?:Error: |error\b|note: test did not panic).*)",
    ),
    places=(rf"(?:panicked at|',|^ +at|^ *-->) {FILE_AND_LINE}",),
)
_GO_MESSAGES = (
    r"^(?P<message>panic: .*?)(?: \[recovered.*\])?$",
    r"^ +Error: +\t(?P<message>.*)\n(?P<more>(?: +\t.*\n)*+)",  # testify
    r"^(?P<indent> +)\S+\.go:\d+: (?P<message>.+)\n(?P<more>(?:(?P=indent).*\n)*+)",
)
_GO_PLACES = (rf"^\t{FILE_AND_LINE}", rf"^ +{FILE_AND_LINE}:")

TOOLS = {
    "pytest": ToolOutput(
        [
            _PYTEST_REPORT._replace(kind=FindingKind.ERROR, opens=r"^_+ ERROR collecting (?P<name>.+) _+$"),
            _PYTEST_REPORT,
            _PYTEST_LISTING,
            _PYTEST_LISTING._replace(opens=rf"^SUBFAILED(?P<case>[\[(].*?[\])]) {_PYTEST_ID}"),
            Format(FindingKind.ERROR, r"^ERROR (?P<name>\S+\.py)(?: - (?P<message>.*))?$", proof=Proof.LISTING),
        ],
        tally=r"^(?:=+ )?(?:(\d+) failed,? |\d+ [a-df-z][a-z ]+,? |(\d+) errors?,? )+in [\d.]+s",
        mention=r"\S+::.* (?:FAILED|ERROR) +\[|\[ *\d+%\] (?:FAILED|ERROR) |(?:\S+ )?[.sxXFE]+ +\[ *\d+%\]$",
        joint="::",
    ),
    "unittest": ToolOutput(
        [
            Format(
                FindingKind.TEST,
                r"^(?:FAIL|ERROR): (?P<name>[\w.]+) \((?P<suite>[\w.]+?)(?:\.test\w*)?\)(?P<case>.*)",
                _until(r"={70}$|-{70}\nRan \d"),
                lead=r"={70}$",
                messages=(_PYTHON_EXCEPTION,),
                places=(PYTHON_FRAME,),
                printed=r"^Std(?:out|err):$",
                ends_with_cause=True,
            )
        ],
        tally=r"^FAILED \((?:failures=(\d+),? ?)?(?:errors=(\d+))?",
        mention=r".* \.\.\. (?:FAIL|ERROR)$|[-=]{70}$",
        joint=".",
    ),
    "vitest": ToolOutput(
        [
            _VITEST_REPORT,
            _VITEST_REPORT._replace(kind=FindingKind.ERROR, opens=r"^ ?FAIL +(?:\|\S+\| )?(?P<name>\S+) \[ \S+ \]$"),
        ],
        tally=r"^ +Tests  (\d+) failed",
        mention=r" +[×→] |⎯",
    ),
    "jest": ToolOutput(
        [_JEST_REPORT._replace(kind=FindingKind.ERROR, opens="^  ● (?P<name>Test suite failed to run)$"), _JEST_REPORT],
        heading=r"^ ?(?:FAIL|PASS) +(?:\./)?(?P<suite>\S+)(?: \(.*\))?$",
        tally=r"^Tests: +(\d+) failed",
        recap=r"^Summary of all failing tests$",
        mention=r" +✕ ",
    ),
    "node:test": ToolOutput(
        [
            # A file that has crashed. Its own output, which stands before this, says why.
            Format(FindingKind.TEST, r"^✖ (?P<name>\S+) \([\d.]+ms\)$", r"  'test failed'\n", proof=Proof.LISTING),
            Format(
                FindingKind.TEST,
                r"^not ok \d+ - (?P<name>\S+)$",
                r"(?:  .*\n){,9}?  error: 'test failed'\n" + _INDENTED,
                proof=Proof.LISTING,
            ),
            Format(
                FindingKind.TEST,
                r"^ *not ok \d+ - (?P<name>[^#\n]+)$",
                r"(?P<indent> +)---\n" + _until(r"(?P=indent)\.\.\.$|\S") + r"(?: +\.\.\.\n)?",
                lead=" *# Subtest: ",
                messages=(
                    r"^ +error: \|-\n +(?P<message>.+)\n(?P<more>(?:(?! +(?:code|name|stack): ).*\n)*+)",
                    r"""^ +error: (['"])(?!\d+ subtests? failed)(?P<message>.*)\1$""",
                ),
                places=(JS_FRAME, r"(?s:\A(?!.*stack: ).*?)location: '" + FILE_AND_LINE),
            ),
            Format(
                FindingKind.TEST,
                r"^(?P<indent> *)✖ (?P<name>.+) \([\d.]+ms\)$",
                r"(?:(?P=indent)  (?! *[✖✔▶]).*\n|\n(?=(?P=indent)  [^✖✔▶]))*+",
                lead="test at ",
                messages=(_JS_MESSAGE,),
                places=(JS_FRAME,),
            ),
        ],
        tally=r"^[#ℹ] (?:fail|cancelled) (\d+)$",
        recap=r"^✖ failing tests:$",
        mention=r" *(?:✖ |not ok \d+ - )| +(?:error: .\d+ subtests? failed|location: |failureType: |code: .ERR_TEST)",
    ),
    "go": ToolOutput(
        [
            Format(
                FindingKind.TEST,
                r"^ *--- FAIL: (?P<name>\S+) \(",
                r"(?:(?! *--- )[ \t].*\n)*+(?:panic: " + _until("exit status |FAIL") + ")?",
                proof=Proof.LISTING,
                messages=_GO_MESSAGES,
                places=_GO_PLACES,
            ),
            Format(
                FindingKind.TEST,
                r"^=== (?:RUN|CONT|NAME) +(?P<name>\S+)",
                r"(?:(?! *--- )[ \t].*\n)++",
                proof=Proof.OUTPUT,
                messages=_GO_MESSAGES,
                places=_GO_PLACES,
            ),
            Format(
                FindingKind.ERROR,
                r"^(?P<message>(?:panic|fatal error): .+)",
                r"(?:.*\n){,8}?goroutine \d+ \[.*\n"
                r"(?:(?:goroutine \d+ \[.*|(?:created by )?\S+\(.*|created by .*|\t.*|)\n)*+",
                places=(rf"^\t{FILE_AND_LINE}",),
            ),
            Format(
                FindingKind.ERROR, r"^(?:vet: )?(?P<file>\S+\.go):(?P<line>\d+):\d+: (?P<message>.+)", r"(?:\t.*\n)*+"
            ),
        ],
        footer=r"^(?:FAIL|ok  )\t(?P<suite>\S+)",
        joint=".",
    ),
    "cargo": ToolOutput(
        [
            Format(FindingKind.TEST, r"^test (?P<name>.+?)(?: - should panic)? \.\.\. FAILED$", proof=Proof.LISTING),
            _CARGO_REPORT._replace(  # the place of a doctest's own assertion is in generated code
                opens=r"^---- (?P<name>(?P<file>\S+) - .*\(line (?P<line>\d+)\)) stdout ----$",
                places=(rf"panicked at {FILE_AND_LINE}:\d+:\n(?!assertion)",),
            ),
            _CARGO_REPORT,
        ],
        tally=r"^test result: FAILED\. \d+ passed; (\d+) failed",
        mention=r"    [\w:]+$|    \S+ - .*\(line \d+\)$|failures:$",
    ),
    "ctest": ToolOutput(
        [
            Format(
                FindingKind.TEST,
                r"^ *\d+/\d+ Test +#\d+: (?P<name>.+?) \.+"
                r"(?:\*\*\*Failed|\**(?P<message>Subprocess \w+|Exception: \w.*?|Timeout|Not Run)\S*) +[\d.]+ sec$",
                _until(r" +Start +\d+: | *\d+/\d+ Test |\d+% tests passed"),
                messages=(  # any program can be a test
                    _AFTER_OUTPUT
                    + r"(?:\S+: )?\S+:\d+: (?:Failure\n)?(?P<message>(?i:.*(?:assert|expect|error|fail|value)).*)\n"
                    r"(?P<more>(?: .*\n)*+)",
                    _AFTER_OUTPUT + r"(?P<message>(?i:.*\b(?:assert|expected|\w*error|fail|exception|fatal)).*)",
                    _AFTER_OUTPUT + r"(?P<message>.+)\n\s*\Z",
                ),
                places=(rf"(?:^| ){FILE_AND_LINE}",),
                proof=Proof.LISTING,
            )
        ],
        tally=r"^\d+% tests passed, (\d+) tests? failed",
        mention=r"\t +\d+ - |The following tests FAILED| +Start +\d+: ",
    ),
    "Maven": ToolOutput(
        [
            _SUREFIRE_REPORT._replace(
                opens=rf"^(?:\[ERROR\] )?(?P<name>\w+(?:\[.*\])?)\((?P<suite>\w+\.[\w.$]+)\){_ELAPSED}"
            ),
            _SUREFIRE_REPORT,
            Format(
                FindingKind.ERROR,
                rf"^\[(?P<severity>ERROR|WARNING)\] {_FILE}:\[(?P<line>\d+),\d+\] (?P<message>.+)",
                r"(?:(?:\[ERROR\] )?  .*\n)*+",
            ),
        ],
        tally=r"^(?:\[ERROR\] )?Tests run: \d+, Failures: (\d+), Errors: (\d+), Skipped: \d+$",
        mention=r"\[ERROR\] (?:  \w|Failures:|Errors:)",
        joint=".",
    ),
    "Gradle": ToolOutput(
        [
            Format(
                FindingKind.TEST,
                r"^(?P<suite>[\w.$]+) > (?P<name>.+) FAILED *$",
                _INDENTED,
                proof=Proof.LISTING,
                messages=(r"\A +(?P<message>\S+) at \S+:\d+\n(?P<more>(?:.*\n)*)", _JAVA_MESSAGE),
                places=(rf"\S at {FILE_AND_LINE}$", JAVA_FRAME),
            )
        ],
        tally=r"^\d+ tests? completed, (\d+) failed",
    ),
    "gcc, clang, javac, mypy": ToolOutput(
        [
            Format(
                FindingKind.ERROR,
                rf"^{FILE_AND_LINE}(?::\d+)?: (?:fatal )?(?P<severity>error|warning):(?: (?P<message>.+))?",
                rf"(?:(?:(?:{_GCC_LEAD}).*\n)*+\S+: note: .*\n|(?!{_GCC_LEAD})[ \t].*\n|.*\n[ \t~]*\^[ ~]*\n)*+",
                lead=_GCC_LEAD,
                messages=(r"\A(?=    \D) *(?P<message>[^|^\n]+)\n",),  # GHC's is on the next line
                places=(
                    rf"^{FILE_AND_LINE}(?::\d+)?: (?:  required from here|note: .* requested here)",
                    rf"^{FILE_AND_LINE}:\d+: note: ",
                ),
            ),
            Format(
                FindingKind.ERROR,
                r"^(?:\S*ld: )?\S+:\S+: (?P<message>undefined reference to .+)",
                lead=r"\S*ld: .*: in function ",
            ),
        ]
    ),
    "tsc": ToolOutput(
        [
            Format(FindingKind.ERROR, r"^(?P<file>\S.*)\((?P<line>\d+),\d+\): error (?P<message>\w+\d: .+)", _INDENTED),
            Format(
                FindingKind.ERROR,
                r"^(?P<file>\S.*):(?P<line>\d+):\d+ - error (?P<message>TS\d+: .+)",
                r"(?:[ \t].*\n|\d+ .*\n|\n(?=\d+ | ))*+",
            ),
        ]
    ),
    "rustc": ToolOutput(
        [
            Format(
                FindingKind.ERROR,
                r"^(?P<severity>error|warning)(?:\[\w+\])?: (?P<message>.+)",
                r" *--> .*\n(?:(?:[ \d]|\.\.\.|note: |help: ).*\n)*+",
                places=(rf"--> {FILE_AND_LINE}",),
            )
        ]
    ),
    "ruff": ToolOutput(
        [
            Format(
                FindingKind.ERROR,
                r"^(?P<message>(?:[A-Z]{1,5}\d{3,4}|[a-z]+(?:-[a-z]+)+:) .+)",
                r" *--> .*\n(?:(?:[ \d]|-+$|help: |note: ).*\n)*+",
                places=(rf"--> {FILE_AND_LINE}",),
            ),
            Format(
                FindingKind.ERROR,
                r"^(?P<file>\S+\.pyi?):(?P<line>\d+):\d+: (?P<message>(?:[A-Z]{1,5}\d{3,4}|[\w-]+:) .+)",
                r"(?:(?: *\d* +\|| += help: ).*\n)*+",
            ),
        ]
    ),
    "eslint": ToolOutput(
        [Format(FindingKind.ERROR, r"^ +(?P<line>\d+):\d+ +(?P<severity>error|warning) +(?P<message>.+)")],
        heading=r"^(?P<file>/\S.*\.\w+)$",
    ),
    "any": ToolOutput(
        [
            # cargo's count is no warning.
            Format(FindingKind.WARNING, r"^warning: .* generated \d+ warnings?", proof=Proof.OUTPUT),
            Format(FindingKind.WARNING, rf"^ *{FILE_AND_LINE}: (?P<message>\w*Warning: .+)", r"(?: .*\n){,2}+"),
            Format(
                FindingKind.WARNING,
                r"^(?P<message>npm (?:warn|WARN) (?P<topic>\S+) .+)",
                r"(?:npm \w+ (?!deprecated)(?P=topic).*\n)*+",
            ),
            Format(
                FindingKind.WARNING,
                r"^(?:\S+: |\(node:\d+\) (?:\[\w+\] )?)?"
                r"(?P<message>(?:\w*Warning:|WARNING:|DEPRECATION:|warning:|\[WARN\w*\]"
                r"|CMake (?:\w+ )?Warning|\(!\)) +\S.*)",
                _INDENTED,
            ),
        ]
    ),
}
