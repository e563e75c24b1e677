"""A child's input: a bounded queue in front of its pipe or terminal."""

import fcntl
import os
import re
import select
import struct
import termios
from collections import deque

from prockeep.system import backend
from prockeep.system.process import InputWait, Process

_WRITE_SIZE = 64 << 10
_TYPED_AT_ONCE = 1024  # the kernel drops or delays an echo that it has no room for
_LINE_END = re.compile(rb"[\r\n]")


class PipeInput:
    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self.accepting = True
        self.queued = 0
        self.stalled = False  # it waits for the child to read, which no descriptor announces
        self._source = os.fstat(descriptor)
        self._queue: deque[memoryview | None] = deque()  # None is an end of file
        self._closed = False

    @property
    def has_work(self) -> bool:
        return bool(self._queue)

    def add(self, data: bytes, eof: bool) -> None:
        if data:
            self._queue.append(memoryview(data))
            self.queued += len(data)
        if eof:
            self._queue.append(None)
        self.flush()
        self.accepting &= not eof or self._survives_eof()

    def flush(self) -> None:
        self.stalled = False
        try:
            while self._queue and not self.stalled:
                head = self._queue[0]
                if head is None:
                    self._end_file()
                    self._queue.popleft()
                    continue
                written = self._write(head)
                self.queued -= written
                self._queue[0] = head[written:]
                if written == len(head):
                    self._queue.popleft()
                elif written:  # the rest follows once the keeper has read this part's echo
                    break
        except BlockingIOError:
            pass
        except OSError:  # the child closed its end
            self._queue.clear()
            self.queued, self.accepting = 0, False

    def unread(self) -> int:
        return self.queued + (0 if self._closed else _buffered(self.descriptor))

    def wait(self, tree: list[Process]) -> InputWait:
        """Unread input is checked first: a reader seen asleep after that has come back for more."""
        if not self.accepting or self.has_work or self.unread():
            return InputWait.NONE
        return backend.input_wait(self.listeners(tree), tree, self._source)

    def listeners(self, tree: list[Process]) -> list[Process]:
        """The processes that may read this input."""
        return tree

    def modes(self) -> tuple[bool, bool]:
        """Whether the kernel echoes, and whether it edits lines."""
        return False, True

    def _survives_eof(self) -> bool:
        return False

    def _write(self, data: memoryview) -> int:
        return os.write(self.descriptor, data[:_WRITE_SIZE])

    def _end_file(self) -> None:
        self._closed = True
        os.close(self.descriptor)


class TerminalInput(PipeInput):
    """In canonical mode the kernel silently cuts a long line, so such a line goes in pieces."""

    def __init__(self, master: int, terminal: int) -> None:
        super().__init__(master)
        self._terminal = terminal
        self._source = os.fstat(terminal)
        self._column = 0  # bytes that the kernel holds of an unfinished line

    def unread(self) -> int:
        return self.queued + (max(1, _buffered(self._terminal)) if self._is_readable() else 0)

    def listeners(self, tree: list[Process]) -> list[Process]:
        try:
            foreground = os.tcgetpgrp(self.descriptor)
        except OSError:
            return []
        return [member for member in tree if member.group == foreground]

    def modes(self) -> tuple[bool, bool]:
        local = termios.tcgetattr(self.descriptor)[3]
        return bool(local & termios.ECHO), bool(local & termios.ICANON)

    def _survives_eof(self) -> bool:
        return True

    def _is_readable(self) -> bool:
        """Unlike FIONREAD, a poll also sees bytes that are still on their way through the kernel."""
        poller = select.poll()
        poller.register(self._terminal, select.POLLIN)
        return any(events & select.POLLIN for _, events in poller.poll(0))

    def _write(self, data: memoryview) -> int:
        room = backend.CANONICAL_LINE_LIMIT - 1 - self._column
        window = bytes(data[: max(room, 0) + 1])
        if line_end := _LINE_END.search(window):
            size = max(line_end.end(), window.rfind(b"\n") + 1)
        elif len(window) <= room:
            size = len(window)
        elif self._is_readable():
            self.stalled = True  # the mode that counts is the one in which this piece is read
            return 0
        elif room > 0:
            size = room
        else:
            self._push_line()
            return 0
        written = os.write(self.descriptor, window[: min(size, _TYPED_AT_ONCE)])
        self._is_readable()  # the poll makes the kernel take these bytes in, and echo them, now
        last_end = max(window.rfind(b"\n", 0, written), window.rfind(b"\r", 0, written))
        self._column = written - last_end - 1 if last_end >= 0 else self._column + written
        return written

    def _push_line(self) -> None:
        """After text, the end-of-file key hands the line so far to the reader and means nothing more."""
        if self._column and self.modes()[1]:
            self._press_eof()
        self._column = 0

    def _end_file(self) -> None:
        self._push_line()
        self._press_eof()

    def _press_eof(self) -> None:
        os.write(self.descriptor, termios.tcgetattr(self.descriptor)[6][termios.VEOF])


def _buffered(descriptor: int) -> int:
    return int(struct.unpack("i", fcntl.ioctl(descriptor, termios.FIONREAD, b"\0\0\0\0"))[0])
