"""Users' text made harmless to a terminal."""

import re
import shlex

_UNSAFE = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"


def printable(text: str) -> str:
    """Turn control characters into visible escapes. Newlines and tabs stay."""
    if text.replace("\n", "").isprintable():
        return text
    return re.sub(_UNSAFE, lambda found: found[0].encode("unicode_escape").decode(), text)


def one_line(text: str) -> str:
    return text if text.isprintable() else printable(text).replace("\n", "\\n").replace("\t", " ")


def command_text(command: list[str]) -> str:
    """Show a command: a shell string as it was typed, or else the quoted words."""
    if len(command) == 3 and command[0] in ("/bin/bash", "/usr/bin/bash", "/bin/sh") and command[1] == "-c":
        return command[2]
    return shlex.join(command)


def shortened(text: str, limit: int, around: int = 0) -> str:
    """Cut a text to at most `limit` characters, which include the one at `around`."""
    if len(text) <= limit:
        return text
    start = max(0, min(around - limit // 4, len(text) - limit))
    part = text[start : start + limit]
    if start:
        part = "…" + part[1:]
    return part[:-1] + "…" if start + limit < len(text) else part
