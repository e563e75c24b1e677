"""A line's template: its text with `#` in place of what changes from one run, or one request, to the next."""

import re

_START, _END = r"(?<![A-Za-z0-9])", r"(?![A-Za-z0-9])"
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_UNIT = r"(?:[nµum]?s|secs?|seconds?|min|minutes?|[mh]|[kKMGT]i?B|B|bytes)"
_VOLATILE = (
    r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}",
    r"\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d[\d:.,]*+Z?",
    rf"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? )?(?:\d\d?[ /-]{_MONTH}[ /-]\d++|{_MONTH} ++\d\d?)",
    r"\d\d?:\d\d:\d\d[\d.,]*+(?: [AP]M)?",
    rf"\d++(?:\.\d++)? ?{_UNIT}(?:\d++(?:\.\d++)?{_UNIT})*+{_END}",  # a duration or a size
    r"0x[0-9a-fA-F]++",
    rf"(?=[a-fA-F]++\d|\d++[a-fA-F])[0-9a-fA-F]{{4,}}+{_END}",
    rf"[0-9a-f]{{8,}}+{_END}",
    r"(?=[A-Za-z]*+\d++[A-Za-z]++\d)[A-Za-z0-9]{6,}+",  # letters and digits by turns are a random name
    r"(?<=/)tmp[\w.-]{6,}+",
)
_NAMED_ID = re.compile(r"""((?:\b|_)(?:id|uuid|trace|span)|[a-z]I[dD])(["']?[=:] ?["']?)([\w-]{4,}+)""")
_TIMES_AND_IDS = re.compile(rf"{_START}(?:{'|'.join(_VOLATILE)})")
_LONE_NUMBER = re.compile(r"(?<![\w\[])\d++")
_NUMBERS = re.compile(r"[\d#](?:[\d#]|[.,:/ -][\d#])*+")
_PADDING = re.compile(r"([ .=_-])\1{2,}+| {2}")


def without_ids(text: str) -> str:
    """Mask times, durations, sizes and ids. Other numbers stay."""
    return _TIMES_AND_IDS.sub("#", _NAMED_ID.sub(r"\1\2#", text))


def with_ids_covered(text: str) -> str:
    """Mask what `without_ids` does, with a `#` for each byte, so that all else keeps its place."""
    named = _NAMED_ID.sub(lambda found: found[1] + found[2] + "#" * len(found[3].encode()), text)
    return _TIMES_AND_IDS.sub(lambda found: "#" * len(found[0].encode()), named)


def without_lone_numbers(text: str) -> str:
    """Mask the numbers that are no part of a name, as the one in `test_7` is."""
    return _LONE_NUMBER.sub("#", text)


def without_numbers(text: str) -> str:
    """Mask all numbers, and shorten the padding that follows their width."""
    return _PADDING.sub(" ", _NUMBERS.sub("#", text))


def template(text: str) -> str:
    """Mask all that varies. No rule crosses a newline, so `text` may be many lines."""
    return without_numbers(without_ids(text))
