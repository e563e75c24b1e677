"""Finding the chunks of ended jobs that still have capture's quick compression, and replacing them."""

import json

from sqlalchemy import delete, func, select, update

from prockeep.store.db.statements import Database, Statement, all_given, given, given_list
from prockeep.store.db.tables import chunks, jobs, logs
from prockeep.store.jobs.records import IS_ACTIVE
from prockeep.store.maintenance.repacker import Repacked, Stored
from prockeep.store.output.appending import account, replace_body
from prockeep.store.output.chunks import Chunk, Packed, Stage
from prockeep.store.output.sources import WITH_BODY, at_stage, packed_from
from prockeep.store.search.indexing import add_signature, remove_signature

_THIS, _THESE = chunks.c.id == given("chunk"), chunks.c.id.in_(given_list("ids"))
_WAITING = Statement(
    WITH_BODY.add_columns(select(logs.c.size).where(logs.c.job == chunks.c.job).scalar_subquery().label("log_size"))
    .where(*at_stage(Stage.INDEXED), chunks.c.job.not_in(select(jobs.c.id).where(IS_ACTIVE)))
    .limit(16)
)
_COUNT = Statement(select(func.count()).where(_THESE))
_DELETE = Statement(delete(chunks).where(_THESE))
_FINISH = Statement(update(chunks).where(_THIS).values(stage=int(Stage.FINAL)))
_RESHAPE = Statement(update(chunks).where(_THIS).values(all_given([*Chunk._fields, "stored_bytes"])))


def waiting(db: Database) -> list[Stored]:
    rows = ((row, packed_from(row)) for row in _WAITING.rows(db))
    return [
        Stored(row["id"], row["job"], packed, row["stored_bytes"] - packed.stored_bytes, row["log_size"])
        for row, packed in rows
    ]


def store_repacked(db: Database, done: list[Repacked]) -> None:
    for old, packed, signature in done:
        if _COUNT.value(db, ids=json.dumps([each.id for each in old])) == len(old):  # else retention has taken one
            _FINISH.run(db, chunk=old[0].id)
            if packed:
                _replace(db, old, packed, signature)


def _replace(db: Database, old: list[Stored], packed: Packed, signature: bytes | None) -> None:
    """Put one chunk in the place of several. The first keeps its id, by which retention tells its age."""
    first, size = old[0], packed.stored_bytes + old[0].signature_bytes
    if len(old) > 1:
        _DELETE.run(db, ids=json.dumps([each.id for each in old[1:]]))
        remove_signature(db, first.id)
        if signature:
            add_signature(db, first.id, signature)
        size = packed.stored_bytes + len(signature or b"")
    _RESHAPE.run(db, chunk=first.id, stored_bytes=size, **packed.chunk._asdict())
    replace_body(db, first.id, packed)
    account(db, first.job, size - sum(each.packed.stored_bytes + each.signature_bytes for each in old))
