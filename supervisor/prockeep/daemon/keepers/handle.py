"""The supervisor's handle on one attempt's keeper, which outlasts any single connection to it."""

import asyncio
import errno
import fcntl
import math
import os
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cache
from typing import Any

from prockeep.daemon.keepers.connection import KeeperConnection, KeeperGone
from prockeep.daemon.output.spool_reader import end_of_records, end_on_disk
from prockeep.daemon.runtime.deadline import Bell, Deadline
from prockeep.home import connect_to
from prockeep.keeper.protocol import SOCKET_NAME, Message, Order, Report, read_report
from prockeep.keeper.revival import RECHECK_S
from prockeep.model.errors import ProckeepError
from prockeep.system import backend

_PID_NAMESPACE = backend.pid_namespace()
_SPAWN_TRIES = 20  # a spare keeper or the fork server may have been killed
_CALL_LIMIT_S = 8.0
_OVERTIME_S = 2.0
_QUICK_INPUT_BYTES = 1 << 20  # more can take longer than the overtime to pass
_PATIENCE_S = RECHECK_S + 1  # a keeper with no supervisor looks after its files that often


class KeeperUnreachable(ProckeepError):
    """The keeper lives, and does not answer."""


class CallerSuspended(Exception):
    """The caller of a foreground run does not answer, so the attempt has to wait for its descriptors."""


class KeeperHandle:
    """Talks to one attempt's keeper, and reads its files when it cannot be reached."""

    def __init__(self, folder: str, owns_home: Callable[[], bool], on_labels: Callable[[Message], None]) -> None:
        self.report = Report()
        self.heard_at = 0.0  # when the report came
        self.bell = Bell()  # rings at any news
        self.lost = Bell()  # rings when the connection closes
        self.is_gone = False  # the report is final
        self.folder = folder
        self._owns_home = owns_home
        self._on_labels = on_labels
        self._socket = f"{folder}/{SOCKET_NAME}"
        self._connection: KeeperConnection | None = None
        self._is_unreachable = False
        self._outer_pid = cache(backend.outer_pid)

    @property
    def is_connected(self) -> bool:
        return self._connection is not None and self._connection.is_open

    @property
    def has_ended(self) -> bool:
        """Whether the job's main process has ended."""
        return self.is_gone or "ending" in self.report

    @property
    def has_died(self) -> bool:
        return self.is_gone and not self.report.get("done")

    def is_claimed(self) -> bool:
        """Look on disk whether a keeper has ever taken this attempt."""
        return has_live_keeper(self.folder) or read_report(self.folder) is not None

    async def spawn(self, new_keeper: Callable[[], Awaitable[KeeperConnection]], order: Order) -> None:
        """Give an order to a new keeper, and wait for its first report."""
        for tries in range(_SPAWN_TRIES):
            connection = await new_keeper()
            connection.send({"order": order})
            if await Deadline(_CALL_LIMIT_S).or_none(self._hear_from(connection)) or await self.find():
                return
            if connection.unclaimed == errno.ETIMEDOUT:
                raise CallerSuspended
            if connection.unclaimed not in (None, errno.EAGAIN):
                raise OSError(connection.unclaimed, os.strerror(connection.unclaimed or 0))
            await asyncio.sleep(0.02 * tries)
        raise OSError(errno.EAGAIN, "no keeper process could be started; the supervisor's log may say why")

    async def find(self) -> bool:
        """Connect to the keeper, or else read what it has written. False if none ever claimed the attempt.

        One that lives and cannot be reached is followed by its files, and looked for again at each call.
        """
        while not self._owns_home():  # this supervisor is about to leave, and must not take the keeper from the next
            await asyncio.sleep(_PATIENCE_S)
        patience = Deadline(0 if self._is_unreachable else _PATIENCE_S)
        while has_live_keeper(self.folder):
            with suppress(OSError):  # this includes TimeoutError
                async with patience.timeout(0):
                    if await self._hear_from(await KeeperConnection.over(connect_to(self._socket, 0))):
                        self._is_unreachable = False
                        return True
            if patience.has_passed:
                self._follow_files()
                return True
            await asyncio.sleep(0.01)  # it is just starting, or just ending
        left = read_report(self.folder)
        if left is not None:
            self._give_up(left)
        return left is not None

    async def find_again(self, may_be_alive: bool = True) -> None:
        """Find the keeper of an attempt that has begun. If its folder is gone, it gets time to make that again."""
        patience = Deadline(_PATIENCE_S if may_be_alive else 0)
        while not await self.find():
            if patience.has_passed:
                return self._give_up(Report(fault=f"{self.folder} was deleted"))
            await asyncio.sleep(0.05)
        return None

    def _follow_files(self) -> None:
        self._is_unreachable = True
        end = self.report.get("end", 0)
        self.report = self.report | self._with_our_pids(read_report(self.folder) or {})
        self.report["end"] = end_of_records(self.folder, max(end, self.report.get("end", 0)))

    def _give_up(self, left: Report) -> None:
        """Take what a keeper that has gone has left as its final report."""
        if not self.report.get("done"):
            self.report = self.report | self._with_our_pids(left)
        self.is_gone = True
        if self.has_died:
            self.report["end"] = max(self.report.get("end", 0), end_on_disk(self.folder))

    def tell(self, op: str, **fields: Any) -> None:
        """Send a request that has no answer."""
        if self._connection:
            self._connection.send({"op": op, **fields})

    async def ask(self, op: str, deadline: Deadline | None = None, **fields: Any) -> Message:
        """Send a request, and return its answer. Raise KeeperGone if the keeper has ended."""
        pid = self.report.get("keeper")
        if self._is_unreachable and not self.is_gone:
            if os.path.exists(self._socket):
                raise _unresponsive(pid)
            message = f"the job's keeper cannot be reached, since {self._socket} was deleted"
            raise KeeperUnreachable("keeper_unresponsive", message, "its output is still stored; stop or restart it")
        if not self._connection:
            raise KeeperGone
        try:
            async with asyncio.timeout(min(_CALL_LIMIT_S, deadline.allowance(_OVERTIME_S) if deadline else math.inf)):
                answer = await self._connection.call(op, **fields)
        except TimeoutError:
            raise _unresponsive(pid) from None
        if "fault" in answer:
            raise ProckeepError("keeper_failed", f"the job runs on, but {answer['fault']}", "please report it")
        return answer

    async def put_input(
        self,
        request: str,
        deadline: Deadline,
        data: bytes,
        eof: bool,
        secret: bytes = b"",
        lines: int = 0,
        memo: Message | None = None,
        typed: Message | None = None,
    ) -> Message:
        """Queue input for the job. The keeper stores `memo` under `request`, and takes no request twice.

        `secret` is a password that the input consists of, and `typed` has the secrets that were found in a line.
        """
        as_text = {"data": data.decode("latin-1"), "secret": secret.decode("latin-1"), "typed": typed}
        limit = deadline if len(data) <= _QUICK_INPUT_BYTES else None
        try:
            return await self.ask("input", limit, id=request, eof=eof, lines=lines, memo=memo or {}, **as_text)
        except KeeperUnreachable as error:
            if not self.is_connected:
                raise
            message = f"{error.message}; it will type this input once it does, so do not send it again"
            raise KeeperUnreachable(error.code, message, error.hint) from None

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    async def _hear_from(self, connection: KeeperConnection) -> bool:
        """Wait for the first report on a connection. If one comes, the handle goes on with that connection."""
        heard = Bell()
        connection.on_news = heard.ring
        try:
            while connection.is_open and connection.report is None and connection.unclaimed is None:
                await heard.wait()
        finally:
            if connection.report is None:
                connection.close()
        if connection.report is not None:
            self._connection, connection.on_news = connection, self._take_news
            self._take_news()
        return connection.report is not None

    def _with_our_pids(self, report: Report) -> Report:
        """Translate the PIDs of a keeper in a sandbox into our namespace. That of a process which has gone stays."""
        if (namespace := report.get("pid_namespace", _PID_NAMESPACE)) == _PID_NAMESPACE:
            return report
        ours = report | Report(keeper=self._outer_pid(report["keeper"], namespace))
        if main := report.get("main"):
            ours["main"] = (self._outer_pid(main[0], namespace) or main[0], main[1])
        return ours

    def _take_news(self) -> None:
        while self._connection and self._connection.labels:
            self._on_labels(self._connection.labels.pop(0))
        if self._connection and self._connection.report and not self.is_gone:
            self.report, self.heard_at = self._with_our_pids(self._connection.report), time.monotonic()
            self.is_gone = bool(self.report.get("done"))
        self.bell.ring()
        if not self.is_connected:
            self.lost.ring()


def _unresponsive(pid: int | None) -> KeeperUnreachable:
    message = f"the job's keeper (PID {pid}) does not answer"
    return KeeperUnreachable("keeper_unresponsive", message, f"if it is stopped, run: kill -CONT {pid}")


def has_live_keeper(folder: str) -> bool:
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
