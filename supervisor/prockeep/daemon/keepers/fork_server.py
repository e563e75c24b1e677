"""Getting keepers from the supervisor's own fork server. One is kept spare, so that a start need not wait."""

import asyncio
import socket
import subprocess
from collections import deque
from contextlib import ExitStack, suppress

from prockeep.daemon.keepers.connection import KeeperConnection
from prockeep.daemon.runtime.tasks import Tasks
from prockeep.home import Home, listen_in_place_of
from prockeep.keeper.protocol import DISMISSAL, RECEIPT
from prockeep.launch import fork_server_command
from prockeep.system import backend

_HANG_UP_S = 2.0


class ForkServer:
    """Starts the fork server when it is needed, and hands it a socket for each keeper to fork."""

    def __init__(self, home: Home, key: str, tasks: Tasks) -> None:
        self.key = key
        self._home = home
        self._tasks = tasks
        self._server: subprocess.Popen[bytes] | None = None
        self._control: socket.socket | None = None
        self._spare: asyncio.Task[KeeperConnection] | None = None
        self._in_flight = deque[socket.socket]()  # macOS may flush one that is closed before it has arrived

    def keep_spare(self) -> None:
        """Fork a keeper in advance. It also revives a supervisor whose jobs all wait, and so have no keeper."""
        self._spare = self._spare or self._tasks.spawn(self._fork())

    async def take(self) -> KeeperConnection:
        spare, self._spare = self._spare, None
        try:
            return await (spare or self._fork())
        finally:
            self.keep_spare()

    def close(self, may_revive: bool) -> None:
        """Dismiss the spare keeper and hang up on the server, unless the keeper is to revive a supervisor."""
        if may_revive:
            return
        if self._spare and self._spare.done() and not self._spare.exception():
            self._spare.result().send(DISMISSAL)
        if self._control:
            _hang_up(self._control)

    async def _fork(self) -> KeeperConnection:
        ours, theirs = socket.socketpair()
        with theirs, suppress(OSError):  # on failure the connection closes, and the caller tries again
            socket.send_fds(
                self._running_server(), [b"k" if backend.HOLDS_PASSED_SOCKETS else RECEIPT], [theirs.fileno()]
            )
            if not backend.HOLDS_PASSED_SOCKETS:
                self._in_flight.append(theirs.dup())
        return await KeeperConnection.over(ours)

    def _take_receipts(self, control: socket.socket) -> None:
        """Close our copy of each socket that has arrived. The server writes one byte for each."""
        count = 0
        with suppress(ConnectionError):
            count = len(control.recv(4096))
        for _ in range(count):
            self._in_flight.popleft().close()
        if not count:
            self._forget_server()

    def _forget_server(self) -> None:
        if self._control:
            asyncio.get_running_loop().remove_reader(self._control)
            self._control.close()
        self._control = None
        while self._in_flight:
            self._in_flight.pop().close()

    def _running_server(self) -> socket.socket:
        if self._server and self._server.poll() is None and self._control:
            return self._control
        self._forget_server()
        self._control, theirs = socket.socketpair()
        self._control.setblocking(False)
        asyncio.get_running_loop().add_reader(self._control, self._take_receipts, self._control)
        with theirs, ExitStack() as stack:
            listener = subprocess.DEVNULL
            with suppress(OSError):  # on a full disk, the server makes its socket later
                path = self._home.fork_server_socket(self.key)
                listener = stack.enter_context(listen_in_place_of(path)).fileno()
            command, environment = fork_server_command(self._home, self.key)
            self._server = subprocess.Popen(
                command,
                stdin=theirs.fileno(),
                stdout=listener,
                stderr=subprocess.DEVNULL,
                env=environment,
                start_new_session=True,
            )
        return self._control


def _hang_up(control: socket.socket) -> None:
    """Wait until the server has hung up too. While it starts, it writes in the home, which may be deleted next."""
    with suppress(OSError):
        control.settimeout(_HANG_UP_S)
        control.shutdown(socket.SHUT_WR)
        while control.recv(4096):
            pass
