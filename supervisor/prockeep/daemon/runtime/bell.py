"""A wake-up call for one waiting task."""

import asyncio
import math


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
