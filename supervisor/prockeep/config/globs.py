"""The globs of `watch` and `watch_ignore`. They are written as in .gitignore, and may also have {a,b}."""

import re
from typing import NamedTuple

_BRACES = re.compile(r"\{([^{}]*)\}")
_LITERAL = re.compile(r"\\.|\[[!^]?\]?[^\]]*\]")  # an escaped character, or a set of characters
_WILDCARD = re.compile(r"[*?\[\\]")
_MOST_STEPS = 2000  # in expanding one glob's braces, which is enough for 1,000 alternatives
_LONGEST_GLOB = 1000
_NOT_CLOSED = "a [ or a { is not closed, or a } not opened; to mean the character, put \\ before it"
MOST_GLOBS = 2000  # in one file, with their braces expanded; each is compiled whenever the file is read


class Glob(NamedTuple):
    base: str  # the part before any wildcard, which names a file or a folder
    rest: str  # a line for .gitignore, which applies in `base`; empty for all that `base` holds


def check_globs(texts: list[str]) -> list[str]:
    """Raise ValueError, with the fix, for a glob that cannot mean what its writer wants, or for too many."""
    count = 0
    for text in texts:
        if (count := count + len(_checked_alternatives(text))) > MOST_GLOBS:
            raise ValueError(f"they stand for more than {MOST_GLOBS:,} globs; use wildcards")
    return texts


def _checked_alternatives(text: str) -> list[str]:
    from pathspec import GitIgnoreSpec

    if len(text) > _LONGEST_GLOB:
        raise ValueError(f"a glob has {_LONGEST_GLOB:,} characters at most; write several")
    if text.startswith("!"):
        raise ValueError("to leave files out, list them in watch_ignore, without the !")
    if "[" in _LITERAL.sub("", text):  # each step of the expansion would look for its end again
        raise ValueError(_NOT_CLOSED)
    for each in (found := alternatives(text)):
        plain = _LITERAL.sub("", each)
        if "[" in plain or "{" in plain or "}" in plain:
            raise ValueError(_NOT_CLOSED)
        if not each.strip() or "\\" in plain or re.search(r"[^/]\*\*|\*\*[^/]", plain):
            raise ValueError("write a glob such as src/**/*.py, in which ** stands alone between slashes")
        if ".." in split(each).rest.split("/"):
            raise ValueError("put .. before any wildcard")
        try:
            GitIgnoreSpec.from_lines([each])
        except (ValueError, re.error):
            raise ValueError("write a glob such as src/**/*.py or *.[ch]") from None
    return found


def alternatives(text: str) -> list[str]:
    """Expand the braces of a glob."""
    pending, found = [text], list[str]()
    for _ in range(_MOST_STEPS):
        braces = _BRACES.search(_LITERAL.sub(lambda each: "_" * len(each[0]), glob := pending.pop()))
        if braces:
            words = glob[braces.start(1) : braces.end(1)].split(",")
            pending += [glob[: braces.start()] + word + glob[braces.end() :] for word in words]
        else:
            found.append(glob)
        if not pending:
            return found
    raise ValueError("its braces stand for too many globs; use a wildcard")


def split(text: str) -> Glob:
    """Split a glob at its first wildcard. One with no slash, such as *.py, matches at any depth."""
    parts = text.split("/")
    count = next((index for index, part in enumerate(parts) if _WILDCARD.search(part)), len(parts))
    rest = "/".join(parts[count:])
    base = "/".join(parts[:count]) or ("/" if count else ".")
    return Glob(base, rest and ("/" if "/" in text.rstrip("/") else "**/") + rest)
