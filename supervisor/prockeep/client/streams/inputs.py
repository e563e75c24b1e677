"""The stdin of a foreground run, which the job reads itself wherever it can.

Otherwise it is relayed. A terminal is, or a job that outlives its caller would take the shell's keys. A pipe is when
the job may retry, so that each attempt gets the same bytes.
"""

import fcntl
import io
import os
import socket
import stat
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import IO, Any

from prockeep.client.streams.keeper_line import NO_SIGPIPE, AttemptOver, KeeperLine
from prockeep.model import limits
from prockeep.model.options import input_bytes
from prockeep.system.pipes import PipeState, peek_pipe, pipe_state

OnFailure = Callable[[Exception], object]

_PIECE_BYTES = 64 << 10
_SOONEST_LOOK_S, _LATEST_LOOK_S = 0.0001, 0.05  # nothing announces that a job has read its input, or wants some


def own_stdin() -> IO[bytes] | None:
    """Open this process's stdin. None if it is closed, or is /dev/null."""
    with suppress(OSError):
        if not _is_null(os.fstat(0)):
            return open(0, "rb", buffering=0, closefd=False)
    return None


def _is_null(file: os.stat_result) -> bool:
    return stat.S_ISCHR(file.st_mode) and file.st_rdev == os.stat(os.devnull).st_rdev


class CallerInput:
    """A descriptor that a job may read, as it stood when the run began."""

    def __init__(self, descriptor: int) -> None:
        found = os.fstat(descriptor)
        self.descriptor = descriptor
        self.is_terminal = os.isatty(descriptor)
        self.can_be_lent = not self.is_terminal
        self.state = pipe_state(descriptor)
        self.offset: int | None = None
        self.is_for_writing = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_WRONLY
        if not (self.is_terminal or self.state or self.is_for_writing):
            with suppress(OSError):
                self.offset = os.lseek(descriptor, 0, os.SEEK_CUR)
        # Two runs have the same input if they have the same key.
        self.key = f"{found.st_dev}:{found.st_ino}"
        self.name = "a terminal" if self.is_terminal else "a pipe"
        self.has_data = bool(self.state and self.state.size)
        if self.offset is not None:
            self.key += f":{self.offset}:{found.st_mtime_ns}"
            self.name = f"the file {os.path.realpath(f'/dev/fd/{descriptor}')}"
            self.has_data = self.offset < found.st_size or not (stat.S_ISREG(found.st_mode) or _is_null(found))
        self.is_empty = not self.has_data and (self.offset is not None or self.state == PipeState(0, has_writer=False))
        # A pipe's writer may only be slow to begin. A silent terminal or socket is what most callers have for stdin.
        self.is_input = self.has_data or (stat.S_ISFIFO(found.st_mode) and bool(self.state) and not self.is_empty)

    @classmethod
    def of_file_object(cls, descriptor: int) -> "CallerInput":
        """Describe a socket that a thread fills. It is not lent, since this process's death would pass for its end."""
        source = cls(descriptor)
        source.name, source.is_empty, source.can_be_lent = "a file object", False, False
        source.has_data = source.is_input = True
        return source

    def rewind(self) -> bool:
        """Put the input back as it was, for another attempt. False if some of it may be gone."""
        if self.offset is not None:
            os.lseek(self.descriptor, self.offset, os.SEEK_SET)
        return not self.state or self.state.has_stayed_empty(self.descriptor)


def descriptor_of(file: IO[Any]) -> int | None:
    """Find the descriptor from which a job can read all that the file object would give. None if there is none."""
    if isinstance(text := file, io.TextIOWrapper):
        try:
            text.reconfigure(encoding=text.encoding, errors=text.errors)  # which is refused once text has been read
        except io.UnsupportedOperation:
            return None
        file = text.buffer
    raw = file.raw if isinstance(file, io.BufferedReader | io.BufferedRandom) else file
    if not (isinstance(raw, io.FileIO) and raw.readable()):
        return None
    if raw is not file and file.seekable():
        position = file.tell()
        file.seek(0, os.SEEK_END)  # a seek within the buffer would not move the descriptor
        file.seek(position)
    elif isinstance(file, io.BufferedReader):
        vars(raw)["readinto"] = lambda _: 0  # so that `peek` gives what has been read ahead, and reads no more
        try:
            if file.peek():
                return None
        finally:
            del vars(raw)["readinto"]
    return raw.fileno()


def through_socket(file: IO[Any], on_failure: OnFailure) -> socket.socket:
    """Have a thread copy a file object to a socket. After a failure it stays open, since the input is not over."""
    reading, writing = socket.socketpair()
    writing.setblocking(True)

    def copy() -> None:
        with writing:
            try:
                while data := getattr(file, "read1", file.read)(_PIECE_BYTES):
                    if not _send(writing, input_bytes(data) if isinstance(data, str) else data):
                        return
                writing.shutdown(socket.SHUT_WR)  # a process that has been forked meanwhile keeps it open
            except Exception as error:
                on_failure(error)
                with suppress(OSError):
                    writing.recv(1)

    threading.Thread(target=copy, daemon=True).start()
    return reading


def _send(connection: socket.socket, data: bytes) -> bool:
    try:
        connection.sendall(data, NO_SIGPIPE)
    except OSError:  # the run is over
        return False
    return True


def inputs_among(others: Sequence[CallerInput]) -> list[CallerInput]:
    """Pick the descriptors above 2 that are a job's input. A pipe that it has both ends of, such as make's, is none."""
    written = {each.key for each in others if each.is_for_writing}
    return [each for each in others if each.is_input and each.key not in written]


class InputRelay:
    """Sends a source to each attempt, and takes no more from the source than the job reads.

    It copies what waits in the source, and removes it once the job has read it. A source that cannot be copied from,
    such as a terminal, is read only while the job waits for input. So is any source for a job on a terminal.
    """

    def __init__(self, source: CallerInput, may_retry: bool, is_for_terminal: bool, on_failure: OnFailure) -> None:
        self._on_failure = on_failure
        self._source = source
        self._is_for_terminal = is_for_terminal
        self._taken = 0
        self._record = bytearray()  # of all that was taken, as long as it is small
        self._record_limit = limits.MAX_STDIN_BYTES if may_retry else 0

    @property
    def has_taken(self) -> bool:
        return self._taken > 0

    def rewind(self) -> bool:
        """Prepare for another attempt. False if that could not get the same input."""
        if self._source.offset is not None or self._source.is_terminal:  # a person types anew
            self._taken, self._record = 0, bytearray()
            return self._source.rewind()
        return len(self._record) == self._taken

    def feed(self, keeper: KeeperLine) -> None:
        """Relay the input until it is over, or the attempt is."""
        try:
            self._feed(keeper)
        except AttemptOver:
            pass
        except OSError as error:
            if not self._source.is_terminal:  # a job outlives the terminal that it was started on
                self._on_failure(error)

    def _feed(self, keeper: KeeperLine) -> None:
        sent, has_sent_eof = 0, False
        while not has_sent_eof:
            data, is_still_in_source = self._next(sent, keeper)
            if not (data or sent) and self._is_for_terminal:  # an empty input must not end a REPL
                return
            try:
                has_sent_eof = self._deliver(data, sent, is_still_in_source, keeper)
            finally:
                if is_still_in_source and keeper.taken > sent:
                    self._take(min(keeper.taken - sent, len(data)))
            sent += len(data)

    def _next(self, sent: int, keeper: KeeperLine) -> tuple[bytes, bool]:
        """Wait for the piece that follows the `sent` bytes. Also tell whether it has yet to be taken."""
        if sent < len(self._record):
            return bytes(self._record[sent : sent + _PIECE_BYTES]), False
        pause = _SOONEST_LOOK_S
        while True:
            keeper.await_readable(self._source.descriptor)
            data = self._peek()
            is_harmless = data == b"" or (data is not None and not self._is_for_terminal)  # a terminal would echo it
            if is_harmless or (self._may_read() and keeper.wants_input()):
                return (self._take(_PIECE_BYTES), False) if data is None else (data, True)
            keeper.pause(pause := min(2 * pause, _LATEST_LOOK_S))

    def _may_read(self) -> bool:
        """Tell whether we may read. What is typed at a terminal is another program's while we are in its background."""
        with suppress(OSError):
            return os.tcgetpgrp(self._source.descriptor) == os.getpgrp()
        return True

    def _deliver(self, data: bytes, sent: int, is_still_in_source: bool, keeper: KeeperLine) -> bool:
        """Offer a piece, and wait until the job has read it. Return whether the end of file went with it.

        That is not left until the piece has been read, since the caller may have returned by then.
        """
        has_sent_eof, pause, end = False, _SOONEST_LOOK_S, sent + len(data)
        last_state = PipeState(len(data) if is_still_in_source else 0, has_writer=False)
        while True:
            is_last = end == sent or (end >= self._taken and self._is_at(last_state))
            keeper.offer(data, eof=is_last and not has_sent_eof)
            data, has_sent_eof = b"", has_sent_eof or is_last
            if keeper.taken >= end:
                return has_sent_eof
            keeper.pause(pause := min(2 * pause, _LATEST_LOOK_S))

    def _is_at(self, state: PipeState) -> bool:
        descriptor = self._source.descriptor
        if self._source.offset is None:
            return pipe_state(descriptor) == state
        return not os.pread(descriptor, 1, os.lseek(descriptor, 0, os.SEEK_CUR) + state.size)

    def _peek(self) -> bytes | None:
        descriptor = self._source.descriptor
        if self._source.offset is not None:
            return os.pread(descriptor, _PIECE_BYTES, os.lseek(descriptor, 0, os.SEEK_CUR))
        if stat.S_ISSOCK(os.fstat(descriptor).st_mode):
            with socket.socket(fileno=os.dup(descriptor)) as connection:
                return connection.recv(_PIECE_BYTES, socket.MSG_PEEK)
        return peek_pipe(descriptor, _PIECE_BYTES) if self._source.state else None

    def _take(self, size: int) -> bytes:
        data = os.read(self._source.descriptor, size)
        self._taken += len(data)
        if self._taken <= self._record_limit:
            self._record += data
        return data
