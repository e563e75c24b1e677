"""Where the output of a foreground run goes: to the caller's descriptors, and to its callbacks."""

import os
import select
import stat
from collections.abc import Sequence
from contextlib import suppress

from prockeep.model.callbacks import OnOutput
from prockeep.model.errors import ProckeepError, output_lost
from prockeep.system.pipes import has_lost_reader

STREAMS = {1: "stdout", 2: "stderr"}

_READ_BYTES = 1 << 20
_splice = getattr(os, "splice", None)  # only Linux has it


class Destination:
    """Takes one stream's bytes. After a failure it takes no more, and keeps the error for the end of the run."""

    def __init__(self, number: int, descriptor: int | None, callbacks: Sequence[OnOutput]) -> None:
        self.number = number
        self.descriptor = descriptor
        self.callbacks = callbacks
        self.write_error: OSError | None = None
        self.callback_error: BaseException | None = None
        self._file: os.stat_result | None = None
        self.is_terminal = False
        with suppress(OSError):  # a write will say so
            if descriptor is not None:
                self._file, self.is_terminal = os.fstat(descriptor), os.isatty(descriptor)

    @property
    def has_failed(self) -> bool:
        return bool(self.write_error or self.callback_error)

    @property
    def is_broken(self) -> bool:
        """Whether the job should learn that its writes fail. A job outlives the terminal that it was started on."""
        return self.write_error is not None and not self.is_terminal

    @property
    def has_broken_pipe(self) -> bool:
        return isinstance(self.write_error, BrokenPipeError | ConnectionResetError)

    @property
    def has_lost_reader(self) -> bool:
        return self._file is not None and self.descriptor is not None and has_lost_reader(self.descriptor)

    def keeps_order_with(self, other: "Destination") -> bool:
        """Tell whether both lead to one pipe or file, as after 2>&1, in which the order of their bytes is a result."""
        if not (self._file and other._file) or self.callbacks or stat.S_ISCHR(self._file.st_mode):
            return False
        return os.path.samestat(self._file, other._file)

    def take_from(self, pipe: int) -> bool:
        """Pass on what a readable pipe holds. False at its end, or after a failure."""
        if _splice and self._file and stat.S_ISFIFO(self._file.st_mode) and not self.callbacks:
            assert self.descriptor is not None
            with suppress(OSError):  # a write then waits for room, or tells whether any byte is lost
                return bool(_splice(pipe, self.descriptor, _READ_BYTES))
        data = os.read(pipe, _READ_BYTES)
        return bool(data) and self.take(data)

    def take(self, data: bytes) -> bool:
        try:
            if self.descriptor is not None:
                _write_all(self.descriptor, data)
        except OSError as error:
            self.write_error = error
            return False
        try:
            for callback in self.callbacks:
                callback(STREAMS[self.number], data)
        except BaseException as error:
            self.callback_error = error
        return not self.has_failed

    def check(self, job: str) -> None:
        """Raise the error that has kept output from this destination, if there is one."""
        if self.callback_error:
            raise self.callback_error
        if not self.write_error:
            return
        error = output_lost(job, f"cannot write {STREAMS[self.number]}: {self.write_error.strerror}")
        raise ProckeepError("broken_pipe", error.message, error.hint) if self.has_broken_pipe else error


def _write_all(descriptor: int, data: bytes) -> None:
    remaining = memoryview(data)
    while remaining:
        try:
            remaining = remaining[os.write(descriptor, remaining) :]
        except BlockingIOError:  # Node leaves pipes in this mode
            poller = select.poll()
            poller.register(descriptor, select.POLLOUT)
            poller.poll()
