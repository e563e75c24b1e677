"""Keeping a hook from running too often, and from triggering itself by a restart or by a line that it causes."""

import asyncio
import math
import time

from prockeep.model.events import Queued, StopRequested
from prockeep.model.outcomes import STABLE_AFTER_S
from prockeep.model.record import Record
from prockeep.services.hooks.occasions import Occasion
from prockeep.store.jobs.journal import StoredEvent

_BURST = 5
_REFILL_S = 10.0

_AFTERMATH_S = 0.5
_LONGEST_CAUSE_S = 5.0  # well within the rate limit's wait, or a slow hook would seem to cause everything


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


def follows_own_restart(name: str, events: list[StoredEvent], due: list[Occasion]) -> bool:
    """Tell whether all occasions have come soon after the job was restarted by the hook of this name."""
    asked = [(each.time, each.event.hook) for each in events if isinstance(each.event, Queued | StopRequested)]
    last_at, hook = next((each for each in reversed(asked) if each[0] <= due[0].time), (0.0, None))
    return hook == name and due[-1].time < last_at + STABLE_AFTER_S


class HookLoopGuard:
    """Tells whether a hook is the cause of its own occasions.

    It is asked after each wait for the rate limit. Occasions with another cause would be spread over that wait, while
    those of a loop all fall within the hook's last run.
    """

    def __init__(self) -> None:
        self.last_run = 0
        self._was_self_caused = False

    def is_loop(self, run: Record | None, due: list[Occasion]) -> bool:
        """Tell whether, twice in a row, nothing has happened except during the hook's last run."""
        began = run.created_at if run else math.inf
        until = min(began + _LONGEST_CAUSE_S, (run and run.ended_at) or math.inf) + _AFTERMATH_S
        is_self_caused = all(began <= each.time <= until for each in due)
        is_loop = is_self_caused and self._was_self_caused
        self._was_self_caused = is_self_caused and not is_loop
        return is_loop
