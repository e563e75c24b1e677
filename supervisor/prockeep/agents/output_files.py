"""Opening each file that a client makes for a command's output, so that it can be read after the client deletes it."""

import asyncio
import math
import os
import stat
import threading
import time
from contextlib import suppress
from dataclasses import dataclass

from prockeep.agents.adapters.base import Output, read_descriptor
from prockeep.daemon.runtime.deadline import Bell
from prockeep.system import backend

_MOST_FOLDERS = 20
_MOST_FILES = 100
_KEPT_S = 5.0  # after a file's deletion, by when its hook has come
_BUSY_S = 3600.0  # for so long, a command under way keeps the supervisor from idling out
_POLL_S, _POLLED_S = 0.05, 600.0  # where the system announces no new file: how often, and for how long after a hook
_TRIMMED_BYTES = 200
_SEARCHED_BYTES = 256 << 10


@dataclass
class _Held:
    folder: str
    descriptor: int
    opened_at: float
    deleted_at: float = math.inf


class HeldOutputs:
    """Watches some folders, which need not exist yet. `watch` and `take` may be called on any thread."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._lock = threading.Lock()
        self._folders: dict[str, set[str]] = {}  # the least lately used first, each with the names seen in it
        self._held: list[_Held] = []
        self._creations: int | None = None
        self._asked_at = -math.inf
        self._bell = Bell()

    @property
    def is_busy(self) -> bool:
        return any(time.monotonic() < each.opened_at + _BUSY_S for each in self._held)

    async def run(self) -> None:
        await self._bell.wait()  # most supervisors never need a watch
        if self._creations is not None:
            self._loop.add_reader(self._creations, self._on_creation, self._creations)
        while True:
            self._look()
            is_polled = self._creations is None and time.monotonic() < self._asked_at + _POLLED_S
            await self._bell.wait(_POLL_S if is_polled else _KEPT_S if self._held else math.inf)

    def watch(self, folder: str) -> None:
        with self._lock:
            if not self._folders:
                self._creations = backend.new_creation_watch()
            is_new, self._asked_at = folder not in self._folders, time.monotonic()
            self._folders[folder] = self._folders.pop(folder, set())
            self._folders = dict(list(self._folders.items())[-_MOST_FOLDERS:])
            if is_new:
                self._look_in(folder)
        self._loop.call_soon_threadsafe(self._bell.ring)

    def take(self, folder: str, start: bytes, further: bytes) -> Output | None:
        """Give the file that fits. If two that differ do, as those of commands side by side may, neither is given."""
        with self._lock:
            fitting = [each for each in self._held if each.folder == folder and _fits(each, start, further)]
            fitting = [each for each in fitting if not os.fstat(each.descriptor).st_nlink] or fitting
            outputs = [read_descriptor(each.descriptor) for each in fitting]
            if not outputs or any(each != outputs[0] for each in outputs):
                for each in fitting:  # or they would spoil the next command's too
                    self._drop(each)
                return None
            self._drop(fitting[0])
        return outputs[0]

    def forget(self, folder: str, content: bytes) -> None:
        with self._lock:
            for each in self._held:
                is_alike = (
                    each.folder == folder and abs(os.fstat(each.descriptor).st_size - len(content)) < _TRIMMED_BYTES
                )
                if is_alike and os.pread(each.descriptor, len(content) + _TRIMMED_BYTES, 0).strip() == content.strip():
                    self._drop(each)
                    return

    def _on_creation(self, creations: int) -> None:
        with suppress(BlockingIOError):
            os.read(creations, 1 << 16)
        self._look()
        self._bell.ring()

    def _look(self) -> None:
        with self._lock:
            for folder in self._folders:
                self._look_in(folder)
            now = time.monotonic()
            for each in list(self._held):
                if not os.fstat(each.descriptor).st_nlink:
                    each.deleted_at = min(each.deleted_at, now)
                if (
                    now >= min(each.deleted_at + _KEPT_S, each.opened_at + _BUSY_S * 24)
                    or len(self._held) > _MOST_FILES
                ):
                    self._drop(each)

    def _look_in(self, folder: str) -> None:
        """Open a folder's new files. While it is absent, watch the nearest one above it."""
        if self._creations is not None:
            watched = None
            while (nearest := _nearest(folder)) != watched:  # the next may have come just before its parent's watch
                backend.watch_creations(self._creations, watched := nearest)
        with suppress(OSError):
            names = {name for name in os.listdir(folder) if name.endswith(".output")}
            for name in names - self._folders[folder]:
                self._hold(folder, name)
            self._folders[folder] = names

    def _hold(self, folder: str, name: str) -> None:
        with suppress(OSError):  # a subagent's entry is a link to its transcript
            descriptor = os.open(os.path.join(folder, name), os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            found = os.fstat(descriptor)
            if stat.S_ISREG(found.st_mode) and found.st_uid == os.getuid():
                self._held.append(_Held(folder, descriptor, time.monotonic()))
            else:
                os.close(descriptor)

    def _drop(self, held: _Held) -> None:
        self._held.remove(held)
        os.close(held.descriptor)


def _nearest(folder: str) -> str:
    while not os.path.isdir(folder) and folder != (parent := os.path.dirname(folder)):
        folder = parent
    return folder


def _fits(held: _Held, start: bytes, further: bytes) -> bool:
    """Compare a file with the parts of it that a client has shown, whose edges may be half a character."""
    own = os.pread(held.descriptor, _SEARCHED_BYTES, 0).decode(errors="replace").encode()
    return own.lstrip().startswith(start.strip()[:-4]) and further.strip()[4:-4] in own
