"""Stdin and stdout for the SDK's transport, and carrying their session over to the next build."""

import json
import os
import select
import tempfile
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

import anyio

from prockeep import restarting

_GREETING = ("initialize", "notifications/initialized")
_REPLAYED = "prockeep-replayed"  # the id of an `initialize` that the client has had its answer to


class StdioStreams:
    """Takes stdin and stdout away from the process, so that nothing else can read or write the protocol.

    After an upgrade, the first request that finds no other under way starts the server again. The next build gets a
    file with the client's greeting and all that is unanswered, which it reads before stdin.
    """

    def __init__(self, may_restart: bool) -> None:
        self._unread = bytearray()
        if (handover := restarting.handed_over()) is not None:
            with open(handover, "rb") as earlier:
                self._unread += earlier.read()
        self._successor = restarting.Successor() if may_restart else None
        self._greeting: dict[str, dict[str, Any]] = {}
        self._unanswered: set[str] = set()
        self._has_replayed = anyio.Event()
        self._input, self._output = os.dup(0), os.dup(1)
        nowhere = os.open(os.devnull, os.O_RDONLY)
        os.dup2(nowhere, 0)
        os.close(nowhere)
        os.dup2(2, 1)

    async def __aiter__(self) -> AsyncIterator[str]:
        while size := await self._next_line_size():
            line = self._unread[:size].decode(errors="replace")
            self._note_incoming(message := _parsed(line))
            del self._unread[:size]
            yield line
            if message.get("id") == _REPLAYED:
                await self._has_replayed.wait()

    async def write(self, text: str) -> None:
        """Write in pieces of PIPE_BUF bytes, which a pipe that is ready takes without blocking."""
        message = _parsed(text)
        unsent = memoryview(b"" if message.get("id") == _REPLAYED else text.encode())
        while unsent:
            if not select.select([], [self._output], [], 0)[1]:
                await anyio.wait_writable(self._output)
            unsent = unsent[os.write(self._output, unsent[: select.PIPE_BUF]) :]
        if "method" not in message:
            self._unanswered.discard(str(message.get("id")))
            self._has_replayed.set()

    async def flush(self) -> None:
        """Nothing is held back."""

    async def _next_line_size(self) -> int:
        """Read until a line is whole, or the input has ended."""
        searched = 0
        while (end := self._unread.find(b"\n", searched)) < 0:
            searched = len(self._unread)
            if not select.select([self._input], [], [], 0)[0]:  # a file is always ready, and cannot be waited for
                await anyio.wait_readable(self._input)
            if not (data := os.read(self._input, 1 << 16)):
                return len(self._unread)
            self._unread += data
        return end + 1

    def _note_incoming(self, message: dict[str, Any]) -> None:
        method, params = message.get("method"), message.get("params")
        if method and "id" in message:
            if self._successor and not self._unanswered and self._successor.is_ready():
                self._hand_over(self._successor)
            self._unanswered.add(str(message["id"]))
        if method in _GREETING:
            self._greeting[method] = message | {"id": _REPLAYED} if "id" in message else message
        elif method == "notifications/cancelled" and isinstance(params, dict):
            self._unanswered.discard(str(params.get("requestId")))

    def _hand_over(self, successor: restarting.Successor) -> None:
        with suppress(OSError), tempfile.TemporaryFile() as file:  # with no room for it, this build goes on
            file.writelines([*(f"{json.dumps(each)}\n".encode() for each in self._greeting.values()), self._unread])
            file.seek(0)
            os.dup2(self._input, 0)
            os.dup2(self._output, 1)
            successor.take_over(file.fileno(), {})


def _parsed(line: str) -> dict[str, Any]:
    """Parse a message. The SDK says what is wrong with one that is none."""
    with suppress(ValueError, RecursionError):
        if isinstance(message := json.loads(line), dict):
            return message
    return {}
