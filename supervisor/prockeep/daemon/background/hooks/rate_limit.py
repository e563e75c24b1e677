"""How often one hook may run."""

import asyncio
import time

_BURST = 5
_REFILL_S = 10.0


class RateLimit:
    """Five runs may come at once, and after those one every ten seconds."""

    def __init__(self) -> None:
        self._full_at = 0.0
        self._last_ticket = 0

    @property
    def wait_s(self) -> float:
        return max(0.0, self._full_at - (_BURST - 1) * _REFILL_S - time.monotonic())

    async def take(self) -> bool:
        """Wait until the hook may run. Return False if a later caller has asked meanwhile, so that no backlog grows."""
        ticket = self._last_ticket = self._last_ticket + 1
        if wait_s := self.wait_s:
            await asyncio.sleep(wait_s)
        if ticket == self._last_ticket:
            self._full_at = max(self._full_at, time.monotonic()) + _REFILL_S
        return ticket == self._last_ticket
