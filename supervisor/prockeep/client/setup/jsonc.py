"""Setting one value in a JSON file that may have comments, and leaving every other byte as it is."""

import json
import re
from typing import Any, NamedTuple

_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*.*?\*/", re.DOTALL)
_LAST_COMMA = re.compile(rf"{_STRING}|,(?=\s*[\]}}])")
_SEPARATOR = re.compile(r"[\s,:]*")


class _Member(NamedTuple):
    start: int  # of its key
    value_start: int
    end: int


def _plain(text: str) -> str:
    """Turn comments and trailing commas into spaces, so that positions stay the same."""

    def blank(found: re.Match[str]) -> str:
        return found[0] if found[0][0] == '"' else re.sub(r"[^\r\n]", " ", found[0])

    return _LAST_COMMA.sub(blank, _COMMENT.sub(blank, text))


def parse(text: str) -> Any:
    return json.loads(_plain(text))


def with_value(text: str, path: list[str], value: Any) -> str:
    """Set the value at a path. ValueError if the text does not parse, or the path meets something that is no object."""
    plain = _plain(text)
    json.loads(plain)
    start = len(plain) - len(plain.lstrip())
    for depth, key in enumerate(path):
        if plain[start] != "{":
            raise ValueError(f"{'.'.join(path[:depth]) or 'the file'} is not an object")
        members, end = _members(plain, start)
        if key not in members:
            for inner in reversed(path[depth + 1 :]):
                value = {inner: value}
            last = max(members.values(), default=None)
            return _inserted(text, start, last, end, f"{json.dumps(key)}: ", value)
        start = members[key].value_start
    member = members[key]
    return text[:start] + _formatted(text, value, _indent_at(text, member.start)) + text[member.end :]


def _members(plain: str, start: int) -> tuple[dict[str, _Member], int]:
    """Locate the members of the object that begins at `start`. Return them by key, and where its closing brace is."""
    decoder, members, at = json.JSONDecoder(), {}, start + 1
    while plain[at := _after_separator(plain, at)] != "}":
        key, key_end = decoder.raw_decode(plain, at)
        value_start = _after_separator(plain, key_end)
        members[key] = _Member(at, value_start, decoder.raw_decode(plain, value_start)[1])
        at = members[key].end
    return members, at


def _after_separator(plain: str, at: int) -> int:
    return found.end() if (found := _SEPARATOR.match(plain, at)) else at


def _inserted(text: str, start: int, last: _Member | None, end: int, label: str, value: Any) -> str:
    """Add a member after the last one of an object, in the file's own indentation."""
    outer, newline = _indent_at(text, start), _newline(text)
    indent = _indent_at(text, last.start) if last and "\n" in text[start : last.start] else outer + _step(text)
    kept = text[last.end if last else start + 1 : end].rstrip()
    comma = "," if last and not _COMMENT.sub("", kept).strip() else ""
    before = text[: last.end if last else start + 1] + comma + kept
    return f"{before}{newline}{indent}{label}{_formatted(text, value, indent)}{newline}{outer}{text[end:]}"


def _formatted(text: str, value: Any, indent: str) -> str:
    return json.dumps(value, indent=_step(text), ensure_ascii=False).replace("\n", _newline(text) + indent)


def _newline(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def _step(text: str) -> str:
    """Return one level of the file's indentation."""
    return found[1] if (found := re.search(r'^([ \t]+)"', text, re.MULTILINE)) else "  "


def _indent_at(text: str, position: int) -> str:
    line = text[text.rfind("\n", 0, position) + 1 : position]
    return line[: len(line) - len(line.lstrip())]
