"""Translation between a job's record and its keeper's messages."""

import errno
import os
import shlex
import sys
import time
from typing import cast

from prockeep.config.settings import Retention
from prockeep.daemon.keepers import pipelines, secrets
from prockeep.home import MARKER_VARIABLE, Home, open_private
from prockeep.keeper.protocol import RESOURCES, Ending, Order, Report
from prockeep.model import limits
from prockeep.model.caller import Inherited
from prockeep.model.jobs import NOT_FOUND, NOT_PERMITTED
from prockeep.model.lifecycle import Trigger
from prockeep.model.options import input_bytes
from prockeep.model.outcomes import Outcome
from prockeep.model.record import Record
from prockeep.model.units import signal_name
from prockeep.store.db.connections import room_on_disk
from prockeep.system import backend

_TERMINAL_BOUND = 2 << 20  # as on a real terminal, a job runs only a little ahead of its screen
_WHOLE_LINE = "give its arguments apart, or run it as a shell string: -c, or no `args`"
_BY_CAUSE = {"stop": Trigger.STOPPED, "timeout": Trigger.TIMED_OUT, "memory": Trigger.OVER_MEMORY}

_LONGEST_WORD = 32 * os.sysconf("SC_PAGE_SIZE") - 1 if sys.platform == "linux" else limits.MAX_COMMAND_BYTES
_POINTER_BYTES = 8
_OUR_VARIABLES_BYTES = 4096
_LONGEST_PASSED_SCRIPT = 100_000
_SHELLS = ("bash", "sh", "dash", "zsh")


def marker_of(record: Record, attempt: int) -> str:
    """Return the value of the variable that marks an attempt's processes."""
    return f"j{record.id}.{attempt}.{record.token}"


def next_order(record: Record, inherited: Inherited, folder: str, caps: Retention, home: Home) -> Order:
    """Make the order for the keeper of a job's next attempt."""
    spec, attempt = record.spec, record.attempt + 1
    marker = marker_of(record, attempt)
    environment = inherited.environment | {MARKER_VARIABLE: marker}
    if spec.cwd_link and "PWD" not in spec.env:
        environment["PWD"] = spec.cwd
    bound = caps.pipeline_bound if inherited.lending and inherited.lending.has_output else caps.spool_bound
    if spec.pty:
        bound = min(bound, _TERMINAL_BOUND)
    order = Order(
        folder=folder,
        marker=marker,
        command=as_executed(spec.command, folder),
        cwd=spec.cwd,
        environment=environment | pipelines.variables(spec, environment, folder),
        umask=inherited.umask,
        open_files=inherited.open_files,
        size=(spec.rows, spec.cols) if spec.pty else None,
        stdin=input_bytes(inherited.stdin).decode("latin-1"),
        stdin_open=spec.stdin_open or (spec.first_stdin_open and attempt == 1),
        timeout=spec.timeout,
        max_memory=spec.max_memory,
        stop_signal=spec.stop_number,
        stop_grace=spec.stop_grace,
        parents_first=spec.stops_parents_first,
        # A spool that filled a small disk would leave no room to store it.
        spool_bound=max(4096, min(bound, room_on_disk(folder) // 8)),
        spool_limit=max(caps.job_cap, bound),
    )
    if inherited.lending:
        order.update({"lender": home.caller_socket(inherited.lending.socket), "attempt": attempt})
        if spec.input and not inherited.stdin:
            order["needs_input"] = spec.input
    if spec.is_masked:
        order.update(cast(Order, secrets.masking_finder(spec, inherited).as_message()))
    return order


def outcome_of(report: Report, record: Record, rebooted: bool, was_stopped: bool = False) -> Outcome:
    """Tell how an attempt ended. `was_stopped` says that the supervisor itself has signalled its processes."""
    ending = report.get("ending")
    if ending is None:
        cause = "the machine or its container restarted" if rebooted else report.get("fault", "its keeper was killed")
        if report.get("pid_namespace", ours := backend.pid_namespace()) != ours and "fault" not in report:
            cause = "its sandbox or container has ended"
        return Outcome(Trigger.LOST, time.time(), error=f"{cause}, so how it ended is not known")
    if "errno" in ending:
        return Outcome(Trigger.NOT_SPAWNED, ending["time"], error=_spawn_error(ending, record))
    by_itself = Trigger.SIGNALLED if "signal" in ending else Trigger.EXITED
    return Outcome(
        _BY_CAUSE.get(ending.get("cause") or "", Trigger.STOPPED if was_stopped else by_itself),
        ending["time"],
        exit_code=ending.get("exit_code"),
        signal=signal_name(ending["signal"]) if "signal" in ending else None,
        duration_s=ending["duration_s"],
        cpu_s=ending["cpu_s"],
        peak_rss_bytes=ending["peak_rss_bytes"],
    )


def _spawn_error(ending: Ending, record: Record) -> str:
    program, cwd, number = record.spec.shown_command[0][:200], record.spec.cwd, ending["errno"]
    if "refusal" in ending:
        earlier = f"{record.error}, and " if record.error else ""
        return f"{earlier}attempt {record.attempt + 1} was refused: {ending['refusal']}"
    if ending["culprit"] == RESOURCES:
        return f"cannot give it its caller's limits and scheduling: {os.strerror(number)}"
    if ending["culprit"] == cwd[:200] != program:
        return f"cannot enter {cwd}: {os.strerror(number)}"
    if number == errno.ENOENT:
        if "/" in program and os.path.exists(os.path.join(cwd, program)):
            return f"{NOT_FOUND}: the interpreter of {program} (check its #! line, and for CRLF line ends)"
        advice = _WHOLE_LINE if " " in program else "check its name and PATH"
        return f"{NOT_FOUND}: {program} ({advice})"
    if number == errno.EACCES:
        return f"{NOT_PERMITTED}: {program} (it must be an executable file)"
    if number == errno.ENOEXEC:
        return f"cannot run {program}: {os.strerror(number)} (a script needs a #! line)"
    return f"cannot run {program}: {os.strerror(number)}"


def check_size(command: list[str], environment: dict[str, str]) -> None:
    """Refuse what the system would refuse."""
    words = [command[0], *command[3:]] if _has_long_script(command) else command
    sizes = [len(input_bytes(word)) for word in (*words, *map("=".join, environment.items()))]
    hint = "pass it in a file, or on stdin"
    limits.check_size("the longest argument or variable in bytes", max(sizes), _LONGEST_WORD, hint)
    total = sum(sizes) + len(sizes) * (1 + _POINTER_BYTES)
    most = os.sysconf("SC_ARG_MAX") - _OUR_VARIABLES_BYTES
    limits.check_size("the size of the arguments and the environment in bytes", total, most, hint)


def as_executed(command: list[str], folder: str) -> list[str]:
    """Have a shell read a long string from a file in the attempt's folder, since no argument could hold it."""
    if not _has_long_script(command):
        return command
    with open(path := os.path.join(folder, "script"), "wb", opener=open_private) as script:
        script.write(input_bytes(command[2]))
    return [*command[:2], f". {shlex.quote(path)}", *command[3:]]


def _has_long_script(command: list[str]) -> bool:
    is_script = os.path.basename(command[0]) in _SHELLS and len(command) > 2 and command[1] == "-c"
    return is_script and len(input_bytes(command[2])) > _LONGEST_PASSED_SCRIPT
