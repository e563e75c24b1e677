"""Noticing a hook that keeps causing its own occasions, as one does that makes its service print the line again."""

import math

from prockeep.daemon.background.hooks.occasions import Occasion
from prockeep.model.record import Record

_AFTERMATH_S = 0.5
_LONGEST_CAUSE_S = 5.0  # well within the rate limit's wait, or a slow hook would seem to cause everything


class EchoGuard:
    """It is asked after each wait for the rate limit. Occasions with another cause would be spread over that wait."""

    def __init__(self) -> None:
        self.last_run = 0
        self._was_echo = False

    def is_loop(self, run: Record | None, due: list[Occasion]) -> bool:
        """Tell whether, twice in a row, nothing has happened except during the hook's last run."""
        began = run.created_at if run else math.inf
        until = min(began + _LONGEST_CAUSE_S, (run and run.ended_at) or math.inf) + _AFTERMATH_S
        is_echo = all(began <= each.time <= until for each in due)
        is_loop, self._was_echo = is_echo and self._was_echo, is_echo and not self._was_echo
        return is_loop
