"""Keeping in touch with one attempt's keeper: spawning it, finding it again, and knowing when it has gone."""

import asyncio
import errno
import fcntl
import os
from contextlib import suppress
from typing import Any

from prockeep.daemon.changes import Bell
from prockeep.daemon.forks import Forks
from prockeep.daemon.link import KeeperGone, Link
from prockeep.daemon.spool_reader import end_on_disk
from prockeep.home import connect_to
from prockeep.keeper.protocol import SOCKET_NAME, Message, Order, Report, read_report
from prockeep.model.errors import ProckeepError

_SPAWN_TRIES = 20  # a spare keeper or the fork server may have been killed
_CALL_LIMIT_S = 8.0


class Contact:
    def __init__(self, folder: str) -> None:
        self.report = Report()
        self.bell = Bell()
        self.is_gone = False  # the report is final
        self._folder = folder
        self._link: Link | None = None

    @property
    def is_linked(self) -> bool:
        return self._link is not None and self._link.is_open

    @property
    def has_died(self) -> bool:
        return self.is_gone and not self.report.get("done")

    async def spawn(self, forks: Forks, order: Order) -> None:
        for tries in range(_SPAWN_TRIES):
            link = await forks.take()
            link.send({"order": order})
            if await self._hear_from(link) or await self.find():
                return
            if link.unclaimed not in (None, errno.EAGAIN):
                raise OSError(link.unclaimed, os.strerror(link.unclaimed or 0))
            await asyncio.sleep(0.02 * tries)
        raise OSError(errno.EAGAIN, "no keeper process could be started")

    async def find(self) -> bool:
        """Connect to the keeper, or else read what it left. False if none ever claimed the attempt."""
        while _is_locked(self._folder):
            with suppress(OSError):
                if await self._hear_from(await Link.over(connect_to(f"{self._folder}/{SOCKET_NAME}", 0))):
                    return True
            await asyncio.sleep(0.01)  # it is just starting, or just ending
        left = read_report(self._folder)
        if left is not None:
            self._give_up(left)
        return left is not None

    async def find_again(self) -> None:
        """For an attempt that is known to have begun: with no trace of it, its keeper has died."""
        if not await self.find():
            self._give_up({})

    def _give_up(self, left: Report) -> None:
        self.report = self.report | left if not self.report.get("done") else self.report
        self.is_gone = True
        if self.has_died:
            self.report["end"] = max(self.report.get("end", 0), end_on_disk(self._folder))

    def tell(self, op: str, **fields: Any) -> None:
        if self._link:
            self._link.send({"op": op, **fields})

    async def ask(self, op: str, **fields: Any) -> Message:
        if not self._link:
            raise KeeperGone
        try:
            async with asyncio.timeout(_CALL_LIMIT_S):
                return await self._link.call(op, **fields)
        except TimeoutError:
            keeper = self.report.get("keeper")
            message = f"the job's keeper (PID {keeper}) does not answer"
            raise ProckeepError("keeper_unresponsive", message, f"if it is stopped, run: kill -CONT {keeper}") from None

    def close(self) -> None:
        if self._link:
            self._link.close()

    async def _hear_from(self, link: Link) -> bool:
        link.on_news = self.bell.ring
        while link.is_open and link.report is None and link.unclaimed is None:
            await self.bell.wait()
        if link.report is None:
            link.close()
            return False
        self._link, link.on_news = link, self._take_news
        self._take_news()
        return True

    def _take_news(self) -> None:
        if self._link and self._link.report and not self.is_gone:
            self.report = self._link.report
            self.is_gone = bool(self.report.get("done"))
        self.bell.ring()


def is_claimed(folder: str) -> bool:
    return _is_locked(folder) or read_report(folder) is not None


def _is_locked(folder: str) -> bool:
    try:
        descriptor = os.open(folder, os.O_RDONLY)
    except FileNotFoundError:
        return False
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False
