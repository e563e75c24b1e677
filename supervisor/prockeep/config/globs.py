"""The globs of `watch` and `watch_ignore`. They are written as in .gitignore, and may also have {a,b}."""

import re
from typing import NamedTuple

_BRACES = re.compile(r"\{([^{}]*)\}")
_LITERAL = re.compile(r"\\.|\[[!^]?\]?[^\]]*\]")  # an escaped character, or a set of characters
_WILDCARD = re.compile(r"[*?\[\\]")
_MOST_ALTERNATIVES = 1000


class Glob(NamedTuple):
    base: str  # the part before any wildcard, which names a file or a folder
    rest: str  # a line for .gitignore, which applies in `base`; empty for all that `base` holds


def check_glob(text: str) -> str:
    """Raise ValueError, with the fix, for a glob that cannot mean what its writer wants."""
    from pathspec import GitIgnoreSpec

    if text.startswith("!"):
        raise ValueError("to leave files out, list them in watch_ignore, without the !")
    for each in alternatives(text):
        plain = _LITERAL.sub("", each)
        if "[" in plain or "{" in plain or "}" in plain:
            raise ValueError("a [ or a { is not closed, or a } not opened; to mean the character, put \\ before it")
        if not each.strip() or "\\" in plain or re.search(r"[^/]\*\*|\*\*[^/]", plain):
            raise ValueError("write a glob such as src/**/*.py, in which ** stands alone between slashes")
        if ".." in split(each).rest.split("/"):
            raise ValueError("put .. before any wildcard")
        try:
            GitIgnoreSpec.from_lines([each])
        except (ValueError, re.error):
            raise ValueError("write a glob such as src/**/*.py or *.[ch]") from None
    return text


def alternatives(text: str) -> list[str]:
    """Expand the braces of a glob."""
    pending, found = [text], list[str]()
    while pending:
        braces = _BRACES.search(_LITERAL.sub(lambda each: "_" * len(each[0]), glob := pending.pop()))
        if braces:
            words = glob[braces.start(1) : braces.end(1)].split(",")
            pending += [glob[: braces.start()] + word + glob[braces.end() :] for word in words]
        else:
            found.append(glob)
        if len(found) > _MOST_ALTERNATIVES:
            raise ValueError("its braces stand for too many globs; use a wildcard")
    return found


def split(text: str) -> Glob:
    """Split a glob at its first wildcard. One with no slash, such as *.py, matches at any depth."""
    parts = text.split("/")
    count = next((index for index, part in enumerate(parts) if _WILDCARD.search(part)), len(parts))
    rest = "/".join(parts[count:])
    base = "/".join(parts[:count]) or ("/" if count else ".")
    return Glob(base, rest and ("/" if "/" in text.rstrip("/") else "**/") + rest)
