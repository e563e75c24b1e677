"""The supervisor's end of its connection to a keeper."""

import asyncio
import json
import os
import socket
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from typing import Any, cast

from prockeep.keeper.protocol import Message, Report, encode


class KeeperGone(Exception):
    """The keeper did not answer, because it has ended."""


class KeeperConnection(asyncio.Protocol):
    """Exchanges JSON lines with one keeper, and keeps its latest report."""

    def __init__(self) -> None:
        self.is_open = True
        self.report: Report | None = None
        self.unclaimed: int | None = None  # an errno
        self.labels: list[Message] = []  # the messages about them that nobody has taken yet
        self.on_news: Callable[[], None] = lambda: None
        self._unparsed = b""
        self._calls: dict[int, asyncio.Future[Message]] = {}
        self._numbers = count()

    @classmethod
    async def over(cls, connection: socket.socket) -> "KeeperConnection":
        _, protocol = await asyncio.get_running_loop().create_unix_connection(cls, sock=connection)
        return protocol

    def send(self, message: Message) -> None:
        if not self._transport.is_closing():
            self._transport.write(encode(message))

    async def call(self, op: str, **fields: Any) -> Message:
        if not self.is_open:
            raise KeeperGone
        number = next(self._numbers)
        self._calls[number] = asyncio.get_running_loop().create_future()
        try:
            self.send({"op": op, "call": number, **fields})
            return await self._calls[number]
        finally:
            del self._calls[number]

    def close(self) -> None:
        self._transport.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        *lines, self._unparsed = (self._unparsed + data).split(b"\n")
        for message in map(json.loads, lines):
            self.report = message.get("news", self.report)
            self.labels += [message["labels"]] if "labels" in message else []
            self.unclaimed = message.get("unclaimed")
            if (waiter := self._calls.get(message.get("call"))) and not waiter.done():
                waiter.set_result(message["result"])
        self.on_news()

    def connection_lost(self, error: Exception | None) -> None:
        if error:  # a write to a keeper that has left ends the reading too, and its last labels are on no disk
            with suppress(OSError):
                while data := os.read(self._transport.get_extra_info("socket").fileno(), 64 << 10):
                    self.data_received(data)
        self.is_open = False
        for waiter in self._calls.values():
            if not waiter.done():
                waiter.set_exception(KeeperGone())
        self.on_news()
