"""The lines of a log that say what went wrong."""

import re
from collections.abc import Iterator
from functools import cache

from prockeep.text.patterns import Pattern, compile_pattern

_SIGNS = {
    "Python": r"^Traceback \(most recent call last\):|^  File \".*\", line [0-9]+$|: No module named ",
    "pytest": r"^E {2,}[^ ]|^(FAILED|ERROR) [^ ]|^[^ ]+\.py:[0-9]+: [A-Za-z.]*(Error|Exception|Failed)$",
    "gcc, clang, javac": r": (fatal )?error:|undefined reference to|^[a-z]*make(\[[0-9]+\])?: \*\*\*",
    "tsc": r"error TS[0-9]+:",
    "node, npm": r"^npm (ERR!|error) .|^not ok [0-9]|^ *(✖|✕|FAIL) |^\[?UnhandledPromiseRejection",
    "cargo": r"^error(\[E[0-9]+\])?:|^thread '.*'.* panicked at|^test .* \.\.\. FAILED$",
    "go": r"^panic: |^ *--- FAIL: |^[^ ]+\.go:[0-9]+:[0-9]+: |^ +[^ ]+_test\.go:[0-9]+: |^FAIL\t",
    "Java": r"^Exception in thread |^Caused by: ",
    "exceptions": r"^ *(Uncaught )?[A-Za-z0-9_.$]*(Error|Exception)( \[[A-Z0-9_]+\])?(:|$)",
    "shells": r": (command )?not found$|No such file or directory|Permission denied|Segmentation fault"
    r"|Address already in use|Assertion .* failed",
    "logs": r"(^|[^A-Za-z_=-])(ERROR|FATAL|CRITICAL|PANIC)([^A-Za-z_]|$)|(?i:^ *(error|fatal)( error)?[:!]"
    r"|\[(error|fatal)\]|level\"?[=:] ?\"?(error|fatal))",
}
_PLACE = re.compile(r"\s+(--> |at \S)")  # says where, on the line after an error
_LONGEST_TRACEBACK = 3000


@cache
def _signs() -> Pattern:
    return compile_pattern("|".join(_SIGNS.values()))


def error_lines(block: bytes) -> Iterator[tuple[int, str]]:
    """The index and text of each, in order, from a block of clean lines."""
    indexes = set(_signs().matching_lines(block))
    lines = block.decode().split("\n") if indexes else []
    for index in list(indexes):
        line, following = lines[index], "".join(lines[index + 1 : index + 2])
        if line.startswith("Traceback"):
            indexes.update(_end_of_traceback(lines, index))
        elif _PLACE.match(following) or ("panicked at" in line and line.endswith(":") and following):
            indexes.add(index + 1)
    return ((index, lines[index]) for index in sorted(indexes))


def _end_of_traceback(lines: list[str], start: int) -> list[int]:
    """Its innermost frame and its exception, whatever that is called."""
    frames = []
    for index in range(start + 1, min(len(lines), start + _LONGEST_TRACEBACK)):
        if lines[index].startswith('  File "'):
            frames = [index]
        elif not lines[index].startswith(" "):
            return [*frames, index] if lines[index] else frames
    return frames
