"""Blocks: many signatures of one size, stored bit by bit, so that a search reads only the bits that it tests.

Column N holds bit N of every signature. The columns follow each other, and are cut into stripes that each fill a page
of the database. A chunk names its place by its slot, so deleting it leaves a hole until the block is written again.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from sqlalchemy import delete, func, insert, select, update

from prockeep.search.indexing import remove_signature
from prockeep.search.signatures import VERSION
from prockeep.store.db.statements import Database, Statement, all_given, given
from prockeep.store.db.tables import SLOTS, chunks, signature_blocks, signature_stripes, signatures
from prockeep.store.output.chunks import Stage

# A search pays for each block, but other writes wait while one is written: for the largest, about a fifth of a second.
MOST_MEMBERS, MOST_BYTES = 16_384, 4 << 20
_LEAST_MEMBERS = 4
_GROWTH = 4  # a block is merged only if it grows by a quarter, so each signature is rewritten only a few times
_STRIPE_BYTES = 4040
_STRIPES = 1 << 12  # a stripe's id is its block's times this, plus its number

_BETWEEN = signature_stripes.c.id.between(given("first"), given("last"))
_ADD = Statement(insert(signature_blocks).values(all_given(["version", "size", "count", "oldest_job", "newest_job"])))
_ADD_STRIPE = Statement(insert(signature_stripes).values(all_given(["id", "bits"])))
_DELETE = Statement(delete(signature_blocks).where(signature_blocks.c.id == given("block")))
_DELETE_STRIPES = Statement(delete(signature_stripes).where(_BETWEEN))
_READ_STRIPES = Statement(select(signature_stripes.c.bits).where(_BETWEEN).order_by(signature_stripes.c.id))

BLOCKS = select(signature_blocks.c.id, signature_blocks.c.size, signature_blocks.c.count).where(
    signature_blocks.c.version == VERSION
)
_BY_ID = Statement(BLOCKS.where(signature_blocks.c.id == given("block")))
_OF_SIZE = Statement(BLOCKS.where(signature_blocks.c.size == given("size")).order_by(signature_blocks.c.count))
_WITH_HOLES = Statement(BLOCKS.where(signature_blocks.c.holes > 0).limit(1))
_HOLE_BYTES = Statement(select(func.total(signature_blocks.c.holes * signature_blocks.c.size)))

_SIZE, _IS_CURRENT = func.length(signatures.c.bits).label("size"), signatures.c.version == VERSION
_LOOSE_SIZES = Statement(select(_SIZE, func.count()).where(_IS_CURRENT).group_by(_SIZE))
_LOOSE = Statement(
    select(chunks.c.id, chunks.c.job, signatures.c.bits)
    .join_from(signatures, chunks)
    .where(_IS_CURRENT, given("size") == _SIZE)
    .order_by(signatures.c.chunk)
    .limit(given("count"))
)
_MEMBERS = Statement(
    select(chunks.c.id, chunks.c.job, chunks.c.slot).where(chunks.c.slot.between(given("first"), given("last")))
)
_PLACE = Statement(update(chunks).where(chunks.c.id == given("chunk")).values(slot=given("place")))

SignatureReader = Callable[[int], bytes | None]


class SignatureBlock(NamedTuple):
    id: int
    size: int  # of each signature
    members: int

    @property
    def first_slot(self) -> int:
        return self.id * SLOTS

    @property
    def column_bytes(self) -> int:
        return -(-self.members // 8)

    def read(self, db: Database, start: int, end: int) -> bytes:
        """Read a range of its bytes."""
        first, last = (self.id * _STRIPES + at // _STRIPE_BYTES for at in (start, end - 1))
        stripes = b"".join([row[0] for row in _READ_STRIPES.rows(db, first=first, last=last)])
        return stripes[start % _STRIPE_BYTES :][: end - start]

    def column(self, db: Database, bit: int) -> int:
        """Read one bit of every signature, as the bits of one number."""
        return int.from_bytes(self.read(db, bit * self.column_bytes, (bit + 1) * self.column_bytes), "little")

    def signatures(self, db: Database) -> list[bytes]:
        data, width = self.read(db, 0, 8 * self.size * self.column_bytes), self.column_bytes
        return _transposed([data[at : at + width] for at in range(0, len(data), width)])[: self.members]


def _transposed(rows: Sequence[bytes]) -> list[bytes]:
    """Make bit M of row N into bit N of row M.

    Every eighth row goes into one big integer, so that a shift and a mask move a bit of all their bytes at once.
    """
    size, width = len(rows[0]), -(-len(rows) // 8)
    lanes = [int.from_bytes(b"".join(rows[lane::8]), "little") for lane in range(8)]
    ones, transposed = int.from_bytes(b"\1" * size * width), [b""] * (8 * size)
    for bit in range(8):
        plane = sum((each >> bit & ones) << lane for lane, each in enumerate(lanes)).to_bytes(size * width, "little")
        transposed[bit::8] = [plane[index::size] for index in range(size)]
    return transposed


def _add(db: Database, signatures: list[bytes], jobs: list[int]) -> SignatureBlock:
    size, count, columns = len(signatures[0]), len(signatures), b"".join(_transposed(signatures))
    added = _ADD.run(db, version=VERSION, size=size, count=count, oldest_job=min(jobs), newest_job=max(jobs))
    block = SignatureBlock(added.lastrowid or 0, size, count)
    for stripe, at in enumerate(range(0, len(columns), _STRIPE_BYTES), block.id * _STRIPES):
        _ADD_STRIPE.run(db, id=stripe, bits=columns[at : at + _STRIPE_BYTES])
    return block


def _remove(db: Database, block: SignatureBlock) -> None:
    _DELETE_STRIPES.run(db, first=block.id * _STRIPES, last=(block.id + 1) * _STRIPES - 1)
    _DELETE.run(db, block=block.id)


def signature_reader(db: Database) -> SignatureReader:
    """Return a function that gives the signature in a slot. None if its block has been replaced meanwhile."""

    @lru_cache(16)  # neighbouring chunks lie in a block or two of each size
    def read(block: int) -> list[bytes] | None:
        row = _BY_ID.row(db, block=block)
        return SignatureBlock._make(row).signatures(db) if row else None

    return lambda slot: found[slot % SLOTS] if (found := read(slot // SLOTS)) else None


class Gathering(NamedTuple):
    """One block to write."""

    size: int
    replaces: list[SignatureBlock]


def _capacity(size: int) -> int:
    return min(MOST_MEMBERS, MOST_BYTES // size)


def next_of_loose(db: Database, expects_more: bool = False) -> Gathering | None:
    """Choose a block to write for loose signatures. It takes in the smaller blocks, so that blocks stay few."""
    for size, count in _LOOSE_SIZES.rows(db):
        if count >= (_capacity(size) if expects_more else _LEAST_MEMBERS):
            merged, total = [], count
            for block in map(SignatureBlock._make, _OF_SIZE.rows(db, size=size)):
                if block.members <= min(_GROWTH * total, _capacity(size) - total):
                    merged.append(block)
                    total += block.members
            return Gathering(size, merged)
    return None


def next_with_holes(db: Database) -> Gathering | None:
    row = _WITH_HOLES.row(db)
    return Gathering(row["size"], [SignatureBlock._make(row)]) if row else None


def gather(db: Database, gathering: Gathering) -> None:
    """Write one block, from what is left of the blocks that it replaces and as many loose signatures as fit."""
    members = [member for block in gathering.replaces for member in _members(db, block)]
    for block in gathering.replaces:
        _remove(db, block)
    for chunk, job, bits in _LOOSE.rows(db, size=gathering.size, count=_capacity(gathering.size) - len(members)):
        members.append((chunk, job, bits))
        remove_signature(db, chunk, may_be_in_block=False)
    if members:
        ids, jobs, bits = map(list, zip(*sorted(members), strict=True))
        for slot, chunk in enumerate(ids, start=_add(db, bits, jobs).first_slot):
            _PLACE.run(db, chunk=chunk, place=slot)


def _members(db: Database, block: SignatureBlock) -> Iterable[tuple[int, int, bytes]]:
    """List the chunks that are still in a block, each with its job and its signature."""
    rows = _MEMBERS.rows(db, first=block.first_slot, last=block.first_slot + SLOTS - 1)
    stored = block.signatures(db) if rows else []
    return ((chunk, job, stored[slot % SLOTS]) for chunk, job, slot in rows)


def discard_all(db: Database) -> None:
    """Delete all blocks. A supervisor that opens the database indexes their chunks again."""
    Statement(update(chunks).where(chunks.c.slot.is_not(None)).values(slot=None, stage=int(Stage.SEALED))).run(db)
    for table in (signature_stripes, signature_blocks):
        Statement(delete(table)).run(db)


def hole_bytes(db: Database) -> int:
    """Count the bytes that deleted chunks still take in blocks, and that gathering is about to free."""
    return int(_HOLE_BYTES.value(db))
