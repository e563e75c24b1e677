"""A process's share of the machine: its limits, its niceness and its scheduling, each under its name, as JSON."""

import os
import resource
from contextlib import suppress
from typing import Any

from prockeep.system import backend

Resources = dict[str, Any]

NICENESS = "niceness"
_LIMITS = {name: number for name, number in vars(resource).items() if name.startswith("RLIMIT_")}
_LIMITS.pop("RLIMIT_OFILE", None)  # another name for RLIMIT_NOFILE
_OPEN_FILES = "RLIMIT_NOFILE"
_HARMFUL_TO_SUPERVISOR = (
    "RLIMIT_FSIZE",
    "RLIMIT_CPU",
    "RLIMIT_AS",
    "RLIMIT_DATA",
)  # a database or a long life would meet these
_ENOUGH_OPEN_FILES = 10240  # the most that macOS gives, whatever its hard limit says
_REAL_TIME_IO = range(1 << 13, 2 << 13)
_FREE_POLICIES = (0, 3, 5)  # other, batch and idle; the last cannot be left


def current() -> Resources:
    limits = {name: list(resource.getrlimit(number)) for name, number in _LIMITS.items()}
    return {**limits, NICENESS: os.getpriority(os.PRIO_PROCESS, 0), **backend.scheduling()}


def apply(resources: Resources) -> None:
    """Set resources for this process. The limits come last, since the rest may need what they forbid."""
    for name, value in resources.items():
        if name == NICENESS:
            os.setpriority(os.PRIO_PROCESS, 0, value)
        elif name not in _LIMITS:
            backend.set_scheduling(name, value)
    for name in resources.keys() & _LIMITS:
        if resource.getrlimit(_LIMITS[name]) != (limits := tuple(resources[name])):  # gVisor refuses to set some at all
            resource.setrlimit(_LIMITS[name], limits)


def differences(own: Resources, wanted: Resources) -> Resources:
    """Pick what has to be set. The soft limit on open files is left out, since a job's order always has that."""
    changed = {name: value for name, value in wanted.items() if own.get(name) != value}
    if _OPEN_FILES in changed and changed[_OPEN_FILES][1] == own[_OPEN_FILES][1]:
        del changed[_OPEN_FILES]
    return changed


def out_of_reach(own: Resources, wanted: Resources) -> list[str]:
    """Name what a process cannot set for its child without privileges."""
    return [
        name
        for name, value in wanted.items()
        if name in own and own[name] != value and _needs_privileges(name, own, value)
    ]


def ceilings(resources: Resources) -> Resources:
    """Leave out the soft limits, on which it does not depend what a process can give."""
    return {name: value[1] if name in _LIMITS else value for name, value in resources.items()}


def handicap(resources: Resources) -> tuple[int, int]:
    """Measure how badly a supervisor would work with these."""
    capped = sum(resources[name][1] != resource.RLIM_INFINITY for name in _HARMFUL_TO_SUPERVISOR if name in resources)
    return capped, max(0, resources.get(NICENESS, 0))


def lift_own() -> None:
    """Take all that this process may. It then works for every caller, and not only for the one that started it."""
    backend.use_every_cpu()
    for name in (*_HARMFUL_TO_SUPERVISOR, "RLIMIT_NPROC", _OPEN_FILES):
        hard = resource.getrlimit(_LIMITS[name])[1]
        soft = _ENOUGH_OPEN_FILES if name == _OPEN_FILES and hard == resource.RLIM_INFINITY else hard
        with suppress(ValueError, OSError):
            resource.setrlimit(_LIMITS[name], (soft, hard))


def _needs_privileges(name: str, own: Resources, value: Any) -> bool:
    have = own[name]
    if name in _LIMITS:
        return bool(have[1] != resource.RLIM_INFINITY and (value[1] == resource.RLIM_INFINITY or value[1] > have[1]))
    if name == "CPU set":
        return not set(value) <= set(have)
    if name == "scheduling policy":
        return have[0] == _FREE_POLICIES[-1] or value[0] not in _FREE_POLICIES
    if name == "I/O priority":
        return value in _REAL_TIME_IO
    return bool(value < have)  # niceness and the OOM score
