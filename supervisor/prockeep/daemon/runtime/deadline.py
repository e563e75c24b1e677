"""What a task waits with: the deadline of its call, a time that it shares, and a bell that others ring."""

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


def next_multiple(interval_s: float, at_least_s: float = 0) -> float:
    """Give a time on the monotonic clock at which the periodic work of many jobs falls together."""
    return ((time.monotonic() + at_least_s) // interval_s + 1) * interval_s


class Bell:
    """Wakes a task. A ring is kept until the next wait, so none is missed between a look and a wait."""

    def __init__(self) -> None:
        self._has_rung = False
        self._waiter: asyncio.Future[None] | None = None

    def ring(self) -> None:
        self._has_rung = True
        self._wake()

    async def wait(self, seconds: float = math.inf) -> bool:
        """Wait for a ring, and return whether one came in time."""
        if not self._has_rung:
            loop = asyncio.get_running_loop()
            self._waiter = loop.create_future()
            timer = loop.call_later(max(seconds, 0), self._wake) if seconds < math.inf else None
            try:
                await self._waiter
            finally:
                if timer:
                    timer.cancel()
        has_rung, self._has_rung = self._has_rung, False
        return has_rung

    def _wake(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)
