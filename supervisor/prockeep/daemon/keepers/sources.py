"""Getting a keeper in a caller's context: from our own fork server, or else from one that descends from the caller."""

import errno
import os
import socket
from contextlib import suppress
from functools import partial
from pathlib import Path

from prockeep.daemon.keepers.connection import KeeperConnection
from prockeep.daemon.keepers.fork_server import ForkServer
from prockeep.daemon.runtime.tasks import Tasks
from prockeep.daemon.runtime.threads import off_loop
from prockeep.home import Home, connect_to
from prockeep.keeper.protocol import DISMISSAL, encode
from prockeep.model.caller import Inherited
from prockeep.model.context import Context, sandboxed
from prockeep.system import backend, contexts, resources
from prockeep.system.process import NETWORK
from prockeep.system.resources import Resources

_CONNECT_LIMIT_S = 1.0
_ERRAND_LIMIT_S = 5.0


class KeeperSources:
    """Chooses the fork server that can give a job its caller's context."""

    def __init__(self, home: Home, tasks: Tasks) -> None:
        self.context = contexts.current()
        self.own = ForkServer(home, contexts.key(self.context), tasks)
        self._home = home

    def out_of_reach(self, context: Context | None) -> list[str]:
        """Name what our own fork server cannot give. Release 1.0 tells no context, so its callers get ours."""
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
