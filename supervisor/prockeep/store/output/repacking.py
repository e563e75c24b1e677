"""Finding the chunks of ended jobs that still have capture's quick compression, and replacing their bodies."""

from sqlalchemy import select, update

from prockeep.store.db.statements import Database, Statement, all_given, given
from prockeep.store.db.tables import bodies, chunks, jobs, logs
from prockeep.store.jobs.records import IS_ACTIVE
from prockeep.store.output.appending import account
from prockeep.store.output.chunks import Packed, Stage
from prockeep.store.output.log import WITH_BODY, at_stage, packed_from

# On CI logs, the first takes a fifth off at 6 MB a second, and the second a sixth at 60 MB a second.
_HARD_LEVEL, _LEVEL_FOR_LARGE_LOGS = 15, 9
_LARGE_LOG_BYTES = 16 << 20

_WAITING = Statement(
    WITH_BODY.add_columns(select(logs.c.size).where(logs.c.job == chunks.c.job).scalar_subquery().label("log_size"))
    .where(*at_stage(Stage.INDEXED), chunks.c.job.not_in(select(jobs.c.id).where(IS_ACTIVE)))
    .limit(8)
)
_MARK = Statement(
    update(chunks)
    .where(chunks.c.id == given("chunk"))
    .values(stage=int(Stage.FINAL), stored_bytes=chunks.c.stored_bytes - given("saved"))
    .returning(chunks.c.job)
)
_REPLACE = Statement(update(bodies).where(bodies.c.chunk == given("of")).values(all_given(["spans", "body"])))


def waiting(db: Database) -> dict[int, tuple[Packed, int]]:
    """Give some chunks by id, each with the level of compression that it is worth."""
    return {
        row["id"]: (packed_from(row), _HARD_LEVEL if row["log_size"] < _LARGE_LOG_BYTES else _LEVEL_FOR_LARGE_LOGS)
        for row in _WAITING.rows(db)
    }


def store_repacked(db: Database, old: dict[int, tuple[Packed, int]], new: dict[int, Packed]) -> None:
    for chunk, (before, _) in old.items():
        after = new.get(chunk, before)
        job = _MARK.value(db, chunk=chunk, saved=(saved := before.stored_bytes - after.stored_bytes))
        if job is not None and saved:  # retention may have taken the chunk meanwhile
            _REPLACE.run(db, of=chunk, spans=after.spans, body=after.body)
            account(db, job, -saved)
