"""What a prompt looks like. It only ever supports what the system shows, and never decides alone."""

import re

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
