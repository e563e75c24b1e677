"""Gathering loose signatures into blocks, and closing the holes that deleted chunks leave."""

from typing import NamedTuple

from sqlalchemy import func, select, update

from prockeep.store.db.statements import Database, Statement, given
from prockeep.store.db.tables import chunks, signature_blocks, signatures
from prockeep.store.search import blocks
from prockeep.store.search.blocks import BLOCKS, CAPACITY, SLOTS, SignatureBlock
from prockeep.store.search.indexing import remove_signature
from prockeep.store.search.signatures import MOST_BYTES, VERSION

ROOM_NEEDED = CAPACITY * MOST_BYTES
_GROWTH = 4  # a block is written again only if it grows by a quarter, so each signature is rewritten only a few times

_SIZE, _IS_CURRENT = func.length(signatures.c.bits), signatures.c.version == VERSION
_FIRST = select(_SIZE.label("size")).where(_IS_CURRENT).limit(16 * CAPACITY).subquery()
_LOOSE_SIZES = Statement(select(_FIRST.c.size, func.count()).group_by(_FIRST.c.size))
_LOOSE = Statement(
    select(chunks.c.id, chunks.c.job, signatures.c.bits)
    .join_from(signatures, chunks)
    .where(_IS_CURRENT, given("size") == _SIZE)
    .order_by(signatures.c.chunk)
    .limit(given("count"))
)
_WITH_ROOM = Statement(
    BLOCKS.where(signature_blocks.c.size == given("size"), signature_blocks.c.count < given("capacity"))
    .order_by(signature_blocks.c.count)
    .limit(1)
)
_IS_MEMBER = chunks.c.slot.between(signature_blocks.c.id * SLOTS, signature_blocks.c.id * SLOTS + SLOTS - 1)
_HOLES = signature_blocks.c.count - select(func.count()).where(_IS_MEMBER).correlate(signature_blocks).scalar_subquery()
_WITH_HOLES = Statement(BLOCKS.where(_HOLES > 0).limit(1))
_HOLE_BYTES = Statement(select(func.total(_HOLES * signature_blocks.c.size)).select_from(signature_blocks))
_MEMBERS = Statement(
    select(chunks.c.id, chunks.c.job, chunks.c.slot).where(chunks.c.slot.between(given("first"), given("last")))
)
_PLACE = Statement(update(chunks).where(chunks.c.id == given("chunk")).values(slot=given("place")))


class Gathering(NamedTuple):
    """One block to write."""

    size: int
    replaces: SignatureBlock | None


def next_gathering(db: Database, only_full: bool = False) -> Gathering | None:
    """Choose the next block to write: one that has holes, or else one for loose signatures.

    With `only_full`, loose signatures wait until they fill a block, since more are about to come.
    """
    if row := _WITH_HOLES.row(db):
        return Gathering(row["size"], SignatureBlock._make(row))
    for size, count in _LOOSE_SIZES.rows(db):
        row = _WITH_ROOM.row(db, size=size, capacity=CAPACITY)
        block = SignatureBlock._make(row) if row else None
        members = block.members if block else 0
        if count >= (CAPACITY if only_full else 2 + members // _GROWTH):
            return Gathering(size, block)
    return None


def gather(db: Database, gathering: Gathering) -> None:
    """Write one block, from what is left of the block that it replaces and as many loose signatures as fit."""
    members: list[tuple[int, int, bytes]] = []
    if old := gathering.replaces:
        if rows := _MEMBERS.rows(db, first=old.first_slot, last=old.first_slot + SLOTS - 1):
            by_slot = blocks.read_signatures(db, old)
            members += [(chunk, job, by_slot[slot]) for chunk, job, slot in rows]
        blocks.remove(db, old)
    for chunk, job, bits in _LOOSE.rows(db, size=gathering.size, count=CAPACITY - len(members)):
        members.append((chunk, job, bits))
        remove_signature(db, chunk, may_be_in_block=False)
    if members:
        ids, jobs, bits = map(list, zip(*members, strict=True))
        for slot, chunk in enumerate(ids, start=blocks.add(db, bits, jobs).first_slot):
            _PLACE.run(db, chunk=chunk, place=slot)


def hole_bytes(db: Database) -> int:
    """Count the bytes that deleted chunks still take in blocks, and that gathering is about to free."""
    return int(_HOLE_BYTES.value(db))
