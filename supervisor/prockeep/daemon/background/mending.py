"""Noticing files of the home that have been deleted, as cleaners of old files do, and making them again."""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.runtime.lifetime import Lifetime
from prockeep.home import Home

_INTERVAL_S = 1.0
_SETTLE_S = 0.2  # someone may be deleting the whole home, which must not be held up

log = logging.getLogger("prockeep")


@dataclass
class MendingTask:
    """Makes the supervisor's socket and the jobs' files again. Keepers mend their own folders."""

    home: Home
    lifetime: Lifetime
    jobs: JobTable
    listen: Callable[[], Awaitable[object]]
    is_busy = False

    async def run(self) -> None:
        while not self.lifetime.reason.done():
            if self._is_damaged():
                await asyncio.sleep(_SETTLE_S)
                await self._mend()
            await asyncio.sleep(_INTERVAL_S)

    def _is_damaged(self) -> bool:
        is_whole = self.lifetime.owns_home() and self.lifetime.has_journals() and os.path.exists(self.home.socket)
        return not is_whole or self.jobs.lacks_files()

    async def _mend(self) -> None:
        self.lifetime.end_if_files_are_gone()
        if self.lifetime.reason.done():
            return
        if not os.path.exists(self.home.socket):
            log.warning("%s was deleted, and is made again", self.home.socket)
            await self.listen()
        if self.jobs.lacks_files():
            log.warning("files in %s were deleted, and are made again", self.home.live)
            self.jobs.rewrite_files()
