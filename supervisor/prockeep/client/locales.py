"""Names and arguments from a process whose locale is not UTF-8."""

import os
import sys
from typing import Any, TypeVar

T = TypeVar("T")

_NATIVE_ARGUMENTS = ("command", "args", "cwd", "env", "env_file")
_IS_UTF_8 = sys.getfilesystemencoding() == "utf-8"


def with_native_bytes(arguments: dict[str, Any]) -> dict[str, Any]:
    return arguments | {name: as_utf_8(arguments[name]) for name in _NATIVE_ARGUMENTS if name in arguments}


def as_utf_8(value: T) -> T:
    """Spell names and arguments so that a supervisor, which uses UTF-8, gets the bytes that this process would."""
    return value if _IS_UTF_8 else _respelt(value)


def _respelt(value: Any) -> Any:
    if isinstance(value, dict):
        return {_respelt(name): _respelt(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [_respelt(each) for each in value]
    try:
        return os.fsencode(value).decode(errors="surrogateescape")
    except (TypeError, UnicodeEncodeError):  # no text, or text that this locale cannot spell
        return value
