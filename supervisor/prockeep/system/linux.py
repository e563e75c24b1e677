"""The Linux back end, read from /proc with the standard library alone."""

from __future__ import annotations

import fcntl
import os
import signal
import socket
import stat
import struct
import sys
from collections.abc import Iterable
from contextlib import suppress

assert sys.platform == "linux"  # for another platform, mypy reads no further

from prockeep.system.linux_context import call_libc
from prockeep.system.linux_context import cgroup as cgroup
from prockeep.system.linux_context import confinements as confinements
from prockeep.system.linux_context import isolation as isolation
from prockeep.system.linux_context import pid_namespace as pid_namespace
from prockeep.system.linux_context import sandbox as sandbox
from prockeep.system.linux_context import scheduling as scheduling
from prockeep.system.linux_context import set_scheduling as set_scheduling
from prockeep.system.linux_context import umask as umask
from prockeep.system.linux_context import use_every_cpu as use_every_cpu
from prockeep.system.linux_input import blockers as blockers
from prockeep.system.linux_input import input_wait as input_wait
from prockeep.system.process import Dispositions, ListeningSocket, ProcessInfo, ProcessRole
from prockeep.system.procfs import has_own_process_table as has_own_process_table
from prockeep.system.procfs import read_proc, status_field

NAME = "Linux"
LACKS: tuple[str, ...] = ()
ADOPTS_ORPHANS = True
CANONICAL_LINE_LIMIT = 4095
HOLDS_PASSED_SOCKETS = True
MAX_RSS_UNIT = 1024
WATCHES_WHOLE_TREES = False  # inotify takes a watch for each folder, so ignored ones must be left out

_PR_SET_PDEATHSIG = 1
_PR_SET_NAME = 15
_PR_SET_CHILD_SUBREAPER = 36
_IN_MOVED_TO, _IN_CREATE = 0x80, 0x100
_TCP_LISTEN = "0A"
_TICKS = os.sysconf("SC_CLK_TCK")
_PAGE = os.sysconf("SC_PAGE_SIZE")
_ROLES = frozenset(ProcessRole)
_RT_SIGACTION = {"x86_64": 13, "aarch64": 134}.get(os.uname().machine)
_RESERVED_SIGNALS = (32, 33)


def boot_id() -> str:
    """Return an id that changes with a reboot, and with the restart of a container, which keeps its host's own."""
    return f"{read_proc('sys/kernel/random/boot_id').decode().strip()}/{start_time(1)}"


def take_role(role: ProcessRole) -> None:
    """Name this process after its role. A keeper also adopts orphans, and a worker dies with its parent."""
    call_libc("prctl", _PR_SET_NAME, role.encode(), 0, 0, 0)
    if role is ProcessRole.KEEPER:
        call_libc("prctl", _PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    elif role is ProcessRole.WORKER:
        call_libc("prctl", _PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)


def restore_reserved_signals() -> None:
    """Reset glibc's own two signals. Its `posix_spawn` leaves them ignored, and its `sigaction` will not touch them."""
    if not _RT_SIGACTION:
        return
    default_action = bytes(32)
    for number in _RESERVED_SIGNALS:
        call_libc("syscall", _RT_SIGACTION, number, default_action, None, 8)


def process(pid: int) -> ProcessInfo | None:
    try:
        head, _, rest = read_proc(f"{pid}/stat").rpartition(b") ")
    except OSError:
        return None
    fields = rest.split()
    # A zombie with threads left is a live process whose first thread has returned.
    if not fields or (fields[0] in b"ZX" and int(fields[17]) <= 1):
        return None
    name = head.partition(b"(")[2].decode(errors="replace")
    return ProcessInfo(
        pid=pid,
        parent=int(fields[1]),
        group=int(fields[2]),
        session=int(fields[3]),
        started=int(fields[19]),
        name=name,
        state=fields[0].decode(),
        cpu_s=sum(map(int, fields[11:15])) / _TICKS,
        rss_bytes=int(fields[21]) * _PAGE,
        is_ours=name in _ROLES,
    )


def start_time(pid: int) -> int:
    """Return when a process started, in clock ticks since the boot; 0 if it has gone."""
    try:
        return int(read_proc(f"{pid}/stat").rpartition(b") ")[2].split()[19])
    except (OSError, IndexError):
        return 0


def pids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def newest_pid() -> int | None:
    """Return the last PID that was given out. While that stays the same, no process has been created."""
    return int(read_proc("loadavg").split()[-1]) or None


def command_line(pid: int) -> list[str]:
    try:
        return read_proc(f"{pid}/cmdline").decode(errors="replace").rstrip("\0").split("\0")
    except OSError:
        return []


def executable(pid: int) -> str:
    try:
        return os.readlink(f"/proc/{pid}/exe").removesuffix(" (deleted)")
    except OSError:
        return ""


def has_variable(pid: int, name: str, value: str) -> bool:
    try:
        return os.fsencode(f"{name}={value}") in read_proc(f"{pid}/environ").split(b"\0")
    except OSError:
        return False


def dispositions(pid: int) -> Dispositions | None:
    """Read what a process does with signals. A blocked one counts as handled: it may be read from a descriptor."""
    status = _status(pid)
    caught, blocked, ignored = (
        int(status_field(status, name) or "0", 16) for name in (b"SigCgt", b"SigBlk", b"SigIgn")
    )
    return Dispositions(_signals_in((caught | blocked) & ~ignored), _signals_in(ignored))


def _signals_in(mask: int) -> frozenset[int]:
    return frozenset(bit + 1 for bit in range(mask.bit_length()) if mask >> bit & 1)


def context_switches(pid: int) -> int:
    status = _status(pid)
    return sum(int(status_field(status, kind + b"_ctxt_switches") or 0) for kind in (b"voluntary", b"nonvoluntary"))


def peak_rss(pid: int) -> int:
    """Return the most memory that a process has had, in bytes; 0 if that is not known."""
    return int(status_field(_status(pid), b"VmHWM").removesuffix("kB") or 0) * 1024


def _status(pid: int) -> bytes:
    try:
        return read_proc(f"{pid}/status")
    except OSError:
        return b""


def open_file(pid: int, descriptor: int) -> str:
    """Name what a descriptor leads to, such as /dev/null or pipe:[7]. Empty if that is not known."""
    try:
        return os.readlink(f"/proc/{pid}/fd/{descriptor}")
    except OSError:
        return ""


def listening_sockets(members: Iterable[int]) -> list[ListeningSocket]:
    """List the TCP sockets on which some processes listen. One that several share is given with the first of them."""
    owners = {inode: (pid, descriptor) for pid in reversed(list(members)) for descriptor, inode in _sockets_of(pid)}
    found = set()
    for pid in {pid for pid, _ in owners.values()}:  # each may have a network namespace of its own
        for table in ("tcp", "tcp6"):
            with suppress(OSError):
                for row in map(str.split, read_proc(f"{pid}/net/{table}").decode().splitlines()[1:]):
                    if row[3] == _TCP_LISTEN and row[9] in owners:
                        address, port = row[1].split(":")
                        found.add(ListeningSocket(int(port, 16), _ip_address(address), *owners[row[9]], row[9]))
    return sorted(found)


def is_still_open(listening: ListeningSocket) -> bool:
    return open_file(listening.pid, listening.descriptor) == f"socket:[{listening.inode}]"


def _ip_address(text: str) -> str:
    """Decode an address of /proc/net, which is written as 32-bit numbers in the machine's own byte order."""
    packed = b"".join(struct.pack("I", int(text[at : at + 8], 16)) for at in range(0, len(text), 8))
    return socket.inet_ntop(socket.AF_INET if len(packed) == 4 else socket.AF_INET6, packed)


def _sockets_of(pid: int) -> list[tuple[int, str]]:
    """List a process's sockets, each by its descriptor and its inode."""
    found = []
    with suppress(OSError):
        for descriptor in map(int, os.listdir(f"/proc/{pid}/fd")):
            if (target := open_file(pid, descriptor)).startswith("socket:["):
                found.append((descriptor, target[8:-1]))
    return found


def peer_uid(connection: socket.socket) -> int:
    return _peer(connection)[1]


def peer_pid(connection: socket.socket) -> int | None:
    """Return the PID at the other end of a socket; 0 if that is outside this PID namespace."""
    return _peer(connection)[0]


def _peer(connection: socket.socket) -> tuple[int, ...]:
    return struct.unpack("iII", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize("iII")))


def outer_pid(pid: int, namespace: str) -> int:
    """Find the PID by which we know a process of an inner PID namespace. 0 if it has gone, or is out of sight."""
    for each in reversed(pids()):
        with suppress(OSError):
            if os.readlink(f"/proc/{each}/ns/pid") == namespace:
                numbers = status_field(_status(each), b"NSpid")
                if numbers.split()[-1:] == [str(pid)]:
                    return each
    return 0


def file_system_type(path: str) -> str:
    path = os.path.realpath(path) + "/"
    mounts = [line.split()[1:3] for line in os.fsdecode(read_proc("self/mounts")).splitlines()]
    above = [mount for mount in mounts if path.startswith(mount[0].replace("\\040", " ").rstrip("/") + "/")]
    return max(reversed(above), key=lambda mount: len(mount[0]))[1] if above else ""


def copy_pipe(source: int, target: int, size: int) -> int | None:
    """Copy the start of one pipe into another, and leave it in the first. None if that cannot be done now."""
    copied = call_libc("tee", source, target, size, os.SPLICE_F_NONBLOCK)
    return copied if copied >= 0 else None


def new_creation_watch() -> int | None:
    """Make a descriptor that is readable once a watched folder has a new entry. None if the user has too many."""
    descriptor = call_libc("inotify_init1", os.O_NONBLOCK | os.O_CLOEXEC)
    return descriptor if descriptor >= 0 else None


def watch_creations(descriptor: int, folder: str) -> None:
    call_libc("inotify_add_watch", descriptor, os.fsencode(folder), _IN_CREATE | _IN_MOVED_TO)


def first_environment() -> dict[str, str]:
    """Return the variables with which this process was started."""
    entries = (os.fsdecode(each).partition("=") for each in read_proc("self/environ").split(b"\0"))
    return {name: value for name, _, value in entries}


def signal_writes(pipe: int) -> int | None:
    """Have each write to a pipe raise SIGIO here, until the returned descriptor is closed. None for anything else."""
    if not stat.S_ISFIFO(os.fstat(pipe).st_mode):
        return None
    try:  # opened anew, since flags are shared with everyone who has the same opening
        own = os.open(f"/proc/self/fd/{pipe}", os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        return None
    with suppress(OSError):
        fcntl.fcntl(own, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(own, fcntl.F_SETFL, os.O_NONBLOCK | os.O_ASYNC)
    return own
