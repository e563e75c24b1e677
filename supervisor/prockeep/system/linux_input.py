"""Whether a process waits for a given terminal or pipe, from the system call that it sleeps in."""

import os
import select
import stat
import struct
from collections.abc import Sequence

from prockeep.system.process import InputWait, Process

_CALLS_BY_MACHINE = {
    "x86_64": {
        **dict.fromkeys((0, 19, 275), "read"),  # read, readv, splice
        **dict.fromkeys((23, 270), "select"),
        7: "poll",
        271: "ppoll",
        **dict.fromkeys((232, 281), "epoll"),
        441: "epoll2",
    },
    "aarch64": {**dict.fromkeys((63, 65, 76), "read"), 72: "select", 73: "ppoll", 22: "epoll", 441: "epoll2"},
}
_CALLS = _CALLS_BY_MACHINE.get(os.uname().machine, {})
_DEV_TTY = os.makedev(5, 0)
_MAX_WATCHED = 1024  # descriptors looked at in one poll set
_RANK = list(InputWait)


def read_proc(name: str) -> bytes:
    descriptor = os.open(f"/proc/{name}", os.O_RDONLY)
    try:
        return b"".join(iter(lambda: os.read(descriptor, 16384), b""))
    finally:
        os.close(descriptor)


def input_wait(candidates: Sequence[Process], tree: Sequence[Process], source: os.stat_result) -> InputWait:
    """The strongest interest that any of `candidates` has in `source`."""
    if not _CALLS:
        return InputWait.UNKNOWN
    parents = {member.parent for member in tree if member.state not in "tT"}  # a debugger's child is stopped
    waits = (_process_wait(each.pid, each.pid in parents, source) for each in candidates if each.state in "SZ")
    return max(waits, key=_RANK.index, default=InputWait.NONE)


def _process_wait(pid: int, has_child: bool, source: os.stat_result) -> InputWait:
    try:
        threads = os.listdir(f"/proc/{pid}/task")
    except OSError:
        return InputWait.NONE
    strongest = InputWait.NONE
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
        if wait is not InputWait.NONE and int(thread) != pid:
            wait = InputWait.BUSY_LOOP  # a reader thread says nothing about the program's real work
        strongest = max(strongest, wait, key=_RANK.index)
    return strongest


def _thread_wait(pid: int, call: list[bytes], has_child: bool, source: os.stat_result) -> InputWait:
    name = _CALLS.get(int(call[0])) if call else None
    if name is None:
        return InputWait.NONE
    descriptors, has_timer = _watched(pid, name, [int(argument, 16) for argument in call[1:7]])
    files = [os.stat(f"/proc/{pid}/fd/{descriptor}") for descriptor in descriptors[:_MAX_WATCHED]]
    others = [file for file in files if not _is_source(file, source)]
    if len(others) == len(files):
        return InputWait.NONE
    if not others and not (has_timer and name.startswith("epoll")):
        return InputWait.BLOCKED
    if has_timer or has_child or any(stat.S_ISSOCK(file.st_mode) for file in others):
        return InputWait.BUSY_LOOP
    return InputWait.IDLE_LOOP


def _watched(pid: int, name: str, arguments: list[int]) -> tuple[list[int], bool]:
    """The descriptors that a call waits to read, and whether it has a time limit."""
    if name == "read":
        return [arguments[0]], False
    if name == "select":
        count = min(arguments[0] & 0xFFFFFFFF, _MAX_WATCHED)
        bits = int.from_bytes(_memory(pid, arguments[1], (count + 7) // 8), "little") if arguments[1] else 0
        return [each for each in range(count) if bits >> each & 1], arguments[4] != 0
    if name in ("poll", "ppoll"):
        entries = struct.iter_unpack("ihh", _memory(pid, arguments[0], 8 * min(arguments[1], _MAX_WATCHED)))
        watched = [each for each, events, _ in entries if each >= 0 and events & select.POLLIN]
        return watched, _is_limit(arguments[2], in_milliseconds=name == "poll")
    rows = map(bytes.split, read_proc(f"{pid}/fdinfo/{arguments[0]}").splitlines())
    watched = [int(row[1]) for row in rows if row[:1] == [b"tfd:"] and int(row[3], 16) & select.POLLIN]
    return watched, _is_limit(arguments[3], in_milliseconds=name == "epoll")


def _is_limit(argument: int, in_milliseconds: bool) -> bool:
    """For ever is a negative number of milliseconds, or else a null pointer."""
    return not argument & 0x80000000 if in_milliseconds else argument != 0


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
