"""Stdin and stdout for the SDK's transport. Its own hand each read, write and flush to a thread, a fifth of a call."""

import os
import select
from collections.abc import AsyncIterator

import anyio


class StdioStreams:
    """Takes stdin and stdout away from the process, so that nothing else can read or write the protocol."""

    def __init__(self) -> None:
        self._input, self._output = os.dup(0), os.dup(1)
        nowhere = os.open(os.devnull, os.O_RDONLY)
        os.dup2(nowhere, 0)
        os.close(nowhere)
        os.dup2(2, 1)

    async def __aiter__(self) -> AsyncIterator[str]:
        unread = bytearray()
        while data := await self._read():
            unread += data
            if b"\n" in data:
                *lines, unread = unread.split(b"\n")
                for line in lines:
                    yield line.decode(errors="replace")
        if unread:
            yield unread.decode(errors="replace")

    async def write(self, text: str) -> None:
        """Write in pieces of PIPE_BUF bytes, which a pipe that is ready takes without blocking."""
        unsent = memoryview(text.encode())
        while unsent:
            if not select.select([], [self._output], [], 0)[1]:
                await anyio.wait_writable(self._output)
            unsent = unsent[os.write(self._output, unsent[: select.PIPE_BUF]) :]

    async def flush(self) -> None:
        """Nothing is held back."""

    async def _read(self) -> bytes:
        if not select.select([self._input], [], [], 0)[0]:  # a file is always ready, and cannot be waited for
            await anyio.wait_readable(self._input)
        return os.read(self._input, 1 << 16)
