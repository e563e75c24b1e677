"""What the last rows of a screen look like while a menu or a form waits for a key."""

import re
from itertools import takewhile

from prockeep.text.prompts import has_spinner

_TALLEST_MENU = 60
_MOST_FOOTER_ROWS = 4  # a description of the choice, an error, or help

_GUTTER = r"[\s│┃|]*"
_POINTED = re.compile(rf"{_GUTTER}[❯›▸▶►➤➜→>▌]\s*(?=\S)")
_BOXED = re.compile(rf"{_GUTTER}(?:[❯›▸▶>]\s*)?(?:[●○◉◯◻◼☐☑☒⬡⬢]|\[[ xX*•✓✔]\]|\([ *•]\))\s+\S")
_MARGIN = re.compile(_GUTTER)
_QUESTION = re.compile(r"\s*[?◆▲]\s+\S")
_ANSWERED = re.compile(r"\s*[✔✓√◇✖✗×■]\s")
_FRAME_FOOT = re.compile(r"\s*[└╰]")
_COUNTER = re.compile(rf"{_GUTTER}<?\s*\d+/\d+(?:\s|$)")
_KEY = r"(?:any key|<?(?:enter|return|space|tab|esc(?:ape)?|ctrl[-+ ]?\w)>?|\S)"
_KEY_HELP = re.compile(
    rf"\b(?:press|hit)\s+{_KEY}(?:\s+(?:or|\+)\s+\S+)?\s+(?:to|for)\s+(?P<action>\w+)"
    r"|\bpress (?:any key|enter|return)\W*$|\barrow[- ]keys\b|↑\s?/?\s?↓|[(\[]y/n[)\]]\W*$",
    re.IGNORECASE,
)
_ENDS_WORK = ("quit", "exit", "stop", "cancel", "abort", "interrupt", "skip")  # a busy program offers these too


def shows_menu(rows: list[str], is_cursor_hidden: bool) -> bool:
    """Tell whether a screen ends in an open question, a list to choose from, or help on which key to press."""
    rows = [row for row in rows if row.strip()][-_TALLEST_MENU:]
    if not rows or any(map(has_spinner, rows[-_MOST_FOOTER_ROWS:])):
        return False
    if _offers_keys(rows):
        return True
    # What follows the last question is its body. With none in sight, only a hidden cursor vouches for a list.
    head = max((index for index, row in enumerate(rows) if _QUESTION.match(row)), default=None)
    body = rows if head is None else rows[head + 1 :]
    if head is not None and is_cursor_hidden and _is_framed(body):
        return True
    last = _last_choice(body, is_cursor_hidden)
    if last is None or any(map(_ANSWERED.match, body[last + 1 :])):
        return False
    footer = len(body) - 1 - last
    if head is not None and is_cursor_hidden:
        return footer <= _MOST_FOOTER_ROWS
    return not footer and (is_cursor_hidden or head is not None or any(row.endswith(("?", ":")) for row in body[-12:]))


def is_counter(row: str) -> bool:
    """Tell whether a text begins with a picker's count of matches, such as `12/340`."""
    return _COUNTER.match(row) is not None


def _offers_keys(rows: list[str]) -> bool:
    helps = takewhile(bool, (list(_KEY_HELP.finditer(row)) for row in reversed(rows) if not _FRAME_FOOT.fullmatch(row)))
    return any((each["action"] or "").lower() not in _ENDS_WORK for row in helps for each in row)


def _is_framed(body: list[str]) -> bool:
    """Tell whether a question has a bar down its side and a corner under it, with at most an error after that."""
    rest = body[len(list(takewhile(lambda row: row.lstrip().startswith("│"), body))) :]
    return len(rest) < len(body) and 0 < len(rest) <= _MOST_FOOTER_ROWS and _FRAME_FOOT.match(rest[0]) is not None


def _last_choice(rows: list[str], is_cursor_hidden: bool) -> int | None:
    """Find the last row of a list: two rows with boxes, or rows whose text lines up with one that is pointed at."""
    for index in reversed(range(len(rows))):
        if index and _BOXED.match(rows[index]) and _BOXED.match(rows[index - 1]):
            return index
        pointed = _POINTED.match(rows[index])
        if not pointed or (">" in pointed[0] and not is_cursor_hidden):  # the prompt of a REPL
            continue
        column = pointed.end()
        below = len(list(takewhile(lambda row: _margin(row) == column, rows[index + 1 :])))  # noqa: B023
        if below or (index and _margin(rows[index - 1]) == column):
            return index + below
    return None


def _margin(row: str) -> int:
    return found.end() if (found := _MARGIN.match(row)) else 0
