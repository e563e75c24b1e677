"""Modules and regexes that are made on first use. Each would cost every command a few percent of its start."""

import re
from collections.abc import Callable
from typing import Any, AnyStr


class _Deferred:
    def __init__(self, make: Callable[[], object]) -> None:
        self._make = make

    def __getattr__(self, name: str) -> Any:
        vars(self)[name] = found = getattr(self._make(), name)
        return found


def module(name: str) -> Any:
    """Stand in for a module. A type checker needs the real import beside it, under `TYPE_CHECKING`."""
    return _Deferred(lambda: __import__(name, fromlist=["_"]))


def regex(pattern: AnyStr) -> "re.Pattern[AnyStr]":
    """Stand in for a regex, which is compiled when it is first used."""
    deferred: Any = _Deferred(lambda: re.compile(pattern))
    return deferred  # type: ignore[no-any-return]
