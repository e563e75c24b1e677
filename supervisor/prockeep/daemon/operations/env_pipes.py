"""Env files that are named pipes, as a password manager makes them. They are read without blocking the supervisor."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from contextlib import closing
from typing import TypeVar
from weakref import WeakValueDictionary

from prockeep.config.env_files import EnvReader, UnreadPipe
from prockeep.config.files import MAX_FILE_BYTES, bad_config, unreadable
from prockeep.daemon.runtime.deadline import Deadline

T = TypeVar("T")

_LIMIT_S = 10.0  # a person may first have to unlock the password manager
_OVERTIME_S = 1.0
_turns = WeakValueDictionary[tuple[int, int], asyncio.Lock]()  # two readers at once would each get a part


async def with_pipes(reader: EnvReader, deadline: Deadline, work: Callable[[], Awaitable[T]]) -> T:
    """Do work that reads env files before it changes anything, and begin it again for each pipe that it meets."""
    while True:
        try:
            return await work()
        except UnreadPipe as pipe:
            reader.feed(pipe, await _content(pipe, min(_LIMIT_S, deadline.allowance(_OVERTIME_S))))


async def _content(pipe: UnreadPipe, seconds: float) -> bytes:
    try:
        async with asyncio.timeout(seconds), _turns.setdefault(pipe.identity, asyncio.Lock()):
            return await _read(pipe.path)
    except TimeoutError:
        problem = f"it is a named pipe, and nothing finished writing to it within {seconds:.0f} s"
        raise bad_config(pipe.path, "", problem, "start or unlock the program that fills it, and try again") from None
    except OSError as error:
        raise unreadable(pipe.path, error) from None


async def _read(path: str) -> bytes:
    stream = asyncio.StreamReader()
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as file:
        connect = asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(stream), file)
        with closing((await connect)[0]):
            try:
                return await stream.readexactly(MAX_FILE_BYTES + 1)
            except asyncio.IncompleteReadError as whole:
                return whole.partial
