"""The keeper's end of its connection to a supervisor. It never blocks: the supervisor may be frozen."""

import json
import os

from prockeep.keeper.protocol import Message, encode


class Link:
    """Sends and receives JSON lines.

    It takes a bare descriptor: a keeper copies each page of Python that it touches, and `socket` has many.
    """

    def __init__(self, descriptor: int) -> None:
        os.set_blocking(descriptor, False)
        self.descriptor = descriptor
        self.is_open = True
        self.unsent = b""
        self._unparsed = bytearray()

    def receive(self) -> list[Message]:
        try:
            data = os.read(self.descriptor, 64 << 10) if self.is_open else b""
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
        if self.is_open:
            self.unsent += encode(message)
            self.flush()

    def flush(self) -> None:
        try:
            self.unsent = self.unsent[os.write(self.descriptor, self.unsent) :]
        except BlockingIOError:
            pass
        except OSError:
            self.close()

    def close(self) -> None:
        if self.is_open:
            os.close(self.descriptor)
        self.is_open = False
        self.unsent = b""
