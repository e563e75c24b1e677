"""The back end for systems without /proc, such as macOS, on psutil and POSIX."""

import os
import socket
import struct
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress

import psutil

from prockeep.system import darwin
from prockeep.system.portable_context import cgroup as cgroup
from prockeep.system.portable_context import confinements as confinements
from prockeep.system.portable_context import has_own_process_table as has_own_process_table
from prockeep.system.portable_context import isolation as isolation
from prockeep.system.portable_context import pid_namespace as pid_namespace
from prockeep.system.portable_context import sandbox as sandbox
from prockeep.system.portable_context import scheduling as scheduling
from prockeep.system.portable_context import set_scheduling as set_scheduling
from prockeep.system.portable_context import umask as umask
from prockeep.system.portable_context import use_every_cpu as use_every_cpu
from prockeep.system.process import Blocker, Dispositions, InputWait, ListeningSocket, ProcessInfo, ProcessRole
from prockeep.system.procfs import is_imitation

NAME = "portable"
LACKS: tuple[str, ...] = (
    "waits for input are guessed from the prompt",
    "a process that leaves its session and hides its environment is lost",
    "idleness is judged by CPU time alone",
    "a job does not get its caller's CPU set or I/O priority",
)
ADOPTS_ORPHANS = False
CANONICAL_LINE_LIMIT = 1023
HOLDS_PASSED_SOCKETS = False
MAX_RSS_UNIT = 1 if sys.platform == "darwin" else 1024
WATCHES_WHOLE_TREES = True  # FSEvents does, at no cost for each folder

_OUR_MODULES = (["-m", "prockeep.daemon"], ["-m", "prockeep.keeper"])
_SOL_LOCAL, _LOCAL_PEERCRED = 0, 1
_UNREADABLE = (psutil.Error, OSError, SystemError)  # psutil raises the last when a process vanishes in mid-call
_NEVER_READ = frozenset({"sleep", "caffeinate"})


def boot_id() -> str:
    """Return an id that changes with a reboot. The boot time is the last resort, as it moves when the clock is set."""
    with suppress(OSError), open("/proc/sys/kernel/random/boot_id") as linux:
        return linux.read().strip()
    if is_imitation():  # an older gVisor has no id, but its boot time is fixed
        return str(psutil.boot_time())
    return darwin.sysctl_text("kern.bootsessionuuid") or str(round(psutil.boot_time() / 10))


def take_role(role: ProcessRole) -> None:
    """Do nothing, since here our processes are known by their command line."""


def restore_reserved_signals() -> None:
    """Do nothing, since only glibc reserves signals."""


def process(pid: int) -> ProcessInfo | None:
    """Describe a process.

    macOS calls every process running, asleep or not. So all count as asleep here, and only CPU time shows work.
    """
    try:
        found = psutil.Process(pid)
        with found.oneshot():
            if (status := found.status()) == psutil.STATUS_ZOMBIE:
                return None
            cpu_s, rss_bytes = _usage(found)
            return ProcessInfo(
                pid=pid,
                parent=found.ppid(),
                group=os.getpgid(pid),
                session=os.getsid(pid),
                started=_started(found),
                name=found.name(),
                state="T" if status == psutil.STATUS_STOPPED else "S",
                cpu_s=cpu_s,
                rss_bytes=rss_bytes,
                is_ours=_words(found)[2:4] in _OUR_MODULES,
            )
    except _UNREADABLE:
        return None


def _usage(found: psutil.Process) -> tuple[float, int]:
    """Return CPU time and memory. Those of root's processes are denied, and a job's sudo must still be a member."""
    with suppress(psutil.AccessDenied):
        return sum(found.cpu_times()[:4]), found.memory_info().rss
    return 0.0, 0


def _words(found: psutil.Process) -> list[str]:
    with suppress(*_UNREADABLE):
        return found.cmdline()
    return []


def _started(found: psutil.Process) -> int:
    """Return the private start time by which psutil knows a process. Unlike `create_time`, no clock moves it."""
    return round((found._ident[1] or 0) * 100)  # type: ignore[attr-defined]


def start_time(pid: int) -> int:
    with suppress(*_UNREADABLE):
        return _started(psutil.Process(pid))
    return 0


def pids() -> list[int]:
    return psutil.pids()


def newest_pid() -> int | None:
    return None


def command_line(pid: int) -> list[str]:
    with suppress(*_UNREADABLE):
        return _words(psutil.Process(pid))
    return []


def executable(pid: int) -> str:
    with suppress(*_UNREADABLE):
        return psutil.Process(pid).exe()
    return ""


def has_variable(pid: int, name: str, value: str) -> bool:
    """Tell whether a process has a variable. The system's own programs, such as /bin/sleep, hide theirs."""
    with suppress(*_UNREADABLE):
        return psutil.Process(pid).environ().get(name) == value
    return False


def dispositions(pid: int) -> Dispositions | None:
    """Say that `sleep` and its like handle no signal. Of other programs, psutil does not tell."""
    with suppress(*_UNREADABLE):
        if psutil.Process(pid).name() in _NEVER_READ:
            return Dispositions(frozenset(), frozenset())
    return None


def context_switches(pid: int) -> int:
    with suppress(*_UNREADABLE, NotImplementedError):  # gVisor does not count them
        return sum(psutil.Process(pid).num_ctx_switches())
    return 0


def open_file(pid: int, descriptor: int) -> str:
    """Return nothing, since psutil does not tell what a descriptor leads to."""
    return ""


def listening_sockets(members: Iterable[int]) -> list[ListeningSocket]:
    found = []
    for pid in members:
        with suppress(*_UNREADABLE):
            sockets = (each for each in psutil.Process(pid).net_connections("tcp") if each.status == psutil.CONN_LISTEN)
            found += [ListeningSocket(each.laddr[1], each.laddr[0], pid, each.fd) for each in sockets if each.laddr]
    return sorted(found)


def is_still_open(listening: ListeningSocket) -> bool:
    return listening in listening_sockets([listening.pid])


def input_wait(candidates: Sequence[ProcessInfo], tree: Sequence[ProcessInfo], source: os.stat_result) -> InputWait:
    """Tell what can be told without system calls: that a stopped process, or `sleep`, reads nothing."""
    parents = {member.parent for member in tree if member.name in _NEVER_READ}
    is_idle = any(each.name in _NEVER_READ for each in candidates)
    awake = [each for each in candidates if each.state != "T" and each.name not in _NEVER_READ]
    may_read = [each for each in awake if not (is_idle and each.pid in parents)]
    return InputWait.UNKNOWN if may_read else InputWait.NONE


def blockers(pid: int) -> list[Blocker | None]:
    """Return nothing, since psutil does not tell what a thread sleeps on."""
    return []


def peak_rss(pid: int) -> int:
    """Return 0, since psutil tells only the memory that a process has now."""
    return 0


def peer_uid(connection: socket.socket) -> int:
    """Return the user at the other end: the second number of Linux's `ucred` and of BSD's `xucred` alike."""
    if hasattr(socket, "SO_PEERCRED"):
        credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    else:
        credentials = connection.getsockopt(_SOL_LOCAL, _LOCAL_PEERCRED, 76)
    return int(struct.unpack_from("II", credentials)[1])


def peer_pid(connection: socket.SocketType) -> int | None:
    """Return None. The PID is needed only to look into PID namespaces, and there are none here."""
    return None


def outer_pid(pid: int, namespace: str) -> int:
    return pid


def file_system_type(path: str) -> str:
    path = os.path.realpath(path) + "/"
    above = [each for each in psutil.disk_partitions(True) if path.startswith(each.mountpoint.rstrip("/") + "/")]
    return max(above, key=lambda each: len(each.mountpoint)).fstype if above else ""


def copy_pipe(source: int, target: int, size: int) -> int | None:
    """Return None, since only Linux can copy from a pipe without emptying it."""
    return None


def new_creation_watch() -> int | None:
    """Return None, so that folders are polled."""
    return None


def watch_creations(descriptor: int, folder: str) -> None:
    raise AssertionError("there is no such descriptor here")


def first_environment() -> dict[str, str]:
    """Return the variables with which this process was started."""
    with suppress(*_UNREADABLE):
        return psutil.Process().environ()
    return dict(os.environ)


def signal_writes(pipe: int) -> int | None:
    """Return None, since only Linux can open a pipe a second time."""
    return None
