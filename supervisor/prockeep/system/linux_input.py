"""What a process waits for, and whether that is a given terminal or pipe, from the system call that it sleeps in."""

import math
import os
import select
import stat
import struct
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress

from prockeep.system.process import Blocker, InputWait, ProcessInfo
from prockeep.system.procfs import read_proc

assert sys.platform == "linux"  # for another platform, mypy reads no further

# The system calls in which a thread can sleep, by their numbers on x86-64 and on ARM64.
_NUMBERS: dict[str | Blocker, tuple[tuple[int, ...], tuple[int, ...]]] = {
    "read": ((0, 19, 275), (63, 65, 76)),  # read, readv, splice
    "write": ((1, 20), (64, 66)),
    "old select": ((23,), ()),
    "select": ((270,), (72,)),
    "poll": ((7,), ()),
    "ppoll": ((271,), (73,)),
    "epoll": ((232, 281), (22,)),
    "epoll2": ((441,), (441,)),
    Blocker.LOCK: ((202,), (98,)),  # futex
    Blocker.FILE_LOCK: ((72, 73), (25, 32)),  # fcntl, flock
    Blocker.CHILD: ((61, 247), (260, 95)),  # wait4, waitid
    Blocker.SOCKET: ((42, 44, 45, 46, 47), (203, 206, 207, 211, 212)),  # connect, and sending and receiving
    Blocker.CONNECTION: ((43, 288), (202, 242)),  # accept
    Blocker.TIMER: ((35, 230), (101, 115)),  # nanosleep
    Blocker.SIGNAL: ((34, 128, 130), (133, 137)),  # pause, sigtimedwait, sigsuspend
}
_MACHINE = {"x86_64": 0, "aarch64": 1}.get(os.uname().machine)
_CALLS = {number: name for name, each in _NUMBERS.items() if _MACHINE is not None for number in each[_MACHINE]}
_DEV_TTY = os.makedev(5, 0)
_MAX_WATCHED = 1024  # descriptors looked at in one poll set
_PROTOCOL = "system.sockprotoname"
_MAX_THREADS = 200
_BRIEF_S = 1.0
_RANK = list(InputWait)


def input_wait(candidates: Sequence[ProcessInfo], tree: Sequence[ProcessInfo], source: os.stat_result) -> InputWait:
    """Return the strongest interest that any of `candidates` has in `source`."""
    if not _CALLS:
        return InputWait.UNKNOWN
    parents = {member.parent for member in tree if member.state not in "tT"}  # a debugger's child is stopped
    waits = (_process_wait(each.pid, each.pid in parents, source) for each in candidates if each.state in "SZ")
    return _strongest(waits)


def blockers(pid: int) -> list[Blocker | None]:
    """Say what each thread of a process sleeps on, beginning with its main one. None where that is not known."""
    with suppress(OSError):
        threads = sorted(map(int, os.listdir(f"/proc/{pid}/task")), key=lambda thread: thread != pid)
        return [_blocker(pid, thread) for thread in threads[:_MAX_THREADS]]
    return []


def _blocker(pid: int, thread: int) -> Blocker | None:
    try:
        number, *arguments = read_proc(f"{pid}/task/{thread}/syscall").split()
        if (name := _CALLS.get(int(number))) is None or isinstance(name, Blocker):
            return name
        watched, limit_s = _watched(pid, "read" if name == "write" else name, [int(each, 16) for each in arguments])
        files = [os.readlink(f"/proc/{pid}/fd/{each}") for each in watched[:_MAX_WATCHED]]
        sockets = [each for each, file in zip(watched, files, strict=False) if file.startswith("socket:")]
        if name.startswith("epoll"):  # an event loop has Unix sockets of its own
            sockets = [
                each for each in sockets if not os.getxattr(f"/proc/{pid}/fd/{each}", _PROTOCOL).startswith(b"UNIX")
            ]
    except (OSError, ValueError, struct.error, OverflowError):  # it runs, has moved on, or may not be looked at
        return None
    if sockets:
        return Blocker.SOCKET
    if not files:
        return Blocker.TIMER if limit_s < math.inf else Blocker.SIGNAL
    if name != "write" and any(each.startswith(("/dev/pts/", "/dev/tty")) for each in files):
        return Blocker.INPUT
    return Blocker.PIPE if all(each.startswith("pipe:") for each in files) else Blocker.EVENT


def _process_wait(pid: int, has_child: bool, source: os.stat_result) -> InputWait:
    try:
        threads = os.listdir(f"/proc/{pid}/task")
    except OSError:
        return InputWait.NONE
    waits, others_work = {}, has_child
    for thread in threads:
        try:
            call = read_proc(f"{pid}/task/{thread}/syscall").split()
            if call == [b"running"]:
                return InputWait.NONE
            wait = _thread_wait(pid, call, has_child, source)
        except PermissionError:  # a set-user-id program, such as sudo
            return InputWait.UNKNOWN
        except (OSError, struct.error, OverflowError):  # it moved on while we looked
            if not os.path.exists("/proc/self/syscall"):
                return InputWait.UNKNOWN
            continue
        if wait is InputWait.NONE:
            others_work = others_work or not _is_parked(call)
        waits[int(thread)] = wait
    # A reader that is not the main thread says little about the program's real work.
    at_most = InputWait.BUSY_LOOP if others_work else InputWait.IDLE_LOOP
    return _strongest(wait if thread == pid else min(wait, at_most, key=_RANK.index) for thread, wait in waits.items())


def _strongest(waits: Iterable[InputWait]) -> InputWait:
    return max(waits, key=_RANK.index, default=InputWait.NONE)


def _is_parked(call: list[bytes]) -> bool:
    """Tell whether a thread waits for another, with no time limit."""
    return len(call) > 4 and _CALLS.get(int(call[0])) is Blocker.LOCK and not int(call[4], 16)


def _thread_wait(pid: int, call: list[bytes], has_child: bool, source: os.stat_result) -> InputWait:
    name = _CALLS.get(int(call[0])) if call else None
    if name is None or name == "write" or isinstance(name, Blocker):
        return InputWait.NONE
    descriptors, limit_s = _watched(pid, name, [int(argument, 16) for argument in call[1:7]])
    has_timer = limit_s < math.inf
    files = [os.stat(f"/proc/{pid}/fd/{descriptor}") for descriptor in descriptors[:_MAX_WATCHED]]
    others = [file for file in files if not _is_source(file, source)]
    if len(others) == len(files):
        return InputWait.NONE
    if not others and not (has_timer and name in ("epoll", "epoll2")):
        return InputWait.BRIEFLY if limit_s <= _BRIEF_S else InputWait.BLOCKED
    if has_timer or has_child or any(stat.S_ISSOCK(file.st_mode) for file in others):
        return InputWait.BUSY_LOOP
    return InputWait.IDLE_LOOP


def _watched(pid: int, name: str, arguments: list[int]) -> tuple[list[int], float]:
    """Return the descriptors that a call waits to read, and its time limit."""
    if name == "read":
        return [arguments[0]], math.inf
    if name in ("select", "old select"):
        count = min(arguments[0] & 0xFFFFFFFF, _MAX_WATCHED)
        bits = int.from_bytes(_memory(pid, arguments[1], (count + 7) // 8), "little") if arguments[1] else 0
        return [each for each in range(count) if bits >> each & 1], _limit_s(pid, name, arguments[4])
    if name in ("poll", "ppoll"):
        entries = struct.iter_unpack("ihh", _memory(pid, arguments[0], 8 * min(arguments[1], _MAX_WATCHED)))
        watched = [each for each, events, _ in entries if each >= 0 and events & select.POLLIN]
        return watched, _limit_s(pid, name, arguments[2])
    rows = map(bytes.split, read_proc(f"{pid}/fdinfo/{arguments[0]}").splitlines())
    watched = [int(row[1]) for row in rows if row[:1] == [b"tfd:"] and int(row[3], 16) & select.POLLIN]
    return watched, _limit_s(pid, name, arguments[3])


def _limit_s(pid: int, name: str, argument: int) -> float:
    """Decode a call's time limit. For ever is a negative number of milliseconds, or else a null pointer."""
    if name in ("poll", "epoll"):
        return math.inf if argument & 0x80000000 else (argument & 0x7FFFFFFF) / 1000
    if not argument:
        return math.inf
    seconds, fraction = struct.unpack("qq", _memory(pid, argument, 16))
    return float(seconds + fraction / (1e6 if name == "old select" else 1e9))


def _memory(pid: int, address: int, size: int) -> bytes:
    descriptor = os.open(f"/proc/{pid}/mem", os.O_RDONLY)
    try:
        return os.pread(descriptor, size, address)
    finally:
        os.close(descriptor)


def _is_source(file: os.stat_result, source: os.stat_result) -> bool:
    if stat.S_ISCHR(source.st_mode):
        return stat.S_ISCHR(file.st_mode) and file.st_rdev in (source.st_rdev, _DEV_TTY)
    return os.path.samestat(file, source)
