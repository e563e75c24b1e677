"""Which chunks still need a signature, and storing one."""

from contextlib import closing

from sqlalchemy import case, delete, insert, update

from prockeep.search.signatures import VERSION
from prockeep.store.db.statements import Database, Statement, all_given, given
from prockeep.store.db.tables import chunks, signatures
from prockeep.store.output.appending import account
from prockeep.store.output.chunks import Packed, Stage
from prockeep.store.output.sources import WITH_BODY, at_stage, packed_from

_SMALLEST_REPACKED = 8 << 10
_BATCH_CHUNKS, _BATCH_BYTES = 2000, 8 << 20

_WAITING = Statement(WITH_BODY.where(*at_stage(Stage.SEALED)).limit(_BATCH_CHUNKS))
_NEXT_STAGE = case((chunks.c.size < _SMALLEST_REPACKED, int(Stage.FINAL)), else_=int(Stage.INDEXED))
_MARK = Statement(
    update(chunks)
    .where(chunks.c.id == given("chunk"))
    .values(stage=_NEXT_STAGE, stored_bytes=chunks.c.stored_bytes + given("added"))
    .returning(chunks.c.job)
)
_ADD = Statement(insert(signatures).values(all_given(["chunk", "version", "bits"])))
_DELETE = Statement(delete(signatures).where(signatures.c.chunk == given("chunk")))
_LEAVE_BLOCK = Statement(update(chunks).where(chunks.c.id == given("chunk")).values(slot=None))


def waiting(db: Database) -> dict[int, Packed]:
    """Fetch some of the chunks that have not been indexed yet, by id."""
    found, room = {}, _BATCH_BYTES
    with closing(_WAITING.run(db)) as rows:
        for row in rows:
            found[row["id"]] = packed_from(row)
            if (room := room - row["size"]) <= 0:
                break
    return found


def store_signatures(db: Database, built: dict[int, bytes | None]) -> None:
    """Mark chunks as indexed, and store the signature of each that has one."""
    for chunk, bits in built.items():
        job = _MARK.value(db, chunk=chunk, added=len(bits or b""))
        if job is not None and bits:  # retention may have taken the chunk meanwhile
            add_signature(db, chunk, bits)
            account(db, job, len(bits))


def add_signature(db: Database, chunk: int, bits: bytes) -> None:
    _ADD.run(db, chunk=chunk, version=VERSION, bits=bits)


def remove_signature(db: Database, chunk: int, may_be_in_block: bool = True) -> None:
    """Delete a chunk's signature.

    Without `may_be_in_block`, only a loose one is deleted. A backup from before there were blocks needs that, since it
    has no slots to clear.
    """
    _DELETE.run(db, chunk=chunk)
    if may_be_in_block:
        _LEAVE_BLOCK.run(db, chunk=chunk)
