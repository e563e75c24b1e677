"""The keeper's end of its connection to a supervisor. It never blocks: the supervisor may be frozen."""

import json
import socket

from prockeep.keeper.protocol import Message, encode


class Link:
    def __init__(self, connection: socket.socket) -> None:
        connection.setblocking(False)
        self.descriptor = connection.fileno()
        self.is_open = True
        self.unsent = b""
        self._connection = connection
        self._unparsed = bytearray()

    def receive(self) -> list[Message]:
        try:
            data = self._connection.recv(64 << 10)
        except BlockingIOError:
            return []
        except OSError:
            data = b""
        self._unparsed += data
        if not data:
            self.close()
        if b"\n" not in data:
            return []
        *lines, self._unparsed = self._unparsed.split(b"\n")
        try:
            return [json.loads(line) for line in lines]
        except ValueError:
            self.close()
            return []

    def send(self, message: Message) -> None:
        self.unsent += encode(message)
        self.flush()

    def flush(self) -> None:
        try:
            self.unsent = self.unsent[self._connection.send(self.unsent) :]
        except BlockingIOError:
            pass
        except OSError:
            self.close()

    def close(self) -> None:
        self.is_open = False
        self.unsent = b""
        self._connection.close()
