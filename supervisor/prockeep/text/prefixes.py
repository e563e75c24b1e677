"""What a CI system, a logger or a tool such as Compose puts before each line."""

import os
import re
from itertools import islice

_CLOCK = r"\d\d:\d\d:\d\d(?:[.,]\d+)?"
_TIMESTAMP = rf"\ufeff?(?:\d{{4}}[-/]\d\d[-/]\d\d[T ])?{_CLOCK}(?:Z|[+-]\d\d:?\d\d)?"
TIMESTAMP = re.compile(rf"(?:{_TIMESTAMP}|\[{_TIMESTAMP}\])(?: |$)")
_LABEL = r"\ ?[A-Za-z][\w.-]{0,60}\ +\|(?:\ |$) | \#\d+\ \d+\.\d+\  | \[(?:\d+|[a-z][\w:-]*)\]\  | [@\w/-]+:[\w:-]+:\ "
_KNOWN = re.compile(rf"(?:{TIMESTAMP.pattern}|(?x:{_LABEL}))*+")
_MAY_BE_KNOWN = re.compile(r"[^|:\]#]*+.").match  # each has one of these signs, and most lines of a log have none
_FIRST_FEW = 20
_LEVEL = re.compile(r"\[(?:error|fatal|warn\w*)\]|\S*:\d+:")  # these look like labels, and belong to the message
_LABEL_END = re.compile(r".*[\]|>:)] ")
_PART_OF_A_MESSAGE = re.compile(r"(?i)error|fatal|fail|warn|\.\w+:0|\{")
_DIGITS = str.maketrans("123456789", "0" * 9)
_MOST = 0.95  # a message of several lines may have a prefix only on its first


def all_have_timestamps(lines: list[str]) -> bool:
    filled = [line for line in lines if line]
    return sum(1 for line in filled if TIMESTAMP.match(line)) >= _MOST * len(filled)


def without_known_prefix(line: str) -> str:
    prefix = found[0] if (found := _KNOWN.match(line)) else ""
    level = prefix and _LEVEL.search(TIMESTAMP.sub(lambda stamp: " " * len(stamp[0]), prefix))
    return line[level.start() if level else len(prefix) :]


def without_prefixes(lines: list[str]) -> list[str]:
    """Cut the known prefixes, and then any other that every line has."""
    bodies = [without_known_prefix(line) if _MAY_BE_KNOWN(line) else line for line in lines]
    starts = [body[:80].translate(_DIGITS) for body in islice(filter(str.strip, bodies), _FIRST_FEW)]
    if len({each[0] for each in starts}) > 1:
        return bodies
    starts = [body[:80].translate(_DIGITS) for body in bodies if body.strip()]
    shared = os.path.commonprefix(starts) if len(starts) > 1 else ""  # noqa: RUF071  # these are no paths
    # It has to end as a label does, or a log of nothing but errors would lose that word.
    size = label.end() if (label := _LABEL_END.match(shared)) and not _PART_OF_A_MESSAGE.search(label[0]) else 0
    return [body[size:] for body in bodies] if size else bodies


def after_any_prefix(regex: str) -> str:
    """Make a regex for the start of a line's message suit a line that still has its prefix."""
    return rf"(?:^|\s){regex[1:]}" if regex.startswith("^") else regex
