"""Deleting an ended service's environment, once neither a hook nor a restart on change can need it."""

from collections.abc import Callable

from prockeep.daemon.jobs.events import JobFinished
from prockeep.daemon.jobs.files import JobFiles
from prockeep.daemon.keepers.sources import KeeperSources
from prockeep.daemon.runtime.deadline import Bell
from prockeep.daemon.runtime.feed import EventFeed
from prockeep.services.events import EnvironmentReleased


class KeptFilesTask:
    """Deletes the kept file of each ended job for which none of the functions in `needs` is true."""

    def __init__(
        self, files: JobFiles, keepers: KeeperSources, needs: list[Callable[[int], bool]], feed: EventFeed
    ) -> None:
        self._files = files
        self._keepers = keepers
        self._needs = needs
        self._bell = Bell()
        feed.subscribe(JobFinished, lambda _: self._bell.ring() if files.kept else None)
        feed.subscribe(EnvironmentReleased, lambda _: self._bell.ring())

    @property
    def is_busy(self) -> bool:
        return bool(self._files.kept)

    async def run(self) -> None:
        while True:
            for job in [job for job in self._files.kept if not any(needs(job) for needs in self._needs)]:
                self._files.remove_kept(job)
            if self._files.kept:
                self._keepers.own.keep_spare()  # with no job live, only that would revive a killed supervisor
            await self._bell.wait()
