"""Queries on the fields of JSON and logfmt lines."""

import json
import operator
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Any

from prockeep.model import limits
from prockeep.model.errors import ProckeepError, bad_argument
from prockeep.model.units import parse_duration
from prockeep.text.literals import Required
from prockeep.text.patterns import Pattern, compile_pattern
from prockeep.text.printable import one_line

_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "!=": operator.ne,
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "=": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
}
_PARTS = re.compile(rf"\s*([^\s=!<>~\"']*)\s*({'|'.join(_COMPARISONS)}|~)?\s*(.*?)\s*", re.DOTALL)
_CONJUNCTION = re.compile(r"(?:\s(?i:and|or|&&|\|\|)\s+[\w.]+\s*|[\s,;]\s*[\w.]+)(?:[=<>~]|!=)")
_DURATION = re.compile(r"(?:[0-9.]+(?:ms|[smh]))+")
_PLAIN_RUN = re.compile(r"[A-Za-z0-9_-]+")
_ESCAPED = "\\u00"  # JSON can spell a letter or a digit in only one other way
_EXAMPLE = "write FIELD OPERATOR VALUE, as in status>=500 or user.name=ada, with one of = != < <= > >= ~"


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


class Condition:
    """One parsed condition."""

    def __init__(self, text: str) -> None:
        limits.check_size("a condition's length", len(text), limits.MAX_PATTERN_CHARS, "shorten it")
        self.path, sign, self._value = _parse(text)
        self._compare = _COMPARISONS.get(sign)
        self._number, self._duration = as_number(self._value), _as_duration(self._value)
        self._regex = None if self._compare else compile_pattern(self._value)

    @property
    def required(self) -> Required:
        """The text that a matching line must hold. A number has many spellings, so it gives none."""
        is_exact = self._compare is operator.eq and self._number is None and self._duration is None
        return required_for_field(self.path) + (_clauses(self._value) if is_exact else [])

    def holds(self, fields: dict[str, Any]) -> bool:
        """Test a line's fields. A line that lacks the field meets no condition on it, not even one with !=."""
        if (value := look_up(fields, self.path)) is MISSING:
            return False
        text = as_text(value)
        if not self._compare:
            return bool(self._regex and self._regex.occurs_in(text.encode(errors="replace") + b"\n"))
        if self._number is None and self._duration is None:
            return self._compare(text, self._value)
        ours, theirs = (self._duration, _as_duration(text)) if self._number is None else (self._number, as_number(text))
        return self._compare is operator.ne if theirs is None else self._compare(theirs, ours)


def required_for_field(path: str) -> Required:
    return [clause for key in path.split(".") if not key.isdecimal() for clause in _clauses(key)]


def _clauses(text: str) -> Required:
    run = max(_PLAIN_RUN.findall(text), key=len, default="")
    escapes = sorted({f"{_ESCAPED}{ord(character):x}" for character in run})
    return [[run, *escapes]] if run and "\\" not in text else []


def _as_duration(text: str) -> float | None:
    with suppress(ValueError):
        return round(parse_duration(text), 9) if _DURATION.fullmatch(text) else None
    return None


def _parse(text: str) -> tuple[str, str, str]:
    parts = _PARTS.fullmatch(text)
    assert parts, "each part is optional"
    path, sign, value = parts.groups()
    if not path:
        raise _mistake(text, parts.start(1), "a field's name is expected")
    if not sign:
        raise _mistake(text, parts.start(3), "an operator is expected")
    if value[:1] in ('"', "'") and value[1:].endswith(value[0]):
        return path, sign, value[1:-1]
    if value[:1] in ('"', "'") and sign != "~":
        raise _mistake(text, parts.start(3), "this quote does not enclose the whole value")
    if not value or (value[0] in "=<>~" and sign != "~"):
        raise _mistake(text, parts.start(3), "a value is expected")
    if sign != "~" and (joined := _CONJUNCTION.search(text)):
        raise _mistake(text, joined.start() + 1, "give each condition apart, or quote the value")
    return path, sign, value


def _mistake(text: str, at: int, problem: str) -> ProckeepError:
    before, after = one_line(text[max(0, at - 60) : at]), one_line(text[at : at + 40])
    message = f"bad condition, at column {at + 1}: {problem}\n  {before}{after}\n  {' ' * len(before)}^"
    return bad_argument(message, _EXAMPLE)


class FieldPattern(Pattern):
    """The lines that match a pattern, if there is one, and whose fields meet all conditions."""

    def __init__(self, inner: Pattern | None, conditions: list[Condition], also_required: Required) -> None:
        self._inner = inner
        self._conditions = conditions
        self._own_required = [*also_required, *(clause for each in conditions for clause in each.required)]
        self.required = [*(inner.required if inner else ()), *self._own_required]

    def matching_lines(self, block: bytes) -> Iterator[int]:
        text, runs = block.decode(), [clause[0] for clause in self._own_required]
        if not text or not (_ESCAPED in text or all(run in text for run in runs)):
            return
        lines = text.removesuffix("\n").split("\n")
        indexes = list(self._inner.matching_lines(block) if self._inner else range(len(lines)))
        for run in runs:
            indexes = [index for index in indexes if run in lines[index] or _ESCAPED in lines[index]]
        for index in indexes:
            fields = parse_fields(lines[index]) if self._conditions else {}
            if all(condition.holds(fields) for condition in self._conditions):
                yield index

    def place(self, line: str) -> int:
        if self._inner:
            return self._inner.place(line)
        return max(0, line.find(self._own_required[0][0])) if self._own_required else 0
