"""The port that each service was last given. It outlasts the service's jobs."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import delete, insert, select

from prockeep.store.db.statements import Database, Statement, all_given, given
from prockeep.store.db.tables import ports

_ALL = Statement(select(ports))
_ADD = Statement(insert(ports).values(all_given(ports.c.keys())))
_FORGET = Statement(delete(ports).where(ports.c.workspace == given("of")))


class Lease(NamedTuple):
    """The port that a service was given."""

    wish: int | None  # what the service asked for then
    port: int


def load(db: Database) -> dict[str, dict[str, Lease]]:
    """Give all leases, by workspace and service. Workspaces are in their `storable` form, here as below."""
    found = defaultdict[str, dict[str, Lease]](dict)
    for row in _ALL.rows(db):
        found[row["workspace"]][row["service"]] = Lease(row["wish"], row["port"])
    return dict(found)


def save(db: Database, workspace: str, leases: Mapping[str, Lease]) -> None:
    """Replace a workspace's leases."""
    _FORGET.run(db, of=workspace)
    for service, lease in leases.items():
        _ADD.run(db, workspace=workspace, service=service, wish=lease.wish, port=lease.port)


def copy_leases(source: Database, target: Database) -> None:
    for workspace, leases in load(source).items():
        save(target, workspace, leases)
