"""Spawning a job's main process on pipes or on a terminal."""

import fcntl
import os
import resource
import struct
import termios
from contextlib import ExitStack, suppress
from typing import NamedTuple

from prockeep.keeper.executing import execute
from prockeep.keeper.protocol import Order
from prockeep.keeper.spool import Kind

_IUTF8 = 0x4000  # the same on Linux and macOS; Python 3.11 has no name for it


class Child(NamedTuple):
    pid: int
    input: int
    outputs: dict[int, Kind]
    terminal: int | None  # the child's side, kept open to ask about unread input


def set_size(terminal: int, rows: int, cols: int) -> None:
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("HHHH", rows, cols, 0, 0))


def spawn(order: Order) -> Child:
    child = _on_terminal(order, *order["size"]) if order["size"] else _on_pipes(order)
    for descriptor in (child.input, *child.outputs):
        os.set_blocking(descriptor, False)
    return child


def _on_pipes(order: Order) -> Child:
    with ExitStack() as child_ends:
        (stdin, to_stdin), (from_stdout, stdout), (from_stderr, stderr) = os.pipe(), os.pipe(), os.pipe()
        for descriptor in (stdin, stdout, stderr):
            child_ends.callback(os.close, descriptor)
        pid = _execute(order, stdin, stdout, stderr)
    return Child(pid, to_stdin, {from_stdout: Kind.STDOUT, from_stderr: Kind.STDERR}, None)


def _on_terminal(order: Order, rows: int, cols: int) -> Child:
    master, terminal = os.openpty()
    set_size(master, rows, cols)
    modes = termios.tcgetattr(terminal)
    modes[0] |= _IUTF8
    termios.tcsetattr(terminal, termios.TCSANOW, modes)
    pid = _execute(order, terminal, terminal, terminal)
    return Child(pid, master, {master: Kind.STDOUT}, terminal)


def _execute(order: Order, *streams: int) -> int:
    def prepare() -> None:
        os.umask(order["umask"])
        with suppress(ValueError, OSError):
            hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
            resource.setrlimit(resource.RLIMIT_NOFILE, (order["open_files"], hard_limit))
        if order["size"]:
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)

    return execute(order["command"], order["environment"], order["cwd"], streams, prepare)
