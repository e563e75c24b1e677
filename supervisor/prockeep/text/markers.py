"""The lines that prockeep puts among a job's own, and keeping a job's lines from passing for them."""

import re

ESCAPE_NOTE = "a \\ was put before each line of its own that looks like one of prockeep's"

_LOOKS_LIKE_OURS = re.compile(
    r"""^(?=\\*(?:
        !\ (?:also\ )?j\d
        | \[(?:\.\.\.\ )?lines?\ \d+(?:-\d+)?\ omitted
        | \[\d+\+?\ (?:like\ th|more\ not\ listed)
        | \[j\d+[\ ;\]]
        | \d+x\ .*\ \ \[line\ \d+(?:;\ [a-z, ]+)?\]$
    ))""",
    re.MULTILINE | re.VERBOSE,
)


def omission(first: int, last: int, advice: str = "") -> str:
    span = f"line {first}" if first == last else f"lines {first}-{last}"
    return f"[... {span} omitted; {advice} ...]\n" if advice else f"[{span} omitted]\n"


def set_apart(text: str) -> str:
    """Put a backslash before each of a job's lines that looks like a notice or a marker."""
    return _LOOKS_LIKE_OURS.sub(r"\\", text)


def has_lines_set_apart(text: str) -> bool:
    return any(text[found.start()] == "\\" for found in _LOOKS_LIKE_OURS.finditer(text))
