"""What a keeper can do in place of a job, so that a service is checked from where the service runs."""

import os
import select
import signal
import socket
from contextlib import suppress

from prockeep.keeper.child import Child, spawn
from prockeep.keeper.link import Link
from prockeep.keeper.protocol import Message, Program
from prockeep.system import backend
from prockeep.system.tree import Tree

_LAST_WORDS_BYTES = 2000
_READ_BYTES = 1 << 20  # more than a pipe holds


def run_errand(request: Message, link: Link, wakeups: int) -> None:
    if request["op"] == "check":
        result = _check(request["program"], request["stdout_bytes"], link, wakeups)
        link.send({"call": request["call"], "result": result})
        while link.is_open and link.unsent:
            select.select([], [link.descriptor], [])
            link.flush()
    elif request["op"] == "socket":  # it belongs to this network namespace, whoever uses it
        with socket.socket(request["family"]) as made, socket.socket(fileno=link.descriptor) as connection:
            socket.send_fds(connection, [b"s"], [made.fileno()])


def _check(program: Program, stdout_bytes: int, link: Link, wakeups: int) -> Message:
    """Run a command to its end. If the supervisor hangs up first, by its timeout or its death, end the whole tree."""
    try:
        child = spawn(program)
    except OSError as error:
        return {"errno": error.errno}
    os.close(child.input)
    tree = Tree(os.getpid(), program["marker"], (child.pid, backend.start_time(child.pid)))
    status, stdout, last_words = _follow(child, stdout_bytes, link, wakeups)
    if status is None:
        tree.kill()
        return {}
    with suppress(OSError):
        os.killpg(child.pid, signal.SIGKILL)  # a daemon that it has started stays
    code = os.waitstatus_to_exitcode(status)
    return {"exit_code": code, "stdout": stdout.decode("latin-1"), "last_words": last_words.decode("latin-1")}


def _follow(child: Child, stdout_bytes: int, link: Link, wakeups: int) -> tuple[int | None, bytes, bytes]:
    """Return the status, the start of stdout and the end of stderr."""
    poller, status, stdout, last_words = select.poll(), None, b"", b""
    _, stderr = child.outputs
    for descriptor in (link.descriptor, wakeups, *child.outputs):
        poller.register(descriptor, select.POLLIN)
    while link.is_open and status is None:
        reaped, code = os.waitpid(child.pid, os.WNOHANG)
        status = code if reaped else None
        for descriptor, _ in poller.poll(0 if reaped else None):
            if descriptor == link.descriptor:
                link.receive()
            elif not (data := os.read(descriptor, _READ_BYTES)):
                poller.unregister(descriptor)
            elif descriptor == stderr:
                last_words = (last_words + data)[-_LAST_WORDS_BYTES:]
            elif descriptor != wakeups:
                stdout += data[: stdout_bytes - len(stdout)]
    return status, stdout, last_words
