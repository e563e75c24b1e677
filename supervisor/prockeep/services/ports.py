"""Giving each service a port that it keeps, and that no other workspace's service gets meanwhile."""

import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from typing import NamedTuple

from sqlalchemy import delete, insert, select

from prockeep.daemon.jobs import origins
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.runtime.tasks import off_loop
from prockeep.model.errors import ProckeepError, bad_argument, suggest
from prockeep.model.jobs import State
from prockeep.model.options import input_bytes
from prockeep.model.record import Record, Spec
from prockeep.services.addresses import port_of
from prockeep.services.definitions import ServicesFile, find_services_file, load_services
from prockeep.store.db.statements import Database, Statement, all_given, given, storable
from prockeep.store.db.tables import ports
from prockeep.system.ports import is_free

_POOL = range(20000, 32768)  # above the usual ports of servers, and below those that systems give to connections
_REFERENCE = re.compile(r"(?<!\\)\$\{services\.([\w.-]+)\.port\}")

_ALL = Statement(select(ports))
_ADD = Statement(insert(ports).values(all_given(ports.c.keys())))
_FORGET = Statement(delete(ports).where(ports.c.workspace == given("of")))


class Lease(NamedTuple):
    """The port that a service was given."""

    wish: int | None  # what the service asked for then
    port: int


class Ports:
    """Keeps the leases: the port that each service was last given."""

    def __init__(self, jobs: JobTable, store: Store, about_to_start: list[Callable[[], list[str]]]) -> None:
        """Each of `about_to_start` lists workspaces that may start a service with no new call."""
        self._jobs = jobs
        self._store = store
        self._about_to_start = about_to_start
        self._unsaved: set[str] = set()

    @cached_property
    def _leases(self) -> dict[str, dict[str, Lease]]:
        return _load(self._store.db)

    def last_given(self, workspace: str) -> dict[str, int]:
        return {name: lease.port for name, lease in self._leases.get(_key(workspace), {}).items()}

    def given_away(self, workspace: str) -> dict[str, int]:
        """Give the services whose last port is now another workspace's."""
        ours = self.last_given(workspace)
        reserved = self._reserved_by_others(workspace) if ours else set()
        return {name: port for name, port in ours.items() if port in reserved}

    def assign(self, workspace: str, file: ServicesFile) -> dict[str, int]:
        """Choose the ports of all of a file's services. Nothing is awaited, so two `up`s cannot choose the same."""
        key, wishes = _key(workspace), file.port_wishes
        before = self._leases.get(key, {})
        kept = {name: lease.port for name, lease in before.items() if wishes.get(name, 0) == lease.wish}
        chosen: dict[str, int] = {}
        for name, wish in wishes.items():
            held = self._held_by(workspace, name)
            candidates = [kept.get(name), wish] if name in before or wish else held[:1]
            if port := next((each for each in candidates if each in held), None):
                chosen[name] = port
        reserved = self._reserved_by_others(workspace) if wishes else set()
        for name in sorted((name for name in wishes if name not in chosen), key=lambda name: name not in kept):
            wanted = [wishes[name], kept.get(name)] if file.is_procfile else [kept.get(name), wishes[name]]
            in_order = chain(filter(None, wanted), self._unleased(f"{key}/{name}"))
            taken = {*reserved, *chosen.values()}
            if not (port := next((each for each in in_order if each not in taken and is_free(each)), None)):
                raise ProckeepError("too_large", f"no port is free for {name}", "stop some servers, or give it a port")
            chosen[name] = port
        if (leases := {name: Lease(wishes[name], port) for name, port in chosen.items()}) != before:
            self._leases[key] = leases
            self._unsaved.add(key)
        return chosen

    async def save(self) -> None:
        """Store the new leases, and drop those of folders that are gone."""
        if not self._unsaved:
            return
        folders = [key for key in self._leases if "\\" not in key]  # an escaped path cannot be looked up
        for key in await off_loop(lambda: [each for each in folders if not origins.has_folder(each)]):
            self._leases[key] = {}
            self._unsaved.add(key)
        changed = {key: self._leases[key] for key in self._unsaved}

        def save(db: Database) -> None:
            for key, leases in changed.items():
                _save(db, key, leases)

        await self._store.writer.commit(save)
        self._unsaved -= {key for key, leases in changed.items() if self._leases[key] is leases}

    def check_restart(self, record: Record) -> None:
        """Refuse to start an ended service again with ports that another workspace has got since."""
        if record.spec.service and not record.active and (lost := self.given_away(record.spec.workspace)):
            message = f"another workspace has been given port {min(lost.values())} since {record.label} ran"
            raise ProckeepError("port_in_use", message, "run up, which chooses free ports")

    def filled_in(self, spec: Spec) -> Spec:
        """Put each `${services.NAME.port}` of a command and its variables in. Without services, it is just text."""
        if not any("${services." in text for text in (*spec.command, *spec.env.values())):
            return spec
        if not (path := find_services_file(spec.workspace)):
            return spec
        fill = partial(_REFERENCE.sub, lambda found: str(self._port_of(spec.workspace, path, found[1])))
        return replace(
            spec, command=list(map(fill, spec.command)), env={name: fill(each) for name, each in spec.env.items()}
        )

    def _port_of(self, workspace: str, path: str, name: str) -> int:
        """Give the port at which a service listens, or else the one that it has been given."""
        if url := next((each.url for each in self._jobs.active_named(workspace, name) if each.url), None):
            return port_of(url)
        if (port := self.last_given(workspace).get(name)) and name not in self.given_away(workspace):
            return port
        reference, services = f"${{services.{name}.port}}", load_services(path, {})
        if name not in services:
            problem = f"{reference} names no service, and has no backslash before it to keep it as text"
            raise bad_argument(problem, suggest(name, services))
        hint = "run `up` first" if services[name].service.port else f'set port = "auto" in [services.{name}]'
        raise ProckeepError("not_running", f"{reference} is not known, since {name} has no port now", hint)

    def _held_by(self, workspace: str, name: str) -> list[int]:
        """List the ports that a service has now. In backoff it has none, since a taken port may be why it fails."""
        held: list[int] = []
        for record in self._jobs.active_named(workspace, name):
            if record.state is not State.BACKOFF:
                attempt = self._jobs.attempt(record.id)
                open_ports = attempt.tree.listening_ports() if attempt else []
                given = str(record.port or record.spec.env.get("PORT"))  # release 1.0 kept only the variable
                has_moved = open_ports and record.readiness and not record.ready and not record.readiness.external
                held += [int(given), *open_ports] if given.isdecimal() and not has_moved else open_ports
        return held

    def _reserved_by_others(self, workspace: str) -> set[int]:
        """List the ports of the other workspaces that are in use.

        Such a workspace keeps even a crashed service's port, or its other services would talk to ours.
        """
        in_use = (each.spec.workspace for each in self._jobs.with_environment() if each.spec.service)
        others = {*in_use, *(each for listed in self._about_to_start for each in listed())} - {workspace}
        return {port for other in others for port in self.last_given(other).values()}

    def _unleased(self, seed: str) -> Iterable[int]:
        """Yield the ports of the pool that no service has. Each home starts elsewhere, since it knows only its own."""
        leased = {lease.port for leases in self._leases.values() for lease in leases.values()}
        start = zlib.crc32(input_bytes(self._store.path + seed)) % len(_POOL)
        yield from (port for port in chain(_POOL[start:], _POOL[:start]) if port not in leased)


def _key(workspace: str) -> str:
    return storable(workspace) or ""


def _load(db: Database) -> dict[str, dict[str, Lease]]:
    """Give all leases, by workspace and service. Workspaces are in their `storable` form, here as below."""
    found = defaultdict[str, dict[str, Lease]](dict)
    for row in _ALL.rows(db):
        found[row["workspace"]][row["service"]] = Lease(row["wish"], row["port"])
    return dict(found)


def _save(db: Database, workspace: str, leases: Mapping[str, Lease]) -> None:
    """Replace a workspace's leases."""
    _FORGET.run(db, of=workspace)
    for service, lease in leases.items():
        _ADD.run(db, workspace=workspace, service=service, wish=lease.wish, port=lease.port)
