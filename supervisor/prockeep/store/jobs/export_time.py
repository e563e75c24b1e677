"""The moment at which an export stands. Its live jobs do not age past it."""

from sqlalchemy import func, insert, select, union_all, update

from prockeep.store.db.statements import Database, Statement, given
from prockeep.store.db.tables import events, export_time, jobs, logs, samples
from prockeep.store.jobs.records import IS_ACTIVE

_LOAD = Statement(select(export_time.c.time))
_SAVE = Statement(insert(export_time).values(time=given("moment")))
_STOP_CLOCKS = Statement(
    update(jobs)
    .where(IS_ACTIVE, jobs.c.ended_at.is_(None))
    .values(duration_s=func.max(0, given("moment") - jobs.c.started_at))
)
_FIRST_TOKEN = Statement(select(jobs.c.token).limit(1))  # an export's are empty
_TIMES = (events.c.time, samples.c.time, logs.c.stdout_at, logs.c.stderr_at)
_LATEST_OF_EACH = union_all(*(select(func.max(column).label("time")) for column in _TIMES)).subquery()
_LAST_RECORDED = Statement(select(func.max(_LATEST_OF_EACH.c.time)))


def load(db: Database) -> float | None:
    """Return None for a database that is no export."""
    moment: float | None = _LOAD.value(db)
    return moment


def save(db: Database, moment: float) -> None:
    _SAVE.run(db, moment=moment)
    _STOP_CLOCKS.run(db, moment=moment)


def estimate(db: Database) -> None:
    """Date an export of release 1.0, which does not say when it was written, by the last thing that it records."""
    if load(db) is None and _FIRST_TOKEN.value(db) == "" and (moment := _LAST_RECORDED.value(db)):
        save(db, moment)
