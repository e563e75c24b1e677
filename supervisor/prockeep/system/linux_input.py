"""Whether a process waits for a given terminal or pipe, from the system call that it sleeps in."""

import math
import os
import select
import stat
import struct
from collections.abc import Iterable, Sequence

from prockeep.system.process import InputWait, ProcessInfo
from prockeep.system.procfs import read_proc

_CALLS_BY_MACHINE = {
    "x86_64": {
        **dict.fromkeys((0, 19, 275), "read"),  # read, readv, splice
        23: "old select",
        270: "select",
        7: "poll",
        271: "ppoll",
        **dict.fromkeys((232, 281), "epoll"),
        441: "epoll2",
        202: "futex",
    },
    "aarch64": {
        **dict.fromkeys((63, 65, 76), "read"),
        72: "select",
        73: "ppoll",
        22: "epoll",
        441: "epoll2",
        98: "futex",
    },
}
_CALLS = _CALLS_BY_MACHINE.get(os.uname().machine, {})
_DEV_TTY = os.makedev(5, 0)
_MAX_WATCHED = 1024  # descriptors looked at in one poll set
_BRIEF_S = 1.0
_RANK = list(InputWait)


def input_wait(candidates: Sequence[ProcessInfo], tree: Sequence[ProcessInfo], source: os.stat_result) -> InputWait:
    """Return the strongest interest that any of `candidates` has in `source`."""
    if not _CALLS:
        return InputWait.UNKNOWN
    parents = {member.parent for member in tree if member.state not in "tT"}  # a debugger's child is stopped
    waits = (_process_wait(each.pid, each.pid in parents, source) for each in candidates if each.state in "SZ")
    return _strongest(waits)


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
    return len(call) > 4 and _CALLS.get(int(call[0])) == "futex" and not int(call[4], 16)


def _thread_wait(pid: int, call: list[bytes], has_child: bool, source: os.stat_result) -> InputWait:
    name = _CALLS.get(int(call[0])) if call else None
    if name is None or name == "futex":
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
