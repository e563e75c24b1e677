"""Naming whoever holds a port that a job needs."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import urlsplit

from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.runtime.tasks import off_loop
from prockeep.model.record import Check, Record
from prockeep.model.results.base import HELD_BY
from prockeep.system import ports

CONFLICT_LOOKS, CONFLICT_LOOK_S = 3, 1.0  # before a port counts as lost: an earlier server may be on its way out

_IN_USE = re.compile(r"(?i)EADDRINUSE|(address|port).{0,40}(in use|already allocated)")
_NUMBER = re.compile(r"(?<![\w.])\d{2,5}(?!\w|\.\d)")
_MOST_CANDIDATES = 10
_LAST_WORDS_CHARS = 4000


@dataclass(frozen=True)
class Listener:
    """Whoever holds a port."""

    port: int
    process: str | None  # None if it cannot be seen
    job: Record | None

    def is_from_outside(self, workspace: str) -> bool:
        """Tell whether it is a job of another workspace."""
        return self.job is not None and self.job.spec.workspace != workspace

    def __str__(self) -> str:
        holder = f"{self.job.label} in {self.job.spec.workspace}" if self.job else self.process
        return f"port {self.port} {HELD_BY} {holder or 'a process of another user or container'}"


async def other_listener(jobs: JobTable, port: int, job: int | None = None) -> Listener | None:
    """Find who holds a port. None if it is free, or `job` holds it."""
    trees = [(each.record, each.processes.tree) for each in jobs.runners.values() if each.processes]

    def look() -> Listener | None:
        own = (member.pid for record, tree in trees if record.id == job for member in tree.members())
        if ports.is_free(port) or port in ports.of_processes(own):
            return None
        if not (process := ports.listener_of(port)):
            return Listener(port, None, None)
        owner = next((record for record, tree in trees if process.pid in {each.pid for each in tree.members()}), None)
        return None if owner and owner.id == job else Listener(port, f"{process.name} (PID {process.pid})", owner)

    return await off_loop(look)


async def blamed_listener(jobs: JobTable, record: Record, output: str) -> Listener | None:
    """Find the holder of a port that a job's output calls taken. Few programs name the port, so its command may."""
    if not (complaints := [line for line in output[-_LAST_WORDS_CHARS:].splitlines() if _IN_USE.search(line)]):
        return None
    sources = [*reversed(complaints), *record.spec.command, record.spec.env.get("PORT", "")]
    for port in _ports_in(sources)[:_MOST_CANDIDATES]:
        if listener := await other_listener(jobs, port, record.id):
            return listener
    return None


def listens_instead(own: list[int]) -> str:
    return f"it listens on port {', '.join(map(str, own))} instead"


def _ports_in(texts: Iterable[str]) -> list[int]:
    numbers = (int(number) for text in texts for number in _NUMBER.findall(text))
    return list(dict.fromkeys(number for number in numbers if 0 < number < 1 << 16))


def local_port(check: Check) -> int | None:
    """Give the port of this machine that a check is about, if any."""
    if not check.http:
        return check.port
    address = urlsplit(check.http)
    port = address.port or (443 if address.scheme == "https" else 80)
    return port if re.fullmatch(r"(.*\.)?localhost|127\.[\d.]+|0\.0\.0\.0|::1?", address.hostname or "") else None
