"""The one clock of a call: the time by which it has to answer."""

import asyncio
import math
import time
from collections.abc import Awaitable
from typing import TypeVar

T = TypeVar("T")

_LAST_LOOK_S = 1.0
_LEAST_S = 0.25  # enough for any step that goes as usual, so that a call with no time left is still of use


class Deadline:
    """A moment on the monotonic clock. With None for its seconds, it never comes."""

    def __init__(self, seconds: float | None) -> None:
        self._at = math.inf if seconds is None else time.monotonic() + max(seconds, 0)

    @property
    def left(self) -> float:
        return self._at - time.monotonic()

    @property
    def has_passed(self) -> bool:
        return self.left <= 0

    def allowance(self, overtime: float = 0) -> float:
        """Return the seconds that a step may take, if it may end `overtime` after the deadline."""
        return max(self.left + overtime, _LEAST_S)

    def timeout(self, overtime: float = _LAST_LOOK_S) -> asyncio.Timeout:
        return asyncio.timeout(None if self._at == math.inf else self.allowance(overtime))

    async def or_none(self, step: Awaitable[T], overtime: float = _LAST_LOOK_S) -> T | None:
        """Await a step that the answer can do without. None if there is no time for it."""
        try:
            async with self.timeout(overtime):
                return await step
        except TimeoutError:
            return None
