"""A child's input: a bounded queue in front of its pipe or terminal."""

import fcntl
import os
import select
import struct
import termios
import time
from collections import deque

from prockeep.system import backend
from prockeep.system.process import InputWait, Process

_WRITE_SIZE = 64 << 10
_TYPED_AT_ONCE = 1024  # the kernel drops or delays an echo that it has no room for
_SIGNAL_KEYS = (termios.VINTR, termios.VQUIT, termios.VSUSP)
_RETRY_S = (0.002, 0.5)  # the least and the most time between looks at a stalled input


class PipeInput:
    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self.accepting = True
        self.queued = 0
        self.stalled = False  # it waits for the child to read, which no descriptor announces
        self._moved_at = 0.0
        self._source = os.fstat(descriptor)
        self._queue: deque[memoryview | None] = deque()  # None is an end of file
        self._closed = False

    @property
    def has_work(self) -> bool:
        return bool(self._queue)

    @property
    def retry_at(self) -> float | None:
        now, (least, most) = time.monotonic(), _RETRY_S
        return now + min(max(least, (now - self._moved_at) / 4), most) if self.stalled else None

    def add(self, data: bytes, eof: bool) -> None:
        self._moved_at = time.monotonic()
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
                self._moved_at = time.monotonic() if written else self._moved_at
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
    """Text goes in pieces, for two reasons.

    In canonical mode the kernel silently cuts a long line. And a line editor gives the kernel its echo back between
    two lines, so that a piece which came just then would be shown twice.
    """

    def __init__(self, master: int, terminal: int) -> None:
        super().__init__(master)
        self._terminal = terminal
        self._source = os.fstat(terminal)
        self._column = 0  # bytes that the kernel holds of an unfinished line
        self._is_editor_behind = False  # it has whole lines still to read

    def add(self, data: bytes, eof: bool) -> None:
        if self.has_work and self._is_signal_key(data):  # the kernel, too, drops unread input at such a key
            self._queue.clear()
            self.queued, self._column, self._is_editor_behind = 0, 0, False
            termios.tcflush(self._terminal, termios.TCIFLUSH)
        super().add(data, eof)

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

    def _is_signal_key(self, data: bytes) -> bool:
        modes = termios.tcgetattr(self.descriptor)
        return bool(modes[3] & termios.ISIG) and any(data == modes[6][key] != b"\0" for key in _SIGNAL_KEYS)

    def _write(self, data: memoryview) -> int:
        room = backend.CANONICAL_LINE_LIMIT - 1 - self._column
        line_fits = len(data) <= room or _after_last_line(bytes(data[: room + 1])) > 0
        if (self._is_editor_behind or not line_fits) and self._is_readable():
            self.stalled = True  # the mode that counts is the one in which this piece is read
            return 0
        if not line_fits and room <= 0:
            self._push_line()
            return 0
        piece, is_edited = bytes(data[: min(room + line_fits, _TYPED_AT_ONCE)]), not self.modes()[1]
        if is_edited and len(piece) < len(data):
            piece = piece.rstrip(b"\r\n") or piece  # in the middle of a line, an editor keeps its mode
        piece = piece[: os.write(self.descriptor, piece)]
        self._is_readable()  # the poll makes the kernel take these bytes in, and echo them, now
        line_start = _after_last_line(piece)
        self._column = len(piece) - line_start if line_start else self._column + len(piece)
        self._is_editor_behind = is_edited and line_start > 0 and len(piece) < len(data)
        return len(piece)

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


def _after_last_line(data: bytes) -> int:
    return max(data.rfind(b"\n"), data.rfind(b"\r")) + 1


def _buffered(descriptor: int) -> int:
    return int(struct.unpack("i", fcntl.ioctl(descriptor, termios.FIONREAD, b"\0\0\0\0"))[0])
