"""Noticing a hook that triggers itself: by restarting its service, or by making it print the line again."""

import math

from prockeep.daemon.background.hooks.occasions import Occasion
from prockeep.model.events import Queued, StopRequested
from prockeep.model.outcomes import STABLE_AFTER_S
from prockeep.model.record import Record
from prockeep.store.jobs.journal import StoredEvent

_AFTERMATH_S = 0.5
_LONGEST_CAUSE_S = 5.0  # well within the rate limit's wait, or a slow hook would seem to cause everything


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
