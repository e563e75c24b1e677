"""Fork and exec.

The quick way calls the private half of `subprocess`. Without it, a short job takes a third longer; with all of
`subprocess`, each keeper needs a tenth more memory. tests/keeper/test_executing.py fails if it changes.
"""

import _posixsubprocess
import errno
import fcntl
import os
import signal
import sys
import warnings  # noqa: F401  # `execvpe` imports it, and nothing is imported after the fork
from collections.abc import Callable, Mapping

from prockeep.keeper.protocol import RESOURCES

_fork_exec: Callable[..., int] = _posixsubprocess.fork_exec
_KNOWS_FORK_EXEC = sys.version_info < (3, 14)  # its arguments are private, and the same from 3.11 to 3.13


def execute(
    command: list[str], environment: dict[str, str], cwd: str, streams: Mapping[int, int], prepare: Callable[[], object]
) -> int:
    """Start a program in a new session, and return its PID. An OSError names the step that failed.

    `streams` has all of the program's descriptors, by the numbers that they get.
    """
    failures, report = os.pipe()
    try:
        if (pid := os.fork()) == 0:
            _exec_in_child(command, environment, cwd, streams, prepare, report)
    finally:
        os.close(report)
    failure = os.read(failures, 32)  # empty, once the exec has closed the pipe
    os.close(failures)
    if failure:
        os.waitpid(pid, 0)
        number, step = map(int, failure.split())
        raise OSError(number, os.strerror(number), (RESOURCES, cwd, command[0])[step])
    return pid


def execute_quickly(
    command: list[str], environment: dict[str, str], cwd: str, streams: Mapping[int, int], umask: int
) -> int | None:
    """Start a program by vfork, in half the time. None if it did not start this way: `execute` then says why.

    `os.posix_spawn` would do, but glibc's leaves two signals ignored. So this calls what `subprocess` calls.
    """
    if not _KNOWS_FORK_EXEC:
        return None
    program = _located(command[0], environment, cwd)
    if "/" not in program:
        return None
    variables = os.fsencode("\0".join([f"{name}={value}" for name, value in environment.items()])).split(b"\0")
    failures, report = os.pipe()
    try:
        what = (command, (os.fsencode(program),), False, (report,), cwd, variables if environment else [])
        descriptors = (streams[0], -1, -1, streams[1], -1, streams[2], failures, report)
        how = (True, True, -1, None, None, None, umask, None, True)  # default signals, a new session, and vfork
        pid: int = _fork_exec(*what, *descriptors, *how)
    finally:
        os.close(report)
    has_failed = os.read(failures, 1)
    os.close(failures)
    if has_failed:
        os.waitpid(pid, 0)
    return None if has_failed else pid


def _exec_in_child(
    command: list[str],
    environment: dict[str, str],
    cwd: str,
    streams: Mapping[int, int],
    prepare: Callable[[], object],
    report: int,
) -> None:
    """Set up the forked child and exec. On failure, write the errno and the step to `report`, and exit."""
    step = 0
    try:
        os.setsid()
        unused = max([2, *streams]) + 1  # all are moved up there first, or one might overwrite another
        report = fcntl.fcntl(report, fcntl.F_DUPFD_CLOEXEC, unused)
        moved = {target: fcntl.fcntl(source, fcntl.F_DUPFD_CLOEXEC, unused) for target, source in streams.items()}
        os.closerange(0, 3)
        for target, source in moved.items():
            os.dup2(source, target)
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these two
            signal.signal(number, signal.SIG_DFL)
        prepare()
        step = 1
        os.chdir(cwd)
        step = 2
        os.execvpe(_located(command[0], environment, cwd), command, environment)
    except BaseException as error:
        os.write(report, b"%d %d" % (getattr(error, "errno", None) or errno.EINVAL, step))
    finally:
        os._exit(127)


def _located(program: str, environment: dict[str, str], cwd: str) -> str:
    """Look a program up in PATH. `execvpe` would, but it encodes the environment again for each folder."""
    if "/" in program:
        return program
    for folder in environment.get("PATH", os.defpath).split(":"):
        path = f"{folder}/{program}" if folder.startswith("/") else f"{cwd}/{folder}/{program}"
        if os.access(path, os.X_OK):
            return path if os.path.isfile(path) else program
    return program
