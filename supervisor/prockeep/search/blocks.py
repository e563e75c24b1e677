"""Blocks: many signatures of one size, stored byte by byte, so that a search reads only the bytes that it tests.

Column N holds byte N of every signature. A stripe is as many whole columns as fit a page of the database. A chunk
names its place by its slot, so deleting it leaves a hole in the block until that is written again.
"""

import json
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import NamedTuple

from sqlalchemy import delete, func, insert, select, update

from prockeep.search.indexing import remove_signature
from prockeep.search.signatures import MOST_BYTES, VERSION
from prockeep.store.db.statements import Database, Statement, all_given, given, given_list
from prockeep.store.db.tables import chunks, signature_blocks, signature_stripes, signatures

SLOTS = 256  # of a block; a chunk's slot is its block's id times this, plus its place
CAPACITY = 252  # 16 columns then fill a stripe

_STRIPE_BYTES = 4040
_STRIPES = 1024  # a stripe's id is its block's times this, plus its number

_OF_BLOCK = signature_stripes.c.id.between(given("first"), given("first") + _STRIPES - 1)
_ADD = Statement(insert(signature_blocks).values(all_given(signature_blocks.c.keys()[1:])))
_ADD_STRIPE = Statement(insert(signature_stripes).values(all_given(["id", "bits"])))
_DELETE = Statement(delete(signature_blocks).where(signature_blocks.c.id == given("block")))
_DELETE_STRIPES = Statement(delete(signature_stripes).where(_OF_BLOCK))
_ALL_STRIPES = Statement(select(signature_stripes.c.bits).where(_OF_BLOCK).order_by(signature_stripes.c.id))
_SOME_STRIPES = Statement(select(signature_stripes).where(signature_stripes.c.id.in_(given_list("ids"))))

BLOCKS = select(signature_blocks.c.id, signature_blocks.c.size, signature_blocks.c.count).where(
    signature_blocks.c.version == VERSION
)
_BY_ID = Statement(BLOCKS.where(signature_blocks.c.id == given("block")))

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


class SignatureBlock(NamedTuple):
    id: int
    size: int  # of each signature
    members: int

    @property
    def first_slot(self) -> int:
        return self.id * SLOTS

    @property
    def stripe_columns(self) -> int:
        return _STRIPE_BYTES // self.members


def add(db: Database, signatures: list[bytes], jobs: list[int]) -> SignatureBlock:
    """Store signatures of one size as a new block."""
    size, count, joined = len(signatures[0]), len(signatures), b"".join(signatures)
    added = _ADD.run(db, version=VERSION, size=size, count=count, oldest_job=min(jobs), newest_job=max(jobs))
    block = SignatureBlock(added.lastrowid or 0, size, count)
    columns, step = [joined[index::size] for index in range(size)], block.stripe_columns
    for number, first in enumerate(range(0, size, step)):
        _ADD_STRIPE.run(db, id=block.id * _STRIPES + number, bits=b"".join(columns[first : first + step]))
    return block


def remove(db: Database, block: SignatureBlock) -> None:
    _DELETE_STRIPES.run(db, first=block.id * _STRIPES)
    _DELETE.run(db, block=block.id)


def read_signatures(db: Database, block: SignatureBlock) -> dict[int, bytes]:
    """Read a whole block, by slot."""
    columns = b"".join(row[0] for row in _ALL_STRIPES.rows(db, first=block.id * _STRIPES))
    return {block.first_slot + place: columns[place :: block.members] for place in range(block.members)}


def signature_reader(db: Database) -> Callable[[int], bytes | None]:
    """Return a function that gives the signature in a slot. None if its block has been replaced meanwhile."""

    @lru_cache(8)
    def read(block: int) -> dict[int, bytes]:
        row = _BY_ID.row(db, block=block)
        return read_signatures(db, SignatureBlock._make(row)) if row else {}

    return lambda slot: read(slot // SLOTS).get(slot) or None


def read_columns(db: Database, block: SignatureBlock, indexes: Iterable[int]) -> Callable[[int], bytes]:
    """Read some columns, and return a function that gives one by its index."""
    first, step, count = block.id * _STRIPES, block.stripe_columns, block.members
    ids = json.dumps([first + index // step for index in indexes])
    stripes: dict[int, bytes] = dict(map(tuple, _SOME_STRIPES.rows(db, ids=ids)))
    return lambda index: stripes[first + index // step][index % step * count : (index % step + 1) * count]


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
            by_slot = read_signatures(db, old)
            members += [(chunk, job, by_slot[slot]) for chunk, job, slot in rows]
        remove(db, old)
    for chunk, job, bits in _LOOSE.rows(db, size=gathering.size, count=CAPACITY - len(members)):
        members.append((chunk, job, bits))
        remove_signature(db, chunk, may_be_in_block=False)
    if members:
        ids, jobs, bits = map(list, zip(*members, strict=True))
        for slot, chunk in enumerate(ids, start=add(db, bits, jobs).first_slot):
            _PLACE.run(db, chunk=chunk, place=slot)


def hole_bytes(db: Database) -> int:
    """Count the bytes that deleted chunks still take in blocks, and that gathering is about to free."""
    return int(_HOLE_BYTES.value(db))
