"""Blocks: many signatures of one size, stored byte by byte, so that a search reads only the bytes that it tests.

Column N holds byte N of every signature. A stripe is as many whole columns as fit a page of the database. A chunk
names its place by its slot, so deleting it leaves a hole in the block until that is written again.
"""

import json
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import NamedTuple

from sqlalchemy import delete, insert, select

from prockeep.store.db.statements import Database, Statement, all_given, given, given_list
from prockeep.store.db.tables import signature_blocks, signature_stripes
from prockeep.store.search.signatures import VERSION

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
