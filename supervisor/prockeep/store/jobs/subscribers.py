"""Where each subscriber that must miss no event stands in the stored ones."""

from sqlalchemy import insert, select

from prockeep.store.db.statements import Database, Statement, all_given, given
from prockeep.store.db.tables import events, subscribers
from prockeep.store.jobs.journal import StoredEvent, last_event

_ALL = Statement(select(subscribers))
_POSITION = Statement(select(subscribers.c.position).where(subscribers.c.name == given("subscriber")))
_SAVE = Statement(insert(subscribers).prefix_with("OR REPLACE").values(all_given(["name", "position"])))
_AFTER = Statement(select(events).where(events.c.id > given("after")).order_by(events.c.id).limit(given("count")))


def position(db: Database, name: str) -> int:
    """Return the id of the last event that a subscriber has handled. A new one begins with the oldest."""
    return int(_POSITION.value(db, subscriber=name) or 0)


def pending(db: Database, name: str, count: int) -> list[StoredEvent]:
    return [StoredEvent.of(row) for row in _AFTER.rows(db, after=position(db, name), count=count)]


def advance(db: Database, name: str, event: int) -> None:
    _SAVE.run(db, name=name, position=event)


def copy_positions(source: Database, target: Database) -> None:
    """Carry the positions into a repaired database. None may lie past its last event, whose successor is due."""
    for name, reached in _ALL.rows(source):
        advance(target, name, min(reached, last_event(target)))
