"""Ending a supervisor that is no longer needed."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass

from prockeep.config.settings import SettingsFile
from prockeep.daemon.runtime.lifetime import ExitReason, Lifetime

_INTERVAL_S = 2.0


@dataclass
class IdleExitTask:
    """Ends the supervisor once it has had neither work nor a call for `idle_exit`."""

    lifetime: Lifetime
    settings: SettingsFile
    has_work: Callable[[], object]
    last_call_at: Callable[[], float]
    is_busy = False

    async def run(self) -> None:
        busy_at = time.monotonic()
        while True:
            if self.has_work():
                busy_at = time.monotonic()
            elif time.monotonic() - max(busy_at, self.last_call_at()) >= self.settings.current.idle_exit:
                return self.lifetime.end(ExitReason.IDLE)
            await asyncio.sleep(_INTERVAL_S)
