"""A child's input: a bounded queue in front of its pipe."""

import os
from collections import deque

from prockeep.system import backend
from prockeep.system.pipes import buffered
from prockeep.system.process import InputWait, ProcessInfo

_WRITE_SIZE = 64 << 10


class PipeInput:
    """Writes queued input to a child without ever blocking."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self.accepting = True
        self.queued = 0
        self.retry_at: float | None = None  # set while it waits for something that no descriptor announces
        self._source = os.fstat(descriptor)
        self._queue: deque[memoryview | None] = deque()  # None is an end of file
        self._closed = False

    @property
    def has_work(self) -> bool:
        return bool(self._queue)

    def add(self, data: bytes, eof: bool, lines: int = 0) -> None:
        """Queue some input. On a terminal, the first `lines` lines each wait for their reader."""
        self.queued += len(data)
        self._enqueue(data, eof)
        self.flush()
        self.accepting &= not eof

    def answer(self, data: bytes) -> None:
        """Queue the terminal's answer to a query, ahead of any lines that wait for their reader."""
        PipeInput.add(self, data, eof=False)

    def flush(self) -> None:
        self.retry_at = None
        try:
            while self._queue and self.retry_at is None:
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
            self._forget()
            self.accepting = False

    def unread(self) -> int:
        return self.queued + (0 if self._closed else buffered(self.descriptor))

    def wait(self, tree: list[ProcessInfo]) -> InputWait:
        """Tell whether the tree waits for input.

        Unread input is checked first: a reader seen asleep after that has come back for more.
        """
        if not self.accepting or self.has_work or self.unread():
            return InputWait.NONE
        return self._interest(tree)

    def listeners(self, tree: list[ProcessInfo]) -> list[ProcessInfo]:
        """List the processes that may read this input."""
        return tree

    def modes(self) -> dict[str, bool]:
        """Tell whether the kernel echoes, whether it edits lines, and whether the program takes Ctrl-V to quote."""
        return {"echo": False, "canonical": True, "quotes": False}

    def _interest(self, tree: list[ProcessInfo]) -> InputWait:
        return backend.input_wait(self.listeners(tree), tree, self._source)

    def _enqueue(self, data: bytes, eof: bool) -> None:
        if data:
            self._queue.append(memoryview(data))
        if eof:
            self._queue.append(None)

    def _forget(self) -> None:
        self._queue.clear()
        self.queued = 0

    def _write(self, data: memoryview) -> int:
        return os.write(self.descriptor, data[:_WRITE_SIZE])

    def _end_file(self) -> None:
        self._closed = True
        os.close(self.descriptor)
