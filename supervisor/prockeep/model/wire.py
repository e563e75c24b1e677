"""Dataclasses as JSON values, and back. Bytes go as Base64. Unknown fields are passed over, so more can be added."""

import binascii
from collections.abc import Callable
from dataclasses import MISSING, Field, fields, is_dataclass
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeVar, cast, get_args, get_origin

T = TypeVar("T")
_SCALARS = frozenset({str, int, float, bool, NoneType})


def only_with(name: str) -> dict[str, str]:
    """Make the metadata of a field that JSON leaves out while the field `name` is at its default."""
    return {"only_with": name}


def _default_of(declared: Field[Any]) -> Any:
    return declared.default if declared.default_factory is MISSING else declared.default_factory()


def to_json(value: Any) -> Any:
    if type(value) in _SCALARS:
        return value
    if isinstance(value, list | tuple):
        return [to_json(each) for each in value]
    if isinstance(value, bytes):
        return binascii.b2a_base64(value, newline=False).decode()
    if isinstance(value, Enum):
        return value.value
    kind: Any = type(value)
    if layout := _layout(kind):
        return {
            name: each if type(each := getattr(value, name)) in _SCALARS else to_json(each)
            for name, switch, default in layout
            if not switch or getattr(value, switch) != default
        }
    return value


def without_defaults(value: Any) -> dict[str, Any]:
    """Give a dataclass as JSON, without the fields that `from_json` would fill in."""
    defaults = _defaults(type(value))  # type: ignore[arg-type]  # mypy takes no type[Any] for hashable
    return {name: each for name, each in to_json(value).items() if each != defaults[name]}


@cache
def _defaults(kind: Any) -> dict[str, Any]:
    return {each.name: to_json(_default_of(each)) for each in fields(kind)}


@cache
def _layout(kind: Any) -> list[tuple[str, str | None, object]]:
    """List each field, with the field that switches it and that one's default."""
    declared = {each.name: each for each in fields(kind)} if is_dataclass(kind) else {}
    switches = {name: each.metadata.get("only_with") for name, each in declared.items()}
    return [(name, switch, switch and _default_of(declared[switch])) for name, switch in switches.items()]


def from_json(kind: type[T], value: Any) -> T:
    read = _reader(kind)  # type: ignore[arg-type]  # mypy takes no type[T] for hashable
    result: T = read(value) if read else value
    return result


@cache
def _reader(kind: Any) -> Callable[[Any], Any] | None:
    """Make the function that turns a JSON value into a `kind`. None where the value needs no change."""
    origin = get_origin(kind)
    if origin in (UnionType, list):
        if not (inner := _reader(get_args(kind)[0])):
            return None
        if origin is list:
            return lambda values: [inner(each) for each in values]
        return lambda value: None if value is None else inner(value)
    if kind is bytes:
        return binascii.a2b_base64
    if origin or not isinstance(kind, type):
        return None
    if issubclass(kind, Enum):
        return kind
    if issubclass(kind, tuple):
        parts = [_reader(each) for each in kind.__annotations__.values()]
        if not any(parts):
            return lambda values: kind(*values[: len(parts)])
        return lambda values: kind(*(read(v) if read else v for read, v in zip(parts, values, strict=False)))
    if is_dataclass(kind):
        readers = {each.name: _reader(cast(Any, each.type)) for each in fields(kind)}
        return lambda values: kind(
            **{name: read(values[name]) if read else values[name] for name, read in readers.items() if name in values}
        )
    return None
