"""Reading a user's file, however an editor saved it."""

import codecs
import os
import re
import stat
import tomllib
from collections.abc import Mapping
from typing import Any, TypeVar

from prockeep.model.errors import ProckeepError, quoted
from prockeep.model.options import Arguments, BadOption

A = TypeVar("A", bound=Arguments)
MAX_FILE_BYTES = 4 << 20
ODD_SPACE = re.compile("[\u00a0\u2007\u200b\u202f]")  # text that is copied from a web page has these
_MOST_TOML_LEVELS = 16  # tomllib's time and memory grow with the square of a key's parts
_MOST_TOML_SIGNS = 50_000  # each can make a table, which takes tomllib a kilobyte
# A string matches even if it is not closed, so no text is scanned twice.
_TOML_TOKEN = re.compile(
    r'"""(?:[^"\\]+|\\.|"(?!""))*+"{0,5}'
    r"|'''(?:[^']+|'(?!''))*+'{0,5}"
    r'|"(?:[^"\\\n]+|\\.)*+"?'
    r"|'[^'\n]*'?"
    r"|#[^\n]*"
    r"|(?P<sign>[.=,\[\]{}])",
    re.DOTALL,
)
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def bad_config(path: str, where: str, problem: str, hint: str) -> ProckeepError:
    return ProckeepError("bad_config", f"{path}{', ' if where else ''}{where}: {problem}", hint)


def unreadable(path: str, error: OSError) -> ProckeepError:
    return bad_config(path, "", error.strerror or "it cannot be read", "check the path and its mode")


def check_owner(path: str) -> None:
    """Refuse a file that another user may have left in a shared folder, since it decides what runs as the caller."""
    try:
        trusted = {os.geteuid(), os.stat(os.path.dirname(path) or ".").st_uid}
        owners = {"it": os.lstat(path).st_uid, "the file that it links to": os.stat(path).st_uid}
    except OSError as error:
        raise unreadable(path, error) from None
    for what, owner in owners.items():
        if owner not in trusted:
            problem = f"{what} belongs to uid {owner}, who is neither you nor the owner of {os.path.dirname(path)}"
            raise bad_config(path, "", problem, "if you trust it, chown it or replace it with a copy of your own")


def read_text(path: str, errors: str = "strict") -> str:
    try:
        if not stat.S_ISREG(os.stat(path).st_mode) and path != os.devnull:  # a pipe could block for ever
            raise bad_config(path, "", "it is not a regular file", "give the path of a text file")
        with open(path, "rb") as file:
            return decoded(file.read(MAX_FILE_BYTES + 1), path, errors)
    except OSError as error:
        raise unreadable(path, error) from None


def decoded(data: bytes, path: str, errors: str = "strict") -> str:
    if len(data) > MAX_FILE_BYTES:
        raise ProckeepError("too_large", f"{path} is over the limit of {MAX_FILE_BYTES:,} bytes", "check the path")
    encoding = next((name for mark, name in _MARKS.items() if data.startswith(mark)), "utf-8-sig")
    try:
        text = re.sub(r"\r\n?", "\n", data.decode(encoding, errors))
        if "\0" not in text:
            return text
        line = text.count("\n", 0, text.index("\0")) + 1
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
    raise bad_config(path, f"line {line}", "this is not UTF-8 text", "save the file as UTF-8")


def check_toml_size(text: str, path: str) -> None:
    """Refuse, in linear time, TOML that would cost a parser far more than its length suggests."""
    dots = depth = 0
    for count, token in enumerate(each for each in _TOML_TOKEN.finditer(text) if each["sign"]):
        dots = dots + 1 if token[0] == "." else 0
        depth += (token[0] in "[{") - (token[0] in "]}")
        if max(dots, depth) > _MOST_TOML_LEVELS:
            line = text.count("\n", 0, token.start()) + 1
            problem = f"a key or a value is nested more than {_MOST_TOML_LEVELS} levels deep"
            raise bad_config(path, f"line {line}", problem, "put quotes around text with dots, and close each bracket")
        if count >= _MOST_TOML_SIGNS:
            raise bad_config(path, "", "it has too many keys and values", "keep long lists in files of their own")


def read_toml(path: str) -> dict[str, Any]:
    check_toml_size(text := read_text(path), path)
    try:
        return tomllib.loads(text)
    except ValueError as error:
        hint = "the file has no-break or invisible spaces" if ODD_SPACE.search(text) else "strings need quotes"
        raise bad_config(path, "", f"not valid TOML: {error}", f"mend the syntax there; {hint}") from None


def as_table(value: object, path: str, key: str) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise bad_config(path, key, f"{quoted(value)} is not a table", f"write [{key}] above its keys")
    return value


def read_table(kind: type[A], value: object, path: str, key: str) -> A:
    try:
        return kind(as_table(value, path, key))
    except BadOption as error:
        raise bad_config(path, f"{key}.{error.subject}".strip("."), error.message, error.hint) from None
