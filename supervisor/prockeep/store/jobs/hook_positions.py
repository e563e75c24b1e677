"""How far each hook has followed its job: to an event's id, or for `on_output` to a line."""

from sqlalchemy import insert, select

from prockeep.store.db.statements import Database, Statement, all_given, given
from prockeep.store.db.tables import hook_positions
from prockeep.store.jobs import records

_GET = Statement(
    select(hook_positions.c.position).where(hook_positions.c.job == given("of"), hook_positions.c.hook == given("key"))
)
_SET = Statement(insert(hook_positions).prefix_with("OR REPLACE").values(all_given(hook_positions.c.keys())))


def load(db: Database, job: int, hook: str) -> int:
    return int(_GET.value(db, of=job, key=hook) or 0)


def save(db: Database, job: int, hook: str, position: int) -> None:
    if records.exists(db, job):
        _SET.run(db, job=job, hook=hook, position=position)
