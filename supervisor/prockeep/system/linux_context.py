"""What a Linux process hands on to its children besides its environment: its scheduling, and its isolation."""

import ctypes
import errno
import os
import sys
from contextlib import suppress
from typing import Any

from prockeep.system.process import MOUNTS, NETWORK, PIDS, ROOT
from prockeep.system.procfs import read_proc, status_field

assert sys.platform == "linux"

_LIBC = ctypes.CDLL(None)
_NAMESPACES = {
    "mnt": MOUNTS,
    "net": NETWORK,
    "pid": PIDS,
    "user": "user namespace",
    "ipc": "IPC namespace",
    "uts": "host name namespace",
    "cgroup": "cgroup namespace",
    "time": "time namespace",
}
_FIRST_FIXED_INODE = 0xEFFFFFF0  # the kernel gives the machine's own namespaces the 16 numbers from here
_SANDBOXES = {
    "bwrap": "bubblewrap",
    "apply-seccomp": "bubblewrap",
    "codex": "bubblewrap",
    "codex-linux-san": "bubblewrap",
    "firejail": "Firejail",
    "nsjail": "nsjail",
    "minijail-init": "Minijail",
}
_FILTERS = "restrictions on system calls"
_IOPRIO_SET = {"x86_64": 251, "aarch64": 30}.get(os.uname().machine)  # ioprio_get is the next
_IOPRIO_WHO_PROCESS, _IOPRIO_CLASS_SHIFT = 1, 13


def call_libc(name: str, *arguments: int | bytes | None) -> int:
    result: int = getattr(_LIBC, name)(*arguments)
    return result


def scheduling() -> dict[str, Any]:
    """Read this thread's share of the machine, apart from its limits and its niceness."""
    policy = os.sched_getscheduler(0)
    io = call_libc("syscall", _IOPRIO_SET + 1, _IOPRIO_WHO_PROCESS, 0) if _IOPRIO_SET else 0
    return {
        "CPU set": sorted(os.sched_getaffinity(0)),
        # Children do not get a policy that has this flag.
        "scheduling policy": [0, 0] if policy & os.SCHED_RESET_ON_FORK else [policy, os.sched_getparam(0)[0]],
        "I/O priority": io if io >> _IOPRIO_CLASS_SHIFT > 0 else 0,
        "OOM score": int(read_proc("self/oom_score_adj")),
    }


def set_scheduling(name: str, value: Any) -> None:
    if name == "CPU set":
        os.sched_setaffinity(0, value)
    elif name == "scheduling policy":
        os.sched_setscheduler(0, value[0], os.sched_param(value[1]))
    elif name == "I/O priority" and call_libc("syscall", _IOPRIO_SET, _IOPRIO_WHO_PROCESS, 0, value):
        raise OSError(errno.EPERM, name)  # the one way in which a value that was read can fail
    elif name == "OOM score":
        descriptor = os.open("/proc/self/oom_score_adj", os.O_WRONLY)
        os.write(descriptor, b"%d" % value)
        os.close(descriptor)


def use_every_cpu() -> None:
    with suppress(OSError):
        os.sched_setaffinity(0, range(os.cpu_count() or 1))


def umask() -> int:
    """Read the umask from /proc. `os.umask` can only read it by changing it, for every thread."""
    return int(status_field(read_proc("self/status"), b"Umask"), 8)


def pid_namespace() -> str:
    with suppress(OSError):
        return os.readlink("/proc/self/ns/pid")
    return ""


def isolation() -> dict[str, str]:
    """Name all that a child can get only by descent."""
    status, root = read_proc("thread-self/status"), os.stat("/")
    found = {ROOT: f"{root.st_dev}:{root.st_ino}", "groups": str([os.getegid(), *sorted(os.getgroups())])}
    folder = os.open("/proc/thread-self/ns", os.O_PATH)
    for kind, name in _NAMESPACES.items():
        with suppress(OSError):  # a kernel may lack some
            found[name] = os.readlink(kind, dir_fd=folder)
    os.close(folder)
    with suppress(OSError):
        found["security label"] = read_proc("thread-self/attr/current").decode().strip("\0\n")
    found["capabilities"] = "/".join(status_field(status, name) for name in (b"CapEff", b"CapBnd", b"CapAmb"))
    found[_FILTERS] = (filters := _filters(status)) and f"{filters} since {_first_restricted(status, filters)}"
    return found


def confinements(isolated: dict[str, str]) -> list[str]:
    """List the parts of this process's isolation that the machine's first process is free of."""
    unnumbered = (MOUNTS, NETWORK)
    numbered = (name for name in _NAMESPACES.values() if name in isolated and name not in unnumbered)
    found = [name for name in numbered if int(isolated[name].partition("[")[2][:-1]) >> 4 != _FIRST_FIXED_INODE >> 4]
    with suppress(OSError):  # all users may look at these two, unlike at PID 1's namespaces
        if not os.path.samefile("/proc/thread-self/net/dev", "/proc/1/net/dev"):
            found.append(NETWORK)
        if _mount_ids("thread-self") != _mount_ids("1"):
            found.append(MOUNTS)
    if isolated[_FILTERS]:
        found.append(_FILTERS)
    return found


def sandbox() -> str | None:
    """Name the sandbox that has its own PID namespace, and so takes every process with it when it ends."""
    with suppress(OSError):
        return _SANDBOXES.get(read_proc("1/comm").decode(errors="replace").strip())
    return None


def cgroup(pid: int) -> str | None:
    """Find a process's place in the hierarchy by which systemd ends units."""
    with suppress(OSError):
        places = dict(line.split(":", 2)[1:] for line in os.fsdecode(read_proc(f"{pid}/cgroup")).splitlines())
        return max(places.get("", ""), places.get("name=systemd", ""), key=len) or None
    return None


def _filters(status: bytes) -> str:
    """Describe a process's restrictions on system calls. Landlock does not show, but it needs `NoNewPrivs`."""
    values = [status_field(status, name) or "0" for name in (b"NoNewPrivs", b"Seccomp", b"Seccomp_filters")]
    return "" if set(values) == {"0"} else "/".join(values)


def _first_restricted(status: bytes, filters: str) -> str:
    """Name the oldest ancestor that has the same restrictions, since filters themselves cannot be compared."""
    pid, may_have_landlock = status_field(status, b"Tgid"), status_field(status, b"NoNewPrivs") == "1"
    with suppress(OSError):
        while _filters(above := read_proc(f"{status_field(status, b'PPid')}/status")) == filters:
            if may_have_landlock and _is_hidden(status_field(above, b"Tgid")):
                return f"PID {pid}"
            status, pid = above, status_field(above, b"Tgid")
    is_like_first = _filters(read_proc("1/status") if os.access("/proc/1/status", os.R_OK) else b"") == filters
    if is_like_first and not (may_have_landlock and _is_hidden("1")):
        return "PID 1"  # a container's, whose other processes need not descend from that one
    return f"PID {pid}"


def _is_hidden(pid: str) -> bool:
    """Tell whether we may not look into a process. Landlock forbids that for every process outside its rules."""
    try:
        os.readlink(f"/proc/{pid}/cwd")
    except OSError as error:
        return isinstance(error, PermissionError)
    return False


def _mount_ids(pid: str) -> list[bytes]:
    return [line.partition(b" ")[0] for line in read_proc(f"{pid}/mountinfo").splitlines()]
