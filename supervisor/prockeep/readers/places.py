"""The stored readers, each one's place in each job, and how an answer moves those."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import delete, func, insert, or_, select

from prockeep.model import events as kinds
from prockeep.model.cursors import Cursor, Place, Showing
from prockeep.model.errors import NoticeKind
from prockeep.model.jobs import State, number_of
from prockeep.store.db.statements import Database, Statement, all_given, given, storable
from prockeep.store.db.tables import events, jobs, places, readers
from prockeep.store.jobs import journal, records
from prockeep.store.output.log import Log

NEWSWORTHY = (
    kinds.Started,
    kinds.AttemptEnded,
    kinds.Ended,
    kinds.Unhealthy,
    kinds.NotReady,
    kinds.ErrorsPrinted,
    kinds.Warned,
)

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
    return Place(Cursor.parse(row["shown"], job) if row["shown"] else None, row["told"], row["trouble"])


def save_place(db: Database, name: str, job: int, new: Place) -> None:
    """Store a place, unless its job has been deleted meanwhile."""
    if records.exists(db, job):
        _SAVE_PLACE.run(db, job=job, reader=storable(name), **new._asdict() | {"shown": new.shown and str(new.shown)})


def in_trouble(db: Database, name: str) -> list[int]:
    return [job for (job,) in _IN_TROUBLE.rows(db, name=storable(name))]


def jobs_with_events(db: Database, name: str, workspaces: list[str], after: int) -> dict[int, int]:
    """Find the jobs whose later events may concern a reader, each with the first of those. It may find too many."""
    given_texts = {"quoted_name": json.dumps(name), "workspaces": storable("\n".join(workspaces))}
    return {row["job"]: row["id"] for row in _WITH_EVENTS.rows(db, after=after, **given_texts)}


class Move(NamedTuple):
    """A change of one place. What is None stays as it is."""

    shown: Cursor | None = None
    told: int | None = None
    trouble: str | None = None  # goes with `told`

    def applied_to(self, place: Place) -> Place:
        place = place._replace(shown=_later(place.shown, self.shown))
        return place if self.told is None else place._replace(told=max(place.told, self.told), trouble=self.trouble)


def _later(old: Cursor | None, new: Cursor | None) -> Cursor | None:
    return old if new is None or (old and old.offset > new.offset) else new


def moves_of(db: Database, reader: StoredReader, shown: Iterable[Showing]) -> dict[int, Move]:
    """Work out how an answer moves a reader's places, leaving out what the reader has already."""
    moves = {}
    for showing in shown:
        job, number = showing.job, number_of(showing.job)
        before = place(db, reader.name, number)
        move = _output_move(db, showing, before)
        if not job.live and (told := journal.last_event_if_over(db, number, job.attempt)):
            if not showing.is_only_listed or told <= reader.workspaces.get(job.workspace, 0):  # or it gets a notice
                move = move._replace(told=told, trouble=before.trouble)
        elif showing.call and job.state == State.BACKOFF and not job.crash_loop:  # it has crashed at once
            move = move._replace(told=journal.last_event(db, number), trouble=NoticeKind.FAILED)
        elif showing.call == "restart" and before.trouble:  # the reader has seen to it
            events = journal.events_after(db, number, before.told)
            errors = (
                each.id - 1
                for each in events
                if isinstance(each.event, kinds.ErrorsPrinted) and each.event.attempt == job.attempt
            )
            move = move._replace(told=next(errors, journal.last_event(db, number)))
        if move.applied_to(before) != before:
            moves[number] = move
    return moves


def _output_move(db: Database, showing: Showing, before: Place) -> Move:
    job = number_of(showing.job)
    if showing.page:
        first_line, end = showing.page
        start = before.shown.offset if before.shown else journal.start_of_attempt(db, job, showing.job.attempt)
        if end.offset >= start and end != before.shown and (log := Log.if_present(db, job)):
            return Move(shown=end if log.offset_of_line(first_line) <= start else None)
    return Move(shown=showing.caught_up_to or (None if before.shown else showing.begins_at))
