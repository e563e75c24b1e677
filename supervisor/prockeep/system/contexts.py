"""Reading this process's context, and comparing it with another's."""

import json
from functools import lru_cache

from prockeep import __version__
from prockeep.model.caller import Context
from prockeep.system import backend, resources
from prockeep.system.process import MOUNTS, NETWORK, UNNAMED_NAMESPACES


def current() -> Context:
    isolation = backend.isolation()
    return Context(resources.current(), isolation, *_confinements_and_sandbox(tuple(isolation.items())))


@lru_cache(1)
def _confinements_and_sandbox(isolation: tuple[tuple[str, str], ...]) -> tuple[list[str], str | None]:
    return backend.confinements(dict(isolation)), backend.sandbox()


def is_held_in() -> bool:
    """Tell whether this process is in a sandbox, as opposed to a container that has a systemd of its own."""
    context = current()
    return bool(context.sandbox or {MOUNTS, NETWORK}.intersection(context.confinements))


def other_isolation(own: Context, wanted: Context) -> list[str]:
    """Name the parts of isolation that differ. One that only one side tells, as another release may, is alike."""
    return [name for name, value in own.isolation.items() if wanted.isolation.get(name, value) != value]


def may_be_more_confined(other: Context, own: Context) -> bool:
    return not set(other.confinements) <= set(own.confinements) or UNNAMED_NAMESPACES in other_isolation(own, other)


def out_of_reach(own: Context, wanted: Context) -> list[str]:
    """Name the parts of a context that a process in another one cannot give to its children."""
    return other_isolation(own, wanted) + resources.out_of_reach(own.resources, wanted.resources)


def handicap(context: Context) -> tuple[int, ...]:
    """Order contexts by how badly a supervisor would work in them. The order is total, so no two take turns."""
    return len(context.confinements), *resources.handicap(context.resources)


def key(context: Context) -> str:
    """Name the fork server for a context. Each release has its own, since an older one may lack a feature."""
    import hashlib  # it loads OpenSSL, which a client need not wait for

    parts = [__version__, context.isolation, resources.ceilings(context.resources)]
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]
