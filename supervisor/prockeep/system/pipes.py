"""Looking at a pipe or a socket without taking anything from it."""

import fcntl
import os
import select
import stat
import struct
import termios
from typing import NamedTuple

from prockeep.system import backend

_HANG_UP = select.POLLHUP | getattr(select, "POLLRDHUP", 0)


class PipeState(NamedTuple):
    size: int  # of what waits to be read
    has_writer: bool

    def has_stayed_empty(self, descriptor: int) -> bool:
        """Tell whether there is no sign that any input has come since this state was read."""
        return not self.size and pipe_state(descriptor) == self


def pipe_state(descriptor: int) -> PipeState | None:
    """Describe a pipe or a socket from which input can come. None for any other descriptor."""
    mode, access = os.fstat(descriptor).st_mode, fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE
    if not (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)) or access == os.O_WRONLY:
        return None
    has_writer = not _events(descriptor, select.POLLIN | _HANG_UP) & _HANG_UP  # first, so that the size is then final
    try:
        return PipeState(buffered(descriptor), has_writer)
    except OSError:  # a socket that only listens
        return None


def peek_pipe(descriptor: int, size: int) -> bytes | None:
    """Return the start of what a readable pipe holds, and leave it there. None where the system cannot."""
    reading, writing = os.pipe()
    try:
        copied = backend.copy_pipe(descriptor, writing, size)
        return None if copied is None else os.read(reading, copied) if copied else b""
    finally:
        os.close(reading)
        os.close(writing)


def has_lost_reader(descriptor: int) -> bool:
    """Tell whether a write to this descriptor would raise SIGPIPE."""
    mode = os.fstat(descriptor).st_mode
    is_stream = stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)
    return is_stream and bool(_events(descriptor, select.POLLOUT) & (select.POLLERR | select.POLLHUP))


def buffered(descriptor: int) -> int:
    """Return how many bytes wait to be read in a pipe or a terminal."""
    return int(struct.unpack("i", fcntl.ioctl(descriptor, termios.FIONREAD, b"\0\0\0\0"))[0])


def _events(descriptor: int, wanted: int) -> int:
    poller = select.poll()
    poller.register(descriptor, wanted)
    return sum(events for _, events in poller.poll(0))
