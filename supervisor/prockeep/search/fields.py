"""The fields of a JSON or logfmt line."""

import json
import re
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Any


class JsonNumber(str):
    """A number as it was written, so that no digit is lost."""


_DECODER = json.JSONDecoder(parse_int=JsonNumber, parse_float=JsonNumber, parse_constant=str, strict=False)
_OBJECT = re.compile(r'(?<![^\s|])\{\s*["}]')
_PAIR = re.compile(r'(?<!\S)([^\s="]++)=("(?:[^"\\]|\\.)*+"|[^\s"]*+)(?!\S)')
_NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,6})?")
MISSING = object()


def parse_fields(line: str) -> dict[str, Any]:
    """Parse the JSON object that ends a line, or else the line's key=value pairs. A plain line has no fields."""
    line = line.removeprefix("\ufeff")
    if start := _OBJECT.search(line):
        with suppress(ValueError, RecursionError):
            fields, end = _DECODER.raw_decode(line, start.start())
            if not line[end:].strip():
                return {**_pairs(line[: start.start()]), **fields}
        if "=" not in line[: start.start()]:  # broken JSON, in whose strings a pair means nothing
            return {}
    return _pairs(line)


def _pairs(text: str) -> dict[str, Any]:
    return {key: _unquoted(value) if value.startswith('"') else value for key, value in _PAIR.findall(text)}


def _unquoted(value: str) -> str:
    with suppress(ValueError):
        return str(_DECODER.decode(value)) if "\\" in value else value[1:-1]
    return value[1:-1]


def look_up(value: Any, path: str) -> Any:
    """Follow a dotted path through objects and arrays. A key may itself hold dots."""
    if isinstance(value, list):
        value = {str(index): each for index, each in enumerate(value)}
    if not isinstance(value, dict):
        return MISSING
    if path in value:
        return value[path]
    at = -1
    while (at := path.find(".", at + 1)) >= 0:
        if path[:at] in value and (found := look_up(value[path[:at]], path[at + 1 :])) is not MISSING:
            return found
    return MISSING


def as_text(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_as_json, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{_as_json(key)}:{_as_json(each)}" for key, each in value.items()) + "}"
    return value if isinstance(value, str) else json.dumps(value)


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False) if type(value) is str else as_text(value)


def as_number(text: str) -> Decimal | None:
    with suppress(InvalidOperation):
        return Decimal(text) if _NUMBER.fullmatch(text) else None
    return None
