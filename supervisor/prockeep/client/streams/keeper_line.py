"""The caller's end of its connection to the keeper of one attempt."""

import json
import select
import socket
import threading
from contextlib import suppress

from prockeep.keeper.protocol import Message, encode

NO_SIGPIPE = getattr(socket, "MSG_NOSIGNAL", 0)  # not every system has the flag


class AttemptOver(Exception):
    """The attempt has ended, or the caller has left it."""


class KeeperLine:
    """Any thread may send or leave. One at a time may wait for an answer."""

    def __init__(self, connection: socket.socket) -> None:
        self.taken = 0  # how much of the offered input the job has read
        self._offered = 0
        self._connection = connection
        self._descriptor = connection.fileno()
        self._unparsed = b""
        self._sending = threading.Lock()

    def send(self, message: Message, descriptors: list[int] | None = None) -> bool:
        """Send a message, and return whether that worked."""
        with self._sending, suppress(OSError):
            if descriptors:
                socket.send_fds(self._connection, [encode(message)], descriptors)
            else:
                self._connection.sendall(encode(message), NO_SIGPIPE)
            return True
        return False

    def receive(self) -> Message:
        while b"\n" not in self._unparsed:
            data = b""
            with suppress(OSError):
                data = self._connection.recv(4096)
            if not data:
                self.taken = self._offered  # a job that runs on has the rest in its own pipe
                raise AttemptOver
            self._unparsed += data
        line, _, self._unparsed = self._unparsed.partition(b"\n")
        message: Message = json.loads(line)
        self.taken = message.get("taken", self.taken)
        if message.get("has_ended"):
            raise AttemptOver
        return message

    def offer(self, data: bytes, eof: bool) -> None:
        """Queue some input, or none, and bring `taken` up to date."""
        if self.send({"op": "input", "data": data.decode("latin-1"), "eof": eof}):
            self._offered += len(data)
        self.receive()

    def wants_input(self) -> bool:
        self.send({"op": "probe"})
        return bool(self.receive()["is_wanted"])

    def pause(self, seconds: float) -> None:
        self._wait(seconds * 1000)

    def await_readable(self, descriptor: int) -> None:
        self._wait(None, descriptor)

    def leave(self) -> None:
        """Have the keeper send the output that it holds, and then carry on without us."""
        with suppress(OSError):
            self._connection.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        with suppress(OSError):  # this wakes a thread that still waits
            self._connection.shutdown(socket.SHUT_RDWR)
        self._connection.close()

    def _wait(self, milliseconds: float | None, *others: int) -> None:
        """Wait, unless the attempt ends. That is all that a keeper says unasked."""
        poller = select.poll()
        for descriptor in (self._descriptor, *others):
            poller.register(descriptor, select.POLLIN)
        if self._unparsed or self._descriptor in dict(poller.poll(milliseconds)):
            self.receive()
