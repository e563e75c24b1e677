"""Typing at a child's terminal.

Text goes in pieces, since in canonical mode the kernel silently cuts a long line. Lines for an editor go one at a
time: between two lines it changes the terminal's mode, and may run a program that would swallow the rest.
"""

import errno
import os
import select
import termios
import time
from collections import deque
from typing import NamedTuple

from prockeep.keeper.inputs import PipeInput
from prockeep.keeper.last_line import LastLine
from prockeep.system import backend
from prockeep.system.pipes import buffered
from prockeep.system.process import InputWait, ProcessInfo
from prockeep.system.tree import Tree

_TYPED_AT_ONCE = 1024  # the kernel drops or delays an echo that it has no room for
_SIGNAL_KEYS = (termios.VINTR, termios.VQUIT, termios.VSUSP)
_SOONEST_RETRY_S, _LATEST_RETRY_S = 0.001, 0.25
_TYPE_AHEAD_S = 1.0  # a program that polls its input is never seen to wait
_PROMPT_QUIET_S = 0.015
_DISABLED = (b"\0", b"\xff")  # a special key that is turned off, on Linux and on macOS
_QUOTED_TAB = b"\x16\t"  # a bare one is the completion key


class _Held(NamedTuple):
    """Input that is not queued for writing yet, since it or a line before it waits for a reader."""

    data: bytes
    eof: bool = False
    is_line: bool = False


class Keyboard(PipeInput):
    """The input of a child on a terminal."""

    def __init__(self, master: int, terminal: int, tree: Tree, last_line: LastLine) -> None:
        super().__init__(master)
        self._terminal = terminal
        self._tree = tree
        self._last_line = last_line
        self._entered_at = 0.0
        self._source = os.fstat(terminal)
        self._column = 0  # bytes that the kernel holds of an unfinished line
        self._held: deque[_Held] = deque()
        self._typed_at = 0.0
        self._unseen_since: float | None = None  # all is read, and nothing is seen to wait for more
        self._patience_s = _TYPE_AHEAD_S

    @property
    def has_work(self) -> bool:
        return bool(self._queue or self._held)

    def add(self, data: bytes, eof: bool, lines: int = 0) -> None:
        if self.has_work and self._is_signal_key(data):  # the kernel, too, drops unread input at such a key
            self._forget()
            termios.tcflush(self._terminal, termios.TCIFLUSH)
        if not self.has_work:
            self._patience_s = _TYPE_AHEAD_S
        parts = data.splitlines(keepends=True) if lines else [data]
        self._held.extend(_Held(line, is_line=True) for line in parts[:lines])
        self._held.append(_Held(b"".join(parts[lines:]), eof))
        self.queued += len(data)
        self._typed_at = time.monotonic()
        self.flush()

    def flush(self) -> None:
        super().flush()
        while self._held and not self._queue:
            data, eof, is_line = self._held[0]
            if is_line and not self._may_type_line():
                return self._stall()
            self._held.popleft()
            if is_line and b"\t" in data and self.modes()["quotes"]:
                self.queued += data.count(b"\t")
                data = data.replace(b"\t", _QUOTED_TAB)
            self._enqueue(data, eof)
            super().flush()
        return None

    def unread(self) -> int:
        return self.queued + (max(1, buffered(self._terminal)) if self._is_readable() else 0)

    def listeners(self, tree: list[ProcessInfo]) -> list[ProcessInfo]:
        try:
            foreground = os.tcgetpgrp(self.descriptor)
        except OSError as error:
            return tree if error.errno == errno.ENOTTY else []  # gVisor tells only the terminal's own session
        return [member for member in tree if member.group == foreground]

    def modes(self) -> dict[str, bool]:
        """Read the terminal's modes.

        Readline and its kin take Ctrl-V away from the kernel, to handle it themselves. A relay such as ssh leaves
        newlines and Ctrl-C, too, to the terminal on its far side.
        """
        _, output, _, local, _, _, keys = termios.tcgetattr(self.descriptor)
        quotes = local & (termios.IEXTEN | termios.ICANON) == termios.IEXTEN and keys[termios.VLNEXT] in _DISABLED
        return {
            "echo": bool(local & termios.ECHO),
            "canonical": bool(local & termios.ICANON),
            "quotes": quotes,
            "relays": not (output & termios.OPOST or local & (termios.ISIG | termios.ICANON)),
        }

    def _forget(self) -> None:
        super()._forget()
        self._held.clear()
        self._column, self._unseen_since = 0, None

    def _may_type_line(self) -> bool:
        """Tell whether the next line may go in: something waits for it, or we have waited long enough.

        Each line that is read by something unseen shortens the wait before the next.
        """
        if self._is_readable():
            return False
        now = time.monotonic()
        self._unseen_since = self._unseen_since or now
        interest = self._interest(self._tree.members())
        is_waiting = self._is_at_prompt(now) if interest is InputWait.UNKNOWN else interest is not InputWait.NONE
        if is_waiting:
            self._patience_s = _TYPE_AHEAD_S
        elif now - self._unseen_since >= self._patience_s:
            self._patience_s /= 4
        else:
            return False
        self._unseen_since = None
        return True

    def _is_at_prompt(self, now: float) -> bool:
        """Guess from a new, unfinished line that a prompt is up. With the kernel's editing on, it may be output."""
        line = self._last_line
        is_new = line.began_at >= self._entered_at and now - line.grew_at >= _PROMPT_QUIET_S
        return is_new and line.has_text and not self.modes()["canonical"]

    def _stall(self) -> None:
        now = time.monotonic()
        self.retry_at = now + min(max(_SOONEST_RETRY_S, (now - self._typed_at) / 4), _LATEST_RETRY_S)

    def _is_readable(self) -> bool:
        """Tell whether input is unread. Unlike FIONREAD, a poll also sees bytes on their way through the kernel."""
        poller = select.poll()
        poller.register(self._terminal, select.POLLIN)
        return any(events & select.POLLIN for _, events in poller.poll(0))

    def _is_signal_key(self, data: bytes) -> bool:
        _, _, _, local, _, _, keys = termios.tcgetattr(self.descriptor)
        return bool(local & termios.ISIG) and data not in _DISABLED and any(data == keys[key] for key in _SIGNAL_KEYS)

    def _write(self, data: memoryview) -> int:
        room = backend.CANONICAL_LINE_LIMIT - 1 - self._column
        line_fits = len(data) <= room or _after_last_line(bytes(data[: room + 1])) > 0
        if not line_fits and self._is_readable():
            self._stall()  # the mode that counts is the one in which this piece is read
            return 0
        if not line_fits and room <= 0:
            self._push_line()
            return 0
        piece = bytes(data[: min(room + line_fits, _TYPED_AT_ONCE)])
        piece = piece[: os.write(self.descriptor, piece)]
        self._is_readable()  # the poll makes the kernel take these bytes in, and echo them, now
        line_start = _after_last_line(piece)
        self._column = len(piece) - line_start if line_start else self._column + len(piece)
        self._typed_at = time.monotonic()
        self._entered_at = self._typed_at if line_start else self._entered_at
        return len(piece)

    def _push_line(self) -> None:
        """Hand the unfinished line to the reader. After text, the end-of-file key does that and nothing more."""
        if self._column and self.modes()["canonical"]:
            self._press_eof()
        self._column = 0

    def _end_file(self) -> None:
        self._push_line()
        self._press_eof()

    def _press_eof(self) -> None:
        os.write(self.descriptor, termios.tcgetattr(self.descriptor)[6][termios.VEOF])


def _after_last_line(data: bytes) -> int:
    return max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
