"""Finding a typed line, or the prompt before it, in a row of output."""

import re

PROMPT_END = re.compile(r"(?:[$#%>❯➜»λ]|\.\.\.:?|\]:|^\([^)]*\)) |^ *>(?![> ])")
_TELLING_CHARS = 12  # so much of a line's start is not in a row by chance
_GAP = re.compile(r"(?<=\S) {3}")


def squeezed(text: str) -> str:
    """Remove all space. Editors indent, expand tabs, and pad a row before a wide character."""
    return "".join(text.split())


def find_typed(row: str, line: str) -> int | None:
    """Find where a squeezed line begins in a row. A short one has to be whole words there."""
    if not line or line[0] not in row:
        return None
    start = r"(?<!\w)" if line[0].isalnum() else ""
    end = r"(?!\w)" if len(line) < _TELLING_CHARS else ""
    found = re.search(start + r"\s*".join(map(re.escape, line[:_TELLING_CHARS])) + end, row)
    return found.start() if found else None


def without_typed(row: str, line: str) -> str:
    """Return what follows a squeezed line in a row, or all of a row that lacks it."""
    if not line or (at := squeezed(row).find(line)) < 0:
        return row
    return row[[index for index, each in enumerate(row) if not each.isspace()][at + len(line) - 1] + 1 :]


def without_right_prompt(text: str) -> str:
    gaps = list(_GAP.finditer(text.rstrip(), max(0, len(text) - 1000)))
    return text[: gaps[-1].start()] if gaps else text


def is_like_prompt(text: str, prompt: str) -> bool:
    """Tell whether a text may be a known prompt again. Its clock, folder or branch may have changed."""
    words, known = (re.sub(r"\d+", "0", each[-500:]).split() for each in (text, prompt))
    return bool(words and known) and (words[-1].endswith(known[-1]) or words[0][:4] == known[0][:4] != "0")
