"""Spawning a job's main process on pipes or on a terminal."""

import fcntl
import os
import resource
import struct
import termios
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
    terminal: int | None  # the child's side, kept open to ask about unread input


def set_size(terminal: int, rows: int, cols: int) -> None:
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("HHHH", rows, cols, 0, 0))


def spawn(order: Program) -> Child:
    child = _on_terminal(order, *order["size"]) if order["size"] else _on_pipes(order)
    for descriptor in (child.input, *child.outputs):
        os.set_blocking(descriptor, False)
    return child


def _on_pipes(order: Program) -> Child:
    (stdin, to_stdin), (from_stdout, stdout), (from_stderr, stderr) = os.pipe(), os.pipe(), os.pipe()
    streams, own_limits = (stdin, stdout, stderr), resource.getrlimit(resource.RLIMIT_NOFILE)
    try:
        quick_pid = None
        if order["open_files"] >= _FEWEST_OPEN_FILES and not order.get("resources"):
            _limit_open_files(order["open_files"])  # a child of vfork can only inherit it
            quick_pid = execute_quickly(order["command"], order["environment"], order["cwd"], streams, order["umask"])
            _limit_open_files(own_limits[0])
        pid = quick_pid or _execute(order, *streams)
    finally:
        for descriptor in streams:
            os.close(descriptor)
    return Child(pid, to_stdin, {from_stdout: RecordKind.STDOUT, from_stderr: RecordKind.STDERR}, None)


def _limit_open_files(count: int) -> None:
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (count, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))


def _on_terminal(order: Program, rows: int, cols: int) -> Child:
    master, terminal = os.openpty()
    set_size(master, rows, cols)
    modes = termios.tcgetattr(terminal)
    modes[0] |= _IUTF8
    termios.tcsetattr(terminal, termios.TCSANOW, modes)
    pid = _execute(order, terminal, terminal, terminal)
    return Child(pid, master, {master: RecordKind.STDOUT}, terminal)


def _execute(order: Program, *streams: int) -> int:
    def prepare() -> None:
        os.umask(order["umask"])
        _limit_open_files(order["open_files"])
        if order["size"]:
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        resources.apply(order.get("resources", {}))

    return execute(order["command"], order["environment"], order["cwd"], streams, prepare)
