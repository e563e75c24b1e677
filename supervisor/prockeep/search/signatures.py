"""Signatures: a bitmap of the hashed 4-grams in a chunk, by which a search skips it."""

import sys
from array import array
from collections.abc import Callable

from prockeep.model.output import Form, joined, runs
from prockeep.store.db.compression import ZstdError
from prockeep.store.output.chunks import Packed, unpack
from prockeep.text.clean import clean_bytes
from prockeep.text.literals import Required

VERSION = 1
GRAM = 4
MULTIPLIER = 0x9E3779B1
MOST_BYTES = 8 << 10
_MAX_GRAMS = 32  # of one literal; more rule out nothing further

_BYTES_PER_BIT = 2  # at the least
_LEAST_BITS = 64
_WANTED_FILL = 0.5  # a signature is halved for as long as no more of its bits are set
_MAX_FILL = 0.9  # random data sets nearly every bit, and rules nothing out


_ONE = ord("1")


def fold(text: bytes) -> bytes:
    """Fold case, so that the Turkish i's agree too: regex engines pair them differently."""
    if text.isascii():
        return text.lower()
    return text.decode().casefold().replace("ı", "i").replace("\u0307", "").encode()


def _hashes(literal: str) -> list[int]:
    """Hash the 4-grams of a literal. Of a long one, an even sample is enough."""
    data = fold(literal.encode(errors="replace"))
    starts = range(len(data) - GRAM + 1)
    step = len(starts) // _MAX_GRAMS + 1
    grams = (data[at : at + GRAM] for at in reversed(starts[::step]))
    return [int.from_bytes(gram, "little") * MULTIPLIER & 0xFFFFFFFF for gram in grams]


class SignatureFilter:
    """Tells from a chunk's signature whether the chunk may match a pattern."""

    def __init__(self, required: Required) -> None:
        clauses = ([_hashes(literal) for literal in clause] for clause in required)
        self._clauses = [clause for clause in clauses if all(clause)]

    @property
    def is_useful(self) -> bool:
        return bool(self._clauses)

    def tested_bytes(self, size: int) -> set[int]:
        """List the bytes of a signature of this size that `admitted` may ask for."""
        shift = _shift(size)
        return {(value >> shift) // 8 for clause in self._clauses for hashes in clause for value in hashes}

    def admits(self, signature: bytes) -> bool:
        return self.admitted(lambda index: signature[index : index + 1], len(signature), 1) == b"\1"

    def admitted(self, column: Callable[[int], bytes], size: int, count: int) -> bytes:
        """Test `count` signatures of one `size`. The result has a byte for each, which is 1 if its chunk may match.

        `column(N)` gives byte N of every signature. Read as one big integer, a column lets a single `&` test the same
        bit in all of them.
        """
        shift, verdicts = _shift(size), int.from_bytes(b"\1" * count)
        for clause in self._clauses:
            any_literal = 0
            for hashes in clause:
                has_all = verdicts
                for value in hashes:
                    position = value >> shift
                    has_all &= int.from_bytes(column(position // 8)) >> (position % 8)
                    if not has_all:
                        break
                any_literal |= has_all
            verdicts = any_literal
        return verdicts.to_bytes(count)


def _shift(size: int) -> int:
    """Return how far a hash is shifted to give its bit in a signature of this size. Its highest bits count."""
    return 32 - (size * 8 - 1).bit_length()


def signatures(chunks: dict[int, Packed]) -> dict[int, bytes | None]:
    return {chunk: signature(packed) for chunk, packed in chunks.items()}


def signature(packed: Packed) -> bytes | None:
    """Build a chunk's signature. None if it would rule nothing out, or the chunk is damaged."""
    try:
        pieces = [joined(run) for run in runs(unpack(packed)) if run[0].form is not Form.OVERDRAWN]
    except ZstdError:  # a search that meets it names the damage
        return None
    text = fold(b"\n".join(clean_bytes(piece.data, piece.width) for piece in pieces))
    power = (min(max(len(text) // _BYTES_PER_BIT, _LEAST_BITS), 8 * MOST_BYTES) - 1).bit_length()
    digits = bytearray(b"0" * (1 << power))  # one for each bit
    for position in _top_halves(text):
        digits[position >> (16 - power)] = _ONE
    while len(digits) > _LEAST_BITS:
        halved = int(digits[::2], 2) | int(digits[1::2], 2)
        if halved.bit_count() > _WANTED_FILL * len(digits) / 2:
            break
        digits = bytearray(f"{halved:0{len(digits) // 2}b}".encode())
    bits = int(digits[::-1], 2)
    return None if bits.bit_count() > _MAX_FILL * len(digits) else bits.to_bytes(len(digits) // 8, "little")


def _top_halves(text: bytes) -> set[int]:
    """Return the highest 16 bits of the hash of each 4-gram.

    A loop over the grams would take five times as long. So every eighth gram gets eight bytes of one big integer, and
    a single multiplication hashes them all.
    """
    found: set[int] = set()
    whole, lanes = int.from_bytes(text, "little"), len(text) // 8 + 1
    mask = int.from_bytes(b"\xff\xff\xff\xff\0\0\0\0" * lanes, "little")
    for phase in range(8):
        products = array("H", ((whole >> 8 * phase & mask) * MULTIPLIER).to_bytes(8 * lanes, "little"))
        if sys.byteorder == "big":
            products.byteswap()
        found.update(products[1::4][: len(range(phase, len(text) - GRAM + 1, 8))])
    return found
