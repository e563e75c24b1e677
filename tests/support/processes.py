"""Waiting on conditions, and looking at the processes that a test started."""

import os
import signal
import socket
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.systems import IS_PORTABLE

MARK = "PROCKEEP_TEST_MARK"  # all that a test starts inherits it


def eventually(condition, seconds=30):
    """The condition's first true value."""
    give_up_at = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < give_up_at, f"{getattr(condition, '__code__', condition)} never held"
        time.sleep(0.01)
    return value


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def marked(mark=None):
    mark, found = mark or os.environ[MARK], []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get(MARK) == mark and process.pid != os.getpid():
                found.append(process)
    return found


def named(name):
    found = []
    for process in marked():
        with suppress(psutil.Error):
            found += [process] if _role(process) == name else []
    return found


def _role(process):
    """Only the Linux back end gives prockeep's processes names. Elsewhere their command lines tell."""
    words = process.cmdline()
    if not IS_PORTABLE:
        return process.name()
    if "prockeep.keeper" in words:
        is_keeper = process.cwd() != "/" or "prockeep.keeper" in process.parent().cmdline()
        return "prockeep-keeper" if is_keeper else "prockeep-forks"
    if "--multiprocessing-fork" in words:
        return "prockeep-worker"
    return "prockeep-daemon" if "prockeep.daemon" in words else process.name()


def assert_none_left(mark):
    with suppress(AssertionError):
        eventually(lambda: not marked(mark), 10)
    late = marked(mark)  # a keeper may just have begun a check that was called off, and then ends it at once
    with suppress(AssertionError):
        eventually(lambda: not any(is_alive(each.pid) for each in late), 5)
    left = []
    for process in (each for each in late if is_alive(each.pid)):
        with suppress(psutil.Error):
            left.append(process.cmdline())
            process.kill()
    assert not left, left


def kill(pid):
    os.kill(pid, signal.SIGKILL)
    eventually(lambda: not is_alive(pid))


def kill_supervisor(client):
    kill(pid := client.daemon("start").pid)
    return pid


def keeper_of(job):
    return psutil.Process(job.pid).ppid()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def size_on_disk(folder):
    size = 0
    for path in Path(folder).rglob("*"):
        with suppress(OSError):
            size += path.stat().st_size
    return size


def contents_under(folder):
    """Read every file. A supervisor may delete one meanwhile."""
    for path in (Path(parent, name) for parent, _, names in os.walk(folder) for name in names):
        with suppress(FileNotFoundError):
            if path.is_file():
                yield path, path.read_bytes()


def files_holding(folder, text):
    return [path for path, data in contents_under(folder) if text.encode() in data]


def gate(name="go"):
    """Shell that waits until the test creates this file, so that no test has to guess a time."""
    return f"until [ -e {name} ]; do sleep .02; done"
