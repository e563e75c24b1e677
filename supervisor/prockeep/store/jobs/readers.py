"""Readers, and each one's place in each job."""

import json
from typing import NamedTuple

from sqlalchemy import delete, func, insert, or_, select

from prockeep.model import events as kinds
from prockeep.model.cursors import Cursor
from prockeep.store.db.statements import Database, Statement, all_given, given, storable
from prockeep.store.db.tables import events, jobs, places, readers
from prockeep.store.jobs import journal, records

NEWSWORTHY = (kinds.Started, kinds.AttemptEnded, kinds.Ended, kinds.Unhealthy, kinds.NotReady, kinds.Warned)

_ALL = Statement(select(readers.c.name))
_FIND = Statement(select(readers).where(readers.c.name == given("reader")))
_SAVE = Statement(insert(readers).prefix_with("OR REPLACE").values(all_given(readers.c.keys())))
_EXPIRE = Statement(delete(readers).where(readers.c.seen_at < given("before")))
_DROP_PLACES = Statement(delete(places).where(places.c.reader.not_in(select(readers.c.name))))
_PLACE = Statement(select(places).where(places.c.job == given("of"), places.c.reader == given("name")))
_SAVE_PLACE = Statement(insert(places).prefix_with("OR REPLACE").values(all_given(places.c.keys())))
_IN_TROUBLE = Statement(select(places.c.job).where(places.c.reader == given("name"), places.c.trouble.is_not(None)))
_IS_OWN = func.instr(jobs.c.origin, given("quoted_name")) > 0
_IS_NEAR = func.instr(given("workspaces"), jobs.c.workspace) > 0
_IS_BACKGROUND = func.json_extract(jobs.c.origin, "$.foreground").is_not(True)
_WITH_EVENTS = Statement(
    select(events.c.job, events.c.id)
    .join(jobs)
    .where(events.c.id > given("after"), or_(*(events.c.kind == each.kind for each in NEWSWORTHY)))
    .where(_IS_OWN | (_IS_NEAR & _IS_BACKGROUND))
    .order_by(events.c.id.desc())
)


class StoredReader(NamedTuple):
    """A row of the table `readers`, which explains the fields."""

    name: str
    position: int
    workspaces: dict[str, int]
    seen_at: float


class Place(NamedTuple):
    """How far a reader has come in one job."""

    shown: Cursor | None = None  # it has been shown all output up to here
    seen: Cursor | None = None  # it has looked at the end of the output as far as here, so what is older is stale
    told: int = 0  # it knows of the job's events up to this one
    trouble: str | None = None  # the kind of its last notice, until it is told that the job has recovered


def find(db: Database, name: str) -> StoredReader | None:
    row = _FIND.row(db, reader=storable(name))
    return StoredReader(name, row["position"], json.loads(row["workspaces"]), row["seen_at"]) if row else None


def save(db: Database, reader: StoredReader) -> None:
    _SAVE.run(db, **reader._asdict() | {"name": storable(reader.name), "workspaces": json.dumps(reader.workspaces)})


def expire(db: Database, before: float) -> bool:
    """Delete the readers that have not called since a time, and return whether there were any."""
    if has_any := _EXPIRE.run(db, before=before).rowcount > 0:
        _DROP_PLACES.run(db)
    return has_any


def copy_readers(source: Database, target: Database) -> None:
    """Carry the readers into a repaired database. None may stand past its last event, whose id may come again."""
    last = journal.last_event(target)
    for reader in filter(None, (find(source, name) for (name,) in _ALL.rows(source))):
        workspaces = {path: min(joined, last) for path, joined in reader.workspaces.items()}
        save(target, reader._replace(position=min(reader.position, last), workspaces=workspaces))


def place(db: Database, name: str, job: int) -> Place:
    if not (row := _PLACE.row(db, of=job, name=storable(name))):
        return Place()
    shown, seen = (Cursor.parse(row[key], job) if row[key] else None for key in ("shown", "seen"))
    return Place(shown, seen, row["told"], row["trouble"])


def save_place(db: Database, name: str, job: int, new: Place) -> None:
    """Store a place, unless its job has been deleted meanwhile."""
    if records.exists(db, job):
        cursors = {"shown": new.shown and str(new.shown), "seen": new.seen and str(new.seen)}
        _SAVE_PLACE.run(db, job=job, reader=storable(name), **new._asdict() | cursors)


def in_trouble(db: Database, name: str) -> list[int]:
    return [job for (job,) in _IN_TROUBLE.rows(db, name=storable(name))]


def jobs_with_events(db: Database, name: str, workspaces: list[str], after: int) -> dict[int, int]:
    """Find the jobs whose later events may concern a reader, each with the first of those. It may find too many."""
    given_texts = {"quoted_name": json.dumps(name), "workspaces": storable("\n".join(workspaces))}
    return {row["job"]: row["id"] for row in _WITH_EVENTS.rows(db, after=after, **given_texts)}
