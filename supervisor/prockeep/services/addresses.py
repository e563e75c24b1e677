"""Where each service listens, and whether it still does."""

import asyncio
import math
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from urllib.parse import urlsplit

from prockeep.daemon.jobs import transitions
from prockeep.daemon.jobs.attempt import LiveAttempt
from prockeep.daemon.jobs.events import AttemptAttached, JobFinished, OutputStored
from prockeep.daemon.jobs.runner import Decide, Runner
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.runtime.deadline import Bell, next_multiple
from prockeep.daemon.runtime.feed import EventFeed
from prockeep.daemon.runtime.tasks import Tasks, off_loop
from prockeep.daemon.waits.idleness import LOOK_EVERY_S, IdleWatch
from prockeep.daemon.waits.listeners import local_port
from prockeep.model.errors import ProckeepError
from prockeep.model.record import Check, Record
from prockeep.services.checks import failure_of
from prockeep.system import backend, ports
from prockeep.system.process import ListeningSocket
from prockeep.system.tree import snapshot

_TICK_S = 1.0
_RELOAD_S = 2.9  # three ticks: a port that is closed for less is being opened again
_SLOWEST_SEARCH_S = 64
_OPENING_S, _OPENING_IDLE_S = 5.0, 0.3  # for how long `up` waits for a port, and how much idleness ends that
_FIRST_EPHEMERAL_PORT = 32768
_LOCALHOST = ("127.0.0.1", "::1", "0.0.0.0", "::", "::ffff:127.0.0.1")


@dataclass(eq=False)
class _Service:
    """One attempt of a service."""

    runner: Runner
    attempt: LiveAttempt
    port: int | None  # the last at which it has served
    socket: ListeningSocket | None = None
    others: set[int] = field(default_factory=set)  # its other ports then, such as a debugger's
    is_lasting: bool = False  # it is of no use without that port
    closed_at: float | None = None
    search_s: float = _TICK_S
    search_at: float = 0.0
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def is_up(self) -> bool:
        return self.runner.attempt is self.attempt and self.runner.record.is_up

    @property
    def is_as_declared(self) -> bool:
        return self.socket is not None and self.socket.port in _declared_ports(self.runner.record)[:1]


class Addresses:
    """Looks at each open port every second, which is cheap, and searches for new ones ever less often."""

    is_busy = False

    def __init__(self, jobs: JobTable, feed: EventFeed, tasks: Tasks) -> None:
        self._jobs = jobs
        self._tasks = tasks
        self._services: dict[int, _Service] = {}
        self._bell = Bell()
        feed.subscribe(AttemptAttached, self._begin)
        feed.subscribe(OutputStored, self._on_output)
        feed.subscribe(JobFinished, self._end)

    async def run(self) -> None:
        while True:
            await self._bell.wait(_TICK_S - time.monotonic() % _TICK_S if self._services else math.inf)
            with suppress(ProckeepError):
                await self.look([job for job, each in self._services.items() if _is_due(each)])

    async def look(self, jobs: Iterable[int], has_become_ready: bool = False) -> None:
        """Find and record where some services listen now."""
        services = [each for job in jobs if (each := self._services.get(job)) and each.is_up]
        trees = [each.attempt.tree for each in services]

        def search() -> list[list[ListeningSocket]]:
            everyone = snapshot() if len(trees) > 1 else None
            members = (tree.among(everyone) if everyone else tree.members() for tree in trees)
            return [backend.listening_sockets(each.pid for each in some) for some in members]

        for service, sockets in zip(services, await off_loop(search) if trees else (), strict=True):
            async with service.turn:
                await self._note(service, sockets, has_become_ready)

    async def await_opening(self, job: int) -> None:
        """Give a service that has a port and no check a moment to open that, so that `up` can name its address."""
        record, give_up_at = partial(self._jobs.record, job), time.monotonic() + _OPENING_S
        await self.look([job])
        idle = IdleWatch(self._jobs, [job], _OPENING_IDLE_S)
        while _declared_ports(record()) and record().is_up and not (record().url or record().readiness):
            if time.monotonic() >= give_up_at or await idle.is_met():
                return
            await asyncio.sleep(LOOK_EVERY_S)
            await self.look([job])

    async def closed_port(self, job: int) -> int | None:
        """Give the port that a service has closed. If it has done so just now, wait to see whether it reloads."""
        await self.look([job])
        while (service := self._services.get(job)) and service.is_up and service.closed_at is not None:
            if service.runner.record.has_closed_port:
                return service.port
            await asyncio.sleep(LOOK_EVERY_S)
            await self.look([job])
        return None

    def _begin(self, event: AttemptAttached) -> None:
        runner = self._jobs.runners[event.job]
        if runner.attempt and runner.record.spec.service:
            port = port_of(runner.record.url) if runner.record.url else None
            service = self._services[event.job] = _Service(runner, runner.attempt, port)
            service.is_lasting = runner.record.has_closed_port or bool(port and _is_lasting(runner.record, port))
            self._bell.ring()

    def _on_output(self, event: OutputStored) -> None:
        if service := self._services.get(event.job):
            service.search_at = min(service.search_at, next_multiple(min(service.search_s, 4 * _TICK_S)))

    def _end(self, event: JobFinished) -> None:
        self._services.pop(event.job, None)

    async def _note(self, service: _Service, sockets: list[ListeningSocket], has_become_ready: bool) -> None:
        record, now = service.runner.record, time.monotonic()
        if now >= service.search_at:
            service.search_at, service.search_s = (
                next_multiple(service.search_s),
                min(2 * service.search_s, _SLOWEST_SEARCH_S),
            )
        if not service.port and record.ready and (checked := _checked_port(record)):
            service.port, service.is_lasting = checked, True  # it was open when the check passed
        service.socket = socket = _chosen(service, sockets)
        url = await self._served_for_it(service, sockets, has_become_ready) or (socket and _url(record, socket))
        if url:
            port = port_of(url)
            is_known = service.is_lasting and port == service.port
            service.is_lasting = is_known or has_become_ready or _is_lasting(record, port)
            service.port, service.closed_at = port, None
            service.others = {each.port for each in sockets} - {port}
            await self._commit(service, partial(transitions.listens, url=url))
        elif service.port and service.is_lasting and (record.url or record.ready or record.has_closed_port):
            service.closed_at = service.closed_at or now
            if now - service.closed_at >= _RELOAD_S or record.is_not_ready:
                await self._commit(service, partial(transitions.closed_port, port=service.port))
        else:
            service.port = service.closed_at = None
            await self._commit(service, partial(transitions.listens, url=None))

    async def _served_for_it(
        self, service: _Service, sockets: list[ListeningSocket], has_become_ready: bool
    ) -> str | None:
        """Give the address of a check that a process outside the tree answers, as a container's daemon does."""
        record = service.runner.record
        check = record.readiness
        if not (check and (check.http or check.external) and (has_become_ready or record.ready or record.url)):
            return None
        port = local_port(check)
        if any(each.port == port for each in sockets) or (sockets and not check.external):
            return None
        probe = Check(port=port, external=True, timeout=_TICK_S)
        # A connection is the last resort, since some servers log each one, or count it against its host.
        if (
            port
            and ports.is_free(port)
            and await failure_of(probe, service.runner, service.attempt, self._jobs.keepers)
        ):
            return None
        return check.origin or f"http://localhost:{port}"

    async def _commit(self, service: _Service, transition: partial[transitions.Change | None]) -> None:
        decide: Decide = partial(transition, attempt=service.runner.record.attempt)
        if service.is_up and decide(service.runner.record):
            await self._tasks.shielded(service.runner.committer.change(decide, even_unsaved=True))


def _is_due(service: _Service) -> bool:
    if not service.is_up:
        return False
    if service.socket and not backend.is_still_open(service.socket):
        return True
    is_in_doubt = not service.socket and (service.closed_at or service.runner.record.url)
    return bool(is_in_doubt) or (not service.is_as_declared and time.monotonic() >= service.search_at)


def _checks(record: Record) -> list[Check]:
    service = record.spec.service
    return [each for each in (service.ready, service.health) if each] if service else []


def _checked_port(record: Record) -> int | None:
    return local_port(record.readiness) if record.readiness else None


def _declared_ports(record: Record) -> list[int]:
    given = record.port if record.spec.service and record.spec.service.serves_port else None
    return [port for port in (*map(local_port, _checks(record)), given) if port]


def _is_lasting(record: Record, port: int) -> bool:
    """Tell a server's own port from one that a test runner, say, opens for a while."""
    is_named = re.search(rf"\b{port}\b", " ".join([*record.spec.command, *record.spec.env.values()]))
    return bool(is_named) or port in _declared_ports(record) or port < _FIRST_EPHEMERAL_PORT


def _chosen(service: _Service, sockets: list[ListeningSocket]) -> ListeningSocket | None:
    """Pick the declared port, or else the one at which it has served, or else the lowest that it has newly opened."""
    record, served = service.runner.record, service.port if service.is_lasting else None
    may_move = served not in _declared_ports(record)
    preferred = [*_declared_ports(record), served] if may_move else [served]
    new = (each.port for each in sockets if may_move and not (served and each.port in service.others))
    by_port = {each.port: each for each in sorted(sockets, key=lambda each: each.host in _LOCALHOST)}
    return next((by_port[port] for port in (*preferred, *new) if port in by_port), None)


def _url(record: Record, socket: ListeningSocket) -> str:
    """Word a socket's address. A check of the same port knows the scheme, and perhaps a better name for the host."""
    host = "localhost" if socket.host in _LOCALHOST else f"[{socket.host}]" if ":" in socket.host else socket.host
    for origin in (each.origin for each in _checks(record) if each.origin and port_of(each.origin) == socket.port):
        return origin if host == "localhost" or host in origin else f"{urlsplit(origin).scheme}://{host}:{socket.port}"
    return f"http://{host}:{socket.port}"


def port_of(url: str) -> int:
    return urlsplit(url).port or (443 if url.startswith("https") else 80)
