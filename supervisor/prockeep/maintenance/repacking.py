"""Packing the chunks of ended jobs harder. A worker process does the packing."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from sqlalchemy import delete, func, select, update

from prockeep.search.indexing import add_signature, remove_signature
from prockeep.search.signatures import MOST_BYTES, signature
from prockeep.store.db.compression import ZstdError
from prockeep.store.db.statements import Database, Statement, all_given, given, given_list
from prockeep.store.db.tables import chunks, jobs, logs
from prockeep.store.jobs.records import IS_ACTIVE
from prockeep.store.output.appending import account, replace_body
from prockeep.store.output.chunks import Chunk, Draft, Packed, Stage, count_pieces, pack, unpack
from prockeep.store.output.sources import WITH_BODY, at_stage, packed_from

# On CI logs, the first takes a quarter off at 3 to 10 MB a second, and the second a sixth at 60 MB a second.
_HARD_LEVEL, _LEVEL_FOR_LARGE_LOGS = 16, 9
_LARGE_LOG_BYTES = 16 << 20
_WORTH_REWRITING = 0.95
_MOST_JOINED = 4
_MOST_PIECES = 1000  # reading a single line goes through all those of its chunk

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


class Stored(NamedTuple):
    """A chunk as it is before repacking."""

    id: int
    job: int
    packed: Packed
    signature_bytes: int
    log_size: int


class Repacked(NamedTuple):
    """Some neighbouring chunks, and the one that takes their place."""

    old: list[Stored]
    packed: Packed | None = None  # None where they stay as they are
    signature: bytes | None = None  # of several that have been joined


def repack(chunks: list[Stored]) -> list[Repacked]:
    try:
        return [_repacked(run) for run in _joinable(chunks)]
    except ZstdError:  # a damaged one is left for `repair`
        return [Repacked([each]) for each in chunks]


def _repacked(run: list[Stored]) -> Repacked:
    pieces = [piece for each in run for piece in unpack(each.packed)]
    level = _HARD_LEVEL if run[0].log_size < _LARGE_LOG_BYTES else _LEVEL_FOR_LARGE_LOGS
    packed = pack(Draft(pieces, sum(each.packed.chunk.lines for each in run)), level)
    if len(run) > 1:
        return Repacked(run, packed, signature(packed))
    return Repacked(run, packed if packed.stored_bytes < _WORTH_REWRITING * run[0].packed.stored_bytes else None)


def _joinable(chunks: list[Stored]) -> Iterator[list[Stored]]:
    """Group neighbours that compress better as one, and whose words are few enough for one signature."""
    run = chunks[:1]
    for each in chunks[1:]:
        last, this, longer = run[-1].packed.chunk, each.packed.chunk, [*run, each]
        follows = (run[-1].job, last.end, last.width) == (each.job, this.start, this.width)
        is_small = len(longer) <= _MOST_JOINED and sum(count_pieces(one.packed) for one in longer) <= _MOST_PIECES
        if follows and is_small and all(0 < one.signature_bytes < MOST_BYTES for one in longer):
            run = longer
        else:
            yield run
            run = [each]
    yield run


def waiting(db: Database) -> list[Stored]:
    rows = ((row, packed_from(row)) for row in _WAITING.rows(db))
    return [
        Stored(row["id"], row["job"], packed, row["stored_bytes"] - packed.stored_bytes, row["log_size"])
        for row, packed in rows
    ]


def store_repacked(db: Database, done: list[Repacked]) -> None:
    for old, packed, bits in done:
        if _COUNT.value(db, ids=json.dumps([each.id for each in old])) == len(old):  # else retention has taken one
            _FINISH.run(db, chunk=old[0].id)
            if packed:
                _replace(db, old, packed, bits)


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
