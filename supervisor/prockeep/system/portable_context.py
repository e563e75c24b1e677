"""What a process hands on to its children where there are no namespaces, CPU sets or cgroups."""

import _thread
import os
from typing import Any

from prockeep.system import darwin

_SEATBELT = "Seatbelt sandbox"
_reading_umask = _thread.allocate_lock()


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
    return True


def pid_namespace() -> str:
    return ""


def isolation() -> dict[str, str]:
    """Name all that a child can get only by descent.

    macOS grants folders such as ~/Documents to an app, and so to the processes that descend from it.
    """
    found = {"groups": str([os.getegid(), *sorted(os.getgroups())]), "app": os.environ.get(darwin.APP_VARIABLE, "")}
    # Two profiles cannot be compared, so no two sandboxed processes count as alike.
    return found | {_SEATBELT: f"PID {os.getpid()}" if darwin.is_sandboxed() else ""}


def confinements(isolated: dict[str, str]) -> list[str]:
    return [_SEATBELT] if isolated[_SEATBELT] else []


def sandbox() -> str | None:
    """Return None, since Seatbelt lets a process outlive the command."""
    return None


def cgroup(pid: int) -> str | None:
    return None
