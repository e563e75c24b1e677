"""What a process hands on to its children where no namespaces, CPU sets or cgroups can be read."""

import os
import threading
from typing import Any

from prockeep.system import darwin, procfs
from prockeep.system.process import UNNAMED_NAMESPACES

_SEATBELT = "Seatbelt sandbox"
_IS_IMITATION = procfs.is_imitation()
_TOKEN = os.urandom(4).hex()  # tells this process from a later one with its PID
_reading_umask = threading.Lock()


def scheduling() -> dict[str, Any]:
    return {}


def set_scheduling(name: str, value: Any) -> None:
    """Do nothing, since `scheduling` reports nothing to set."""


def use_every_cpu() -> None:
    """Do nothing, since every process may use all CPUs here."""


def umask() -> int:
    """Read the umask by changing it. For that moment, other threads' new files are only more private."""
    with _reading_umask:
        os.umask(mask := os.umask(0o077))
    return mask


def has_own_process_table() -> bool:
    return not _IS_IMITATION or procfs.has_own_process_table()


def pid_namespace() -> str:
    return ""


def isolation() -> dict[str, str]:
    """Name all that a child can get only by descent.

    macOS grants folders such as ~/Documents to an app, and so to the processes that descend from it.
    """
    found = {"groups": str([os.getegid(), *sorted(os.getgroups())]), "app": os.environ.get(darwin.APP_VARIABLE, "")}
    if _IS_IMITATION:  # gVisor has namespaces, but does not always name them alike; so each caller counts as apart
        found[UNNAMED_NAMESPACES] = f"those of PID {os.getpid()} ({_TOKEN})"
    # Two profiles cannot be compared, so no two sandboxed processes count as alike.
    return found | {_SEATBELT: f"PID {os.getpid()}" if darwin.is_sandboxed() else ""}


def confinements(isolated: dict[str, str]) -> list[str]:
    return [_SEATBELT] if isolated[_SEATBELT] else []


def sandbox() -> str | None:
    """Return None, since Seatbelt lets a process outlive the command."""
    return None


def cgroup(pid: int) -> str | None:
    return None
