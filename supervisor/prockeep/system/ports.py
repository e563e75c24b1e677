"""Who has a TCP port of this machine."""

import errno
import socket
from collections.abc import Iterable

from prockeep.system import backend
from prockeep.system.process import ProcessInfo

# macOS lets a socket for all addresses share its port with one for a single address, so each is tried.
_ADDRESSES = {"127.0.0.1": socket.AF_INET, "0.0.0.0": socket.AF_INET, "::1": socket.AF_INET6, "::": socket.AF_INET6}


def is_free(port: int) -> bool:
    return not any(_is_in_use(family, address, port) for address, family in _ADDRESSES.items())


def _is_in_use(family: int, address: str, port: int) -> bool:
    """Bind as a server would, so that closed connections do not count. Nothing listens, and nothing connects."""
    try:
        with socket.socket(family) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind((address, port))
    except OSError as error:
        return error.errno == errno.EADDRINUSE
    return False


def of_processes(pids: Iterable[int]) -> list[int]:
    """List the ports on which some processes listen."""
    return sorted({each.port for each in backend.listening_sockets(pids)})


def listener_of(port: int) -> ProcessInfo | None:
    """Find a process that listens on a port. Those of other users do not show."""
    return next((backend.process(pid) for pid in backend.pids() if port in of_processes([pid])), None)
