"""Fork and exec. `subprocess` would bring `threading`, whose fork hooks cost each keeper half a megabyte."""

import _signal  # type: ignore[import-not-found]  # `signal` wraps it in enums, whose pages each keeper would copy
import errno
import os
import warnings  # noqa: F401  # `execvpe` imports it, and nothing is imported after the fork
from collections.abc import Callable

set_handler: Callable[[int, object], object] = _signal.signal


def execute(
    command: list[str], environment: dict[str, str], cwd: str, streams: tuple[int, ...], prepare: Callable[[], object]
) -> int:
    """The PID of a new session's leader. An OSError names the directory or the program."""
    failures, report = os.pipe()
    try:
        if (pid := os.fork()) == 0:
            _become(command, environment, cwd, streams, prepare, report)
    finally:
        os.close(report)
    failure = os.read(failures, 32)  # empty, once the exec has closed the pipe
    os.close(failures)
    if failure:
        os.waitpid(pid, 0)
        number, has_entered = map(int, failure.split())
        raise OSError(number, os.strerror(number), command[0] if has_entered else cwd)
    return pid


def _become(
    command: list[str],
    environment: dict[str, str],
    cwd: str,
    streams: tuple[int, ...],
    prepare: Callable[[], object],
    report: int,
) -> None:
    has_entered = False
    try:
        os.setsid()
        for target, source in enumerate(streams):
            os.dup2(source, target)
        for number in (_signal.SIGPIPE, _signal.SIGXFSZ):  # Python ignores these two
            set_handler(number, _signal.SIG_DFL)
        prepare()
        os.chdir(cwd)
        has_entered = True
        os.execvpe(_located(command[0], environment), command, environment)
    except BaseException as error:
        os.write(report, b"%d %d" % (getattr(error, "errno", None) or errno.EINVAL, has_entered))
    finally:
        os._exit(127)


def _located(program: str, environment: dict[str, str]) -> str:
    """A short cut: `execvpe` encodes the whole environment again for each folder of PATH that it tries."""
    for folder in () if "/" in program else environment.get("PATH", os.defpath).split(":"):
        if os.access(path := f"{folder or '.'}/{program}", os.X_OK):
            return path if os.path.isfile(path) else program
    return program
