"""Telling prompts, questions and menus by their look."""

import re
from itertools import takewhile

_PLAIN_PROMPT = re.compile(r"[$#%>❯›»➜λ] ?$|^\s*(?:\.\.\.:?|\(\w+\)|\w+ \[\d+\]:) ?$")
_PROMPT = re.compile(r"[)\]:?] ?$|^\s*\? |(?i:press .*)\.\.\. ?$")
_PROGRESS = re.compile(
    r"""
      \d\s?%[\])]?\s*$
    | [(\[] \s* (?: \d+\s?(?:/|of)\s?\d+ | (?:\d[\d.]*\s?(?:ms|s|m|h|[kKMG]i?B)\s?)+ | [-=#>.\s█░]{3,} ) [)\]] \s*$
    | (?: ={2,}> | \#{3,} ) \s*$
    """,
    re.VERBOSE,
)
_SPINNER = re.compile(r"^[\s│|]*[\u2801-\u28ff◐◓◑◒◴◷◶◵◜◠◝◞◡◟]")
_SYMBOL = re.compile(r"[\u2190-\u23ff\u25a0-\u27bf\u2b00-\u2bff\ue000-\uf8ff\U0001f300-\U0001faff]\ufe0f? $")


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


def ends_in_symbol(unfinished_line: str) -> bool:
    """Tell whether a line ends in an arrow, an emoji or a font's icon, and a space, as themed prompts do."""
    return _SYMBOL.search(unfinished_line[-3:]) is not None and not _shows_work(unfinished_line)


def has_spinner(row: str) -> bool:
    return _SPINNER.match(row) is not None


def is_plain_prompt(unfinished_line: str) -> bool:
    """Tell whether a line ends as the prompts of shells, REPLs and debuggers do, and as little else does."""
    return _PLAIN_PROMPT.search(unfinished_line[-300:]) is not None and not _shows_work(unfinished_line)


def looks_like_prompt(unfinished_line: str) -> bool:
    """Also accept a question or a label, which a report of progress can resemble."""
    is_question = _PROMPT.search(unfinished_line[-300:]) is not None and not _shows_work(unfinished_line)
    return is_question or is_plain_prompt(unfinished_line)


def _shows_work(line: str) -> bool:
    return has_spinner(line) or (_PROGRESS.search(line[-60:]) is not None and not line.lstrip().startswith("? "))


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
