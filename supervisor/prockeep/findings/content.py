"""Telling content, which the caller wanted to read, from the log of a build, an install or a test run."""

import re
from functools import cache

from prockeep.findings.commands import steps
from prockeep.text.patterns import AsciiPattern
from prockeep.text.prefixes import after_any_prefix

MAX_CHARS = 24_000  # by default

# For these, status 1 is an answer and no failure.
_COMPARES = re.compile(r"(?:diff|diff3|cmp|comm|[efz]?grep|rg|ag|ack|jq|git (?:diff|grep))(?: |$)")
_SHOWS = re.compile(
    r"(?:[bxz]?z?cat|bat|head|tail|tac|nl|sed|awk|cut|sort|uniq|wc|column|less|ls|tree|find|fd|du|yq|xxd|od|strings"
    r"|git (?:log|show|blame|status|shortlog|ls-files|ls-tree|cat-file|branch|reflog))(?: |$)"
)
_ASKS = re.compile(
    r"(?:test|\[\[?|which|type|command -v|stat|file|readlink|realpath|printenv|pgrep|ps|lsof|man"
    r"|git (?:check-ignore|rev-parse|merge-base|config --get|describe))(?: |$)"
)
_DUMPS = ("env", "set", "export", "export -p")
_LEADS_IN = re.compile(r"^(?:(?:do|then|else|if|while|!|time|xargs(?: -\S+)*) |[({] ?)+")
_RUNS_ON = re.compile(r" -(?:exec|execdir) (?=[a-z])")  # as `find` does, on each file
_SAYS_NOTHING = re.compile(r"(?:for|done|fi|true|:|exit|read|sleep|[)}])(?: |$)")
_DEBUGS = re.compile(
    r"(?:(?:rust-)?(?:gdb|lldb)|dlv|jdb|rdbg|node inspect|(?:python[\d.]* -m )?(?:i?pdb3?|pudb))(?: |$)"
)
_PREPARES = re.compile(r"(?:cd|echo|printf|pwd)(?: |$)")
_BUILDS = re.compile(
    r"(?:python[\d.]* -m )?(?:npm|pnpm|yarn|bun|cargo|go|pip3?|uv(?: pip)?|poetry|apt(?:-get)?"
    r"|docker(?: compose)?|g?make|mvnw?|gradlew?|bundle|gem"
    r"|dotnet|cmake|meson|mix|composer|conda)(?: -\S+)*(?: run)? (?:--)?"
    r"(?:build|compile|install|ci|sync|test|check)(?: |$)|(?:g?make|ninja)(?: -j ?\d*| -[Bks]| -C \S+| all)*$"
    r"|(?:(?:python[\d.]*|node|sh|bash) )?(?:\S*/)?(?:build|compile|run[-_]?tests)(?:\.\w+)?(?: |$)"
)
_ONLY_ASKS = re.compile(r" (?:-h|--help|-n|--dry-run|--?list\S*|--?json|--collect-only|--message-format\S*)(?: |$)")

_LAST_WORDS = [
    r"^(?:=+ )?(?:\d+ \w+,? )*\d+ (?:passed|failed)(?:, \d+ \w+)* in [\d.]+s",
    r"^Ran \d+ tests? in ",
    r"^ *Tests:? +\d+ (?:passed|failed)",
    r"^[#ℹ] pass \d+$",  # node's sign
    r"^ *\d+ passing \(",
    r"^(?:ok  |FAIL)\t",
    r"^test result: ",
    r"^\d+% tests passed",
    r"^\d+ (?:examples|tests|runs), .*\d+ failures?",
    r"^(?:\[INFO\] )?BUILD SUCCESS",
    r"^ +Finished .* target\(s\) in ",
    r"^\[ *\d+%\] Built target ",
    r"^Successfully (?:installed|built) ",
    r"^(?:added|changed) \d+ packages?",
    r"^✓ built in |[Cc]ompiled successfully",
]
_PROGRESS = [
    r"^\[ *\d+(?:%|/\d+)\] [A-Z]",
    r"^ *(?:Compiling|Building|Linking|Downloading|Downloaded|Installing|Collecting|Unpacking|Setting up) ",
    r"^(?:Requirement already satisfied|g?make\[\d+\]): ",
    r"^(?:\S*/)?(?:cc|gcc|g\+\+|c\+\+|clang\S*|libtool:) .*-[co] ",
    r"^ +(?:CC|CXX|LD|CCLD|AR) +\S+$",
    r"^#\d+ (?:\[|DONE|CACHED|\d+\.\d+ )",
    r"^\S+:\d+:\d+: (?:warning|note): ",
    r"(?: PASSED| \.\.\. ok)(?: +\[ *\d+%\])?$",
]
_QUOTED_SOURCE = re.compile(r" *\d* \|")
_LAST_LINES = 15


def is_content(command: list[str], exit_code: int | None, ends: str) -> bool:
    """Decide by a command, its exit code and the two ends of its output. In doubt, a success is content."""
    statements = _statements(command)
    if exit_code is not None and statements and all(only_shows(each) for each in statements):
        return True
    last = statements[-1] if statements else [""]
    if exit_code != 0 and not (exit_code == 1 and only_shows(last) and _COMPARES.match(last[-1])):
        return False
    lines = [line for line in ends.split("\n") if line.strip() and not _QUOTED_SOURCE.match(line)]
    if 2 * len(list(_pattern(*_PROGRESS).matching_lines("\n".join(lines).encode()))) > len(lines):
        return False
    if _SHOWS.match(last[-1]) or _COMPARES.match(last[-1]):
        return True
    is_build = _BUILDS.match(last[-1]) and not _ONLY_ASKS.search(last[-1])
    return not (is_build or _pattern(*_LAST_WORDS).occurs_in("\n".join(lines[-_LAST_LINES:]).encode()))


@cache
def _pattern(*regexes: str) -> AsciiPattern:
    return AsciiPattern("|".join(map(after_any_prefix, regexes)))


def only_shows(programs: list[str]) -> bool:
    return all(_SHOWS.match(each) or _COMPARES.match(each) or _PREPARES.match(each) for each in programs)


def _statements(command: list[str]) -> list[list[str]]:
    """List each statement's commands, which `&&` or `||` join. Of a pipeline, only the last stage prints."""
    statements: list[list[str]] = [[]]
    for step in steps(command):
        statements[-1] += [step.text] * (step.operator != "|")
        statements += [[]] * (step.operator == ";")
    return [each for each in statements if each]


def is_harmless(command: list[str], exit_code: int | None) -> bool:
    """Tell whether a command's failure is only an answer, a mistyped look at something, or a debugger's end."""
    programs = [each for statement in _statements(command) for each in statement]
    only_looks = all(only_shows([each]) or _ASKS.match(each) for each in programs)
    return exit_code is not None and bool(programs) and (only_looks or bool(_DEBUGS.match(programs[-1])))


def only_reads(command: list[str], besides: re.Pattern[str] | None = None) -> bool:
    """Tell whether all that a command prints is what it has looked up, apart from the steps that match `besides`."""
    texts = [_LEADS_IN.sub("", text) for each in steps(command) for text in _RUNS_ON.split(each.text)]
    looks = [each for each in texts if not (_PREPARES.match(each) or _SAYS_NOTHING.match(each))]
    others = [each for each in looks if not (besides and besides.match(each))]
    has_main_step = len(others) < len(looks) if besides else bool(looks)
    return has_main_step and all(only_shows([each]) or _ASKS.match(each) or each in _DUMPS for each in others)
