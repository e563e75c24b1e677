"""Calls to a home's supervisor. A call that loses it goes on with the next, under the same id."""

from __future__ import annotations

import _socket
import json
import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any, TypeVar

from prockeep.builds import own_build
from prockeep.client.backends import autostart
from prockeep.client.place import with_native_bytes
from prockeep.home import Home, connect_to
from prockeep.model import limits, protocol
from prockeep.model.callbacks import Progress
from prockeep.model.errors import ProckeepError
from prockeep.model.protocol import Question

T = TypeVar("T")

_START_PATIENCE_S = 30.0  # while another process holds the lock and has no socket yet
_REBIND_S = 3.0  # a supervisor whose socket is deleted makes another within this time
_STAND_BACK_S = 0.3  # for the caller that is to start the next supervisor
_MAX_FRUITLESS_TRIES = 30
_NO_SIGPIPE = getattr(_socket, "MSG_NOSIGNAL", 0)  # not every system has the flag


class Unavailable(Exception):
    """No supervisor runs, and none could be started."""

    def __init__(self, why: ProckeepError) -> None:
        self.why = why


class SupervisorBackend:
    def __init__(self, home: Home, progress: Progress) -> None:
        self._home = home
        self._progress = progress
        self._open: set[socket.socket] = set()
        self._is_closed = False
        self._confirming = threading.Lock()
        self._confirmed: str | None = None

    def answer(self, question: Question, result: type[T]) -> T:
        request, began, fruitless = question.request, time.monotonic(), 0
        arguments = with_native_bytes(request.given())
        envelope = protocol.Envelope(request.op, os.urandom(12).hex(), arguments, question.caller, question.is_read)
        is_continuing, may_take_over = question.is_continuing, question.caller.inherited is not None
        while fruitless < _MAX_FRUITLESS_TRIES:
            with closing(self._connect(question.may_start, is_continuing)) as connection:
                envelope.may_take_over = may_take_over and _sees(connection)
                line = envelope.encode(own_build())
                limits.check_size("the request in bytes", len(line), limits.MAX_REQUEST_BYTES, "send less at once")
                tried_at = time.monotonic()
                message = self._exchange(connection, line, envelope.choices)
                if "confirm" in message:
                    self._confirm(connection, envelope.id, has_notices=message["confirm"])
            if "result" in message or "error" in message:
                return protocol.result_in(message, result)
            if "needs_fork_server" in message:
                autostart.start_fork_server(self._home, message["needs_fork_server"])
            elif "stand_back" in message:
                time.sleep(_STAND_BACK_S)
            elif "replaced" in message:  # if another caller is quicker with the next supervisor, that one stays
                may_take_over = False
            fruitless = fruitless + 1 if time.monotonic() - tried_at < protocol.HEARTBEAT_S else 0
            envelope.elapsed, is_continuing = time.monotonic() - began, True
            time.sleep(0.002 * fruitless)
        raise autostart.cannot_start(self._home, "it dies whenever it gets this call")

    def close(self) -> None:
        self._is_closed = True
        for connection in list(self._open):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def take_confirmed(self) -> str | None:
        """Return the id of the last call that has moved a reader's place, once."""
        with self._confirming:
            call, self._confirmed = self._confirmed, None
        return call

    def check_open(self) -> None:
        if self._is_closed:
            raise ProckeepError("cancelled", "the client was closed", "jobs run on; use a new client")

    def _connect(self, may_start: bool, is_continuing: bool) -> socket.socket:
        """Connect to the supervisor. If none runs, start one where that is allowed."""
        home, began, deaths = self._home, time.monotonic(), 0
        give_up_at = began + _START_PATIENCE_S
        autostart.check_owner(home)
        while time.monotonic() < give_up_at and deaths < _MAX_FRUITLESS_TRIES:
            self.check_open()
            try:
                return connect_to(home.socket, protocol.SILENCE_LIMIT_S)
            except OSError as error:
                if denial := autostart.of_socket(home.socket, "connect to", error):
                    raise Unavailable(denial) from None
            if is_continuing and os.path.exists(home.stopped_marker):
                raise protocol.daemon_stopped()
            if is_continuing and not os.path.exists(home.database):
                raise protocol.daemon_stopped(f"{home.database} was deleted")
            if not may_start:
                if time.monotonic() - began > _REBIND_S or not autostart.is_locked(home):
                    raise Unavailable(protocol.daemon_stopped())
                time.sleep(0.01)
                continue
            try:
                if (lock := autostart.take_lock(home)) is None:
                    time.sleep(0.01)
                else:
                    if not autostart.start_supervisor(home, lock, self._progress):
                        deaths += 1
                    give_up_at = time.monotonic() + _START_PATIENCE_S
            except ProckeepError as error:
                raise Unavailable(error) from None
        raise Unavailable(self._why_none_answers(has_died=deaths > 0))

    def _why_none_answers(self, has_died: bool) -> ProckeepError:
        home = self._home
        if has_died or not (pid := self._lock_holder()):
            return autostart.cannot_start(home, f"another process holds {home.lock}, or it dies at once")
        message = f"{home.lock} is held, last by the supervisor with PID {pid}, and {home.socket} does not answer"
        hint = f"jobs run on; unless `repair` or `redact` is under way, replace the supervisor with `kill {pid}`"
        return ProckeepError("cannot_start", message, hint)

    def _exchange(self, connection: socket.socket, line: bytes, choices: dict[str, str]) -> dict[str, Any]:
        """Send a request, and return the answer. That is empty if the supervisor went away.

        `choices` gains the id that each name stood for, which a repeated call brings along.
        """
        self._open.add(connection)
        try:
            self.check_open()
            with suppress(BrokenPipeError):  # a refusal may be waiting
                connection.sendall(line, _NO_SIGPIPE)
            for answer in _lines(connection):
                message: dict[str, Any] = json.loads(answer) if answer.endswith(b"}") else {}
                if "progress" in message:
                    self._progress(*message["progress"])
                elif "choices" in message:
                    choices.update(message["choices"])
                elif message:
                    return message
        except TimeoutError:
            raise self._unresponsive() from None
        except ConnectionError:
            pass
        finally:
            self._open.discard(connection)
        self.check_open()
        return {}

    def _confirm(self, connection: socket.socket, call: str, has_notices: bool) -> None:
        """Say that an answer has arrived. After notices, wait until that is stored, so that no crash repeats them."""
        with self._confirming:
            self.check_open()
            self._confirmed = call
            with suppress(OSError):
                connection.sendall(protocol.CONFIRMATION, _NO_SIGPIPE)
                if has_notices:
                    connection.recv(1)  # it hangs up then; a heartbeat says that it is slow, and we go on

    def _lock_holder(self) -> str:
        with suppress(OSError), open(self._home.lock) as lock:
            return lock.read().strip()
        return ""

    def _unresponsive(self) -> ProckeepError:
        pid = self._lock_holder() or "unknown"
        message = f"the supervisor (PID {pid}) has not answered for {protocol.SILENCE_LIMIT_S:.0f} s"
        hint = f"jobs run on; wake it with `kill -CONT {pid}`, or replace it with `kill -KILL {pid}`"
        return ProckeepError("daemon_unresponsive", message, hint)


def _lines(connection: socket.socket) -> Iterator[bytes]:
    begun: list[bytes] = []
    while data := connection.recv(1 << 16):
        *ends, rest = data.split(b"\n")
        for end in ends:
            yield b"".join([*begun, end])
            begun.clear()
        begun.append(rest)


def _sees(connection: socket.socket) -> bool:
    """Tell whether the supervisor is in our PID namespace, or in one within it."""
    from prockeep.system import backend

    return backend.peer_pid(connection) != 0
