"""A fork server's own socket, by which any supervisor can have keepers in the fork server's context."""

import os
import socket
import time
from contextlib import suppress

from prockeep.home import Home, listen_in_place_of
from prockeep.system import backend

LOOK_EVERY_S = 1.0
_LINGER_S = 5.0  # a script's next command then need not start another


class ForkServerSocket:
    """Accepts requests for keepers, and decides how long its fork server stays."""

    def __init__(self, home: Home, key: str, listener: socket.socket | None, caller: tuple[int, int] | None) -> None:
        """`caller` is the PID and the start time of the client that has started this server, if one has."""
        self._caller = caller
        self.listener = listener
        self._home = home
        self._key = key
        self._path = home.fork_server_socket(key)
        self._file = listener and _identity(self._path)
        self._used_at = time.monotonic()
        self._needed_by = ""

    def accept(self) -> int | None:
        assert self.listener
        self.listener.setblocking(False)
        with suppress(OSError), self.listener.accept()[0] as connection:
            if backend.peer_uid(connection) == os.getuid():
                self._used_at = time.monotonic()
                return connection.detach()
        return None

    def is_wanted(self) -> bool:
        """Tell whether this server should stay. It makes its socket again if that was deleted."""
        found = _identity(self._path)
        if found is not None and found != self._file:  # a newer server for the same context has taken over
            return False
        is_wanted = self._expects_a_call() or (self._has_job() and not self._is_dismissed())
        with suppress(OSError):
            if is_wanted and found is None:
                self._listen_again()
            elif not is_wanted:
                os.unlink(self._path)
        return is_wanted

    def _expects_a_call(self) -> bool:
        """Tell whether the client that has started this server still runs, or has used it just now."""
        if not (self._caller and os.path.exists(self._home.socket)):
            return False
        pid, started = self._caller
        return time.monotonic() - self._used_at < _LINGER_S or 0 < backend.start_time(pid) == started

    def _is_dismissed(self) -> bool:
        """Tell whether a supervisor's own server has no keeper left after `daemon stop`.

        No job's file goes while the supervisor is stopped, so those files would keep the server for ever.
        """
        try:
            os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:
            return not self._caller and os.path.exists(self._home.stopped_marker)
        return False

    def _listen_again(self) -> None:
        listener = listen_in_place_of(self._path)
        if self.listener:
            self.listener.close()
        self.listener, self._file = listener, _identity(self._path)

    def _has_job(self) -> bool:
        """Tell whether the file of a live job, or of a pending `up`, names this server for its later attempts."""
        with suppress(OSError):
            if not self._is_named_in(self._needed_by):
                files = (name for name in os.listdir(self._home.live) if name.endswith(".json"))
                self._needed_by = next(filter(self._is_named_in, files), "")
            return bool(self._needed_by)
        return False

    def _is_named_in(self, name: str) -> bool:
        with suppress(OSError), open(f"{self._home.live}/{name}", "rb") as file:
            return self._key.encode() in file.read()
        return False


def _identity(path: str) -> tuple[int, int] | None:
    with suppress(OSError):
        return (found := os.stat(path)).st_ino, found.st_mtime_ns
    return None
