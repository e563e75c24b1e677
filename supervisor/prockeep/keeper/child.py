"""Spawning a job's main process on pipes or on a terminal."""

import fcntl
import os
import resource
import struct
import termios
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from prockeep.keeper.executing import execute, execute_quickly
from prockeep.keeper.protocol import Program
from prockeep.keeper.spool import RecordKind
from prockeep.system import resources

_FEWEST_OPEN_FILES = 64  # under a lower limit the keeper itself could not spawn
_IUTF8 = 0x4000  # the same on Linux and macOS; Python 3.11 has no name for it


class Child(NamedTuple):
    """A spawned process, with the keeper's ends of its streams."""

    pid: int
    input: int
    outputs: dict[int, RecordKind]
    reader: int | None  # the child's side of its input, if that is kept open to ask about unread input
    is_on_terminal: bool = False


class Plumbing(NamedTuple):
    """How a child's descriptors differ from the usual three, which all lead to its keeper."""

    given: Mapping[int, int] = {}  # by the child's number
    closed: Sequence[int] = ()
    is_merged: bool = False
    keeps_reader: bool = False


_USUAL = Plumbing()


def set_size(terminal: int, rows: int, cols: int) -> None:
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("HHHH", rows, cols, 0, 0))


def spawn(order: Program, plumbing: Plumbing = _USUAL) -> Child:
    child = _on_terminal(order, plumbing, *order["size"]) if order["size"] else _on_pipes(order, plumbing)
    for descriptor in (child.input, *child.outputs):
        os.set_blocking(descriptor, False)
    return child


def _on_pipes(order: Program, plumbing: Plumbing) -> Child:
    """Spawn on three pipes. One that the child does not get is simply at its end from the start."""
    (stdin, to_stdin), (from_stdout, stdout), (from_stderr, stderr) = os.pipe(), os.pipe(), os.pipe()
    streams = {0: stdin, 1: stdout, 2: stdout if plumbing.is_merged else stderr, **plumbing.given}
    streams = {number: each for number, each in streams.items() if number not in plumbing.closed}
    own_limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    try:
        quick_pid = None
        if order["open_files"] >= _FEWEST_OPEN_FILES and not order.get("resources") and list(streams) == [0, 1, 2]:
            _limit_open_files(order["open_files"])  # a child of vfork can only inherit it
            quick_pid = execute_quickly(order["command"], order["environment"], order["cwd"], streams, order["umask"])
            _limit_open_files(own_limits[0])
        pid = quick_pid or _execute(order, streams)
    finally:
        for descriptor in (stdout, stderr) if plumbing.keeps_reader else (stdin, stdout, stderr):
            os.close(descriptor)
    outputs = {from_stdout: RecordKind.STDOUT, from_stderr: RecordKind.STDERR}
    return Child(pid, to_stdin, outputs, stdin if plumbing.keeps_reader else None)


def _limit_open_files(count: int) -> None:
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (count, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))


def _on_terminal(order: Program, plumbing: Plumbing, rows: int, cols: int) -> Child:
    master, terminal = os.openpty()
    set_size(master, rows, cols)
    modes = termios.tcgetattr(terminal)
    modes[0] |= _IUTF8
    termios.tcsetattr(terminal, termios.TCSANOW, modes)
    pid = _execute(order, {0: terminal, 1: terminal, 2: terminal, **plumbing.given})
    return Child(pid, master, {master: RecordKind.STDOUT}, terminal, is_on_terminal=True)


def _execute(order: Program, streams: Mapping[int, int]) -> int:
    def prepare() -> None:
        os.umask(order["umask"])
        _limit_open_files(order["open_files"])
        if order["size"]:
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        resources.apply(order.get("resources", {}))

    return execute(order["command"], order["environment"], order["cwd"], streams, prepare)
