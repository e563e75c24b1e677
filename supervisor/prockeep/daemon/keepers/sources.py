"""Getting a keeper in a caller's context: from our own fork server, or else from one that descends from the caller."""

import asyncio
import errno
import os
import socket
import subprocess
from collections import deque
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from prockeep.daemon.keepers.connection import KeeperConnection
from prockeep.daemon.runtime.tasks import Tasks, off_loop
from prockeep.home import Home, connect_to, listen_in_place_of
from prockeep.keeper.protocol import DISMISSAL, RECEIPT, encode
from prockeep.launch import fork_server_command
from prockeep.model.caller import Context, Inherited, sandboxed
from prockeep.system import backend, contexts, resources
from prockeep.system.process import NETWORK
from prockeep.system.resources import Resources

_HANG_UP_S = 2.0

_CONNECT_LIMIT_S = 1.0
_ERRAND_LIMIT_S = 5.0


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


class KeeperSources:
    """Chooses the fork server that can give a job its caller's context."""

    def __init__(self, home: Home, tasks: Tasks) -> None:
        self.context = contexts.current()
        self.own = ForkServer(home, contexts.key(self.context), tasks)
        self._home = home

    def out_of_reach(self, context: Context | None) -> list[str]:
        """Name what our own fork server cannot give. A job from release 1.0 has no context, and gets ours."""
        return contexts.out_of_reach(self.context, context) if context else []

    def resources_to_set(self, context: Context | None) -> Resources:
        """Pick the limits and the scheduling that a keeper must set between fork and exec."""
        if context is None:
            return {}
        if self.out_of_reach(context):
            return context.resources
        return resources.differences(self.context.resources, context.resources)

    def is_serving(self, key: str) -> bool:
        """Ask whether a caller's fork server is there, which also makes it stay a while."""
        with suppress(OSError), self._connect(key) as connection:
            connection.sendall(encode(DISMISSAL))
            return True
        return False

    async def take(self, inherited: Inherited) -> KeeperConnection:
        if self.out_of_reach(inherited.context):
            return await KeeperConnection.over(self._connect_for(inherited))
        return await self.own.take()

    def has_other_network(self, inherited: Inherited) -> bool:
        return NETWORK in self.out_of_reach(inherited.context)

    async def new_socket(self, inherited: Inherited, family: int) -> socket.socket:
        """Have a TCP socket made in the caller's network namespace."""
        with self._connect_for(inherited) as connection:
            connection.settimeout(_ERRAND_LIMIT_S)
            connection.sendall(encode({"op": "socket", "family": family}))
            descriptors = (await off_loop(partial(socket.recv_fds, connection, 1, 1)))[1]
        if not descriptors:
            raise OSError(errno.EPERM, "no socket can be made where the service runs")
        return socket.socket(fileno=descriptors[0])

    def _connect(self, key: str) -> socket.socket:
        return connect_to(self._home.fork_server_socket(key), _CONNECT_LIMIT_S)

    def _connect_for(self, inherited: Inherited) -> socket.socket:
        try:
            return self._connect(inherited.fork_server)
        except OSError:
            parts = ", ".join(self.out_of_reach(inherited.context))
            problem = f"nothing is left of its caller's context ({parts}); `restart` runs it in yours"
            raise OSError(errno.ESRCH, problem) from None


def check_fork_servers(home: Home) -> None:
    """Delete the sockets of dead fork servers. Refuse to supervise from a sandbox that hides a live one's jobs."""
    if not os.path.isdir(home.fork_servers):
        return
    for name in os.listdir(home.fork_servers):
        path = os.path.join(home.fork_servers, name)
        try:
            with connect_to(path, _CONNECT_LIMIT_S) as connection:
                connection.sendall(encode(DISMISSAL))
                if backend.peer_pid(connection) == 0:
                    raise sandboxed(f"{home.path} has jobs outside this sandbox, which a supervisor in it cannot see")
        except ConnectionRefusedError:
            os.unlink(path)
        except OSError:
            continue


def remove_dead_callers(home: Home) -> None:
    """Delete the sockets of foreground runs whose callers were killed."""
    for path in Path(home.callers).glob("*.sock"):
        try:
            connect_to(str(path), 0).close()
        except ConnectionRefusedError:
            path.unlink(missing_ok=True)
        except OSError:
            continue
