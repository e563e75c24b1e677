"""Signatures: a bitmap of the hashed 4-grams in a chunk, by which a search skips it."""

import sys
from array import array
from collections.abc import Callable

from prockeep.model.output import Form, joined, runs
from prockeep.store.db.compression import ZstdError
from prockeep.store.output.chunks import Packed, TextKind, unpack
from prockeep.text.clean import clean_bytes
from prockeep.text.literals import Required

VERSION = 1
GRAM = 4
MULTIPLIER = 0x9E3779B1
MOST_BYTES = 8 << 10
_MAX_GRAMS = 32  # of one literal; more rule out nothing further

_MOST_HALVINGS = 8
_WANTED_FILL = 0.5  # a signature is halved for as long as no more of its bits are set
_SPARSE_BYTES, _SPARSE_FILL = 1 << 10, 0.2  # small chunks are so many that each must pass for a match far more seldom
_MAX_FILL = 0.9  # random data sets nearly every bit, and rules nothing out

_ONE = ord("1")


def fold(text: bytes) -> bytes:
    """Fold case, so that the Turkish i's agree too: regex engines pair them differently."""
    if text.isascii():
        return text.lower()
    return text.decode().casefold().replace("ı", "i").replace("\u0307", "").encode()


def _hashes(literal: str) -> list[int]:
    """Hash the 4-grams of a literal. Of a long one, an even sample is enough.

    Those that do not overlap come first, since together they rule out the most.
    """
    data = fold(literal.encode(errors="replace"))
    starts = range(len(data) - GRAM + 1)
    step = len(starts) // _MAX_GRAMS + 1
    grams = (data[at : at + GRAM] for at in sorted(starts[::step], key=lambda at: at % GRAM))
    return [int.from_bytes(gram, "little") * MULTIPLIER & 0xFFFFFFFF for gram in grams]


class SignatureFilter:
    """Tells from a chunk's signature whether the chunk may match a pattern."""

    def __init__(self, required: Required) -> None:
        clauses = ([_hashes(literal) for literal in clause] for clause in required)
        self._clauses = [clause for clause in clauses if all(clause)]

    @property
    def is_useful(self) -> bool:
        return bool(self._clauses)

    def admits(self, signature: bytes) -> bool:
        return bool(self.admitted(lambda bit: signature[bit // 8] >> bit % 8, len(signature), 1))

    def admitted(self, column: Callable[[int], int], size: int, count: int) -> int:
        """Test `count` signatures of one `size`. The result has a bit for each, which is set if its chunk may match.

        `column(N)` gives bit N of every signature, so a single `&` tests them all.
        """
        shift, verdicts = _shift(size), (1 << count) - 1
        for clause in self._clauses:
            any_literal = 0
            for hashes in clause:
                has_all = verdicts
                for value in hashes:
                    if not has_all:
                        break
                    has_all &= column(value >> shift)
                any_literal |= has_all
            verdicts = any_literal
        return verdicts


def _shift(size: int) -> int:
    """Return how far a hash is shifted to give its bit in a signature of this size. Its highest bits count."""
    return 32 - (size * 8 - 1).bit_length()


def signature(packed: Packed) -> bytes | None:
    """Build a chunk's signature. None if it would rule nothing out, or the chunk is damaged."""
    if packed.chunk.texture == TextKind.OPEN:
        return None
    try:
        pieces = [joined(run) for run in runs(unpack(packed)) if run[0].form is not Form.OVERDRAWN]
    except ZstdError:  # a search that meets it names the damage
        return None
    positions = _top_halves(fold(b"\n".join(clean_bytes(piece.data, piece.width) for piece in pieces)))
    if (fill := len(positions) / (8 * MOST_BYTES)) > _MAX_FILL:
        return None
    halvings = _halvings(fill)
    digits = bytearray(b"0" * (8 * MOST_BYTES >> halvings))  # one for each bit
    for position in positions:
        digits[position >> halvings] = _ONE
    return int(digits[::-1], 2).to_bytes(len(digits) // 8, "little")


def signatures(chunks: dict[int, Packed]) -> dict[int, bytes | None]:
    return {chunk: signature(packed) for chunk, packed in chunks.items()}


def _halvings(fill: float) -> int:
    """Say how often a signature of the largest size can be halved, given the share of its bits that are set."""
    for done in range(_MOST_HALVINGS):
        fill = 1 - (1 - fill) ** 2
        if fill > (_SPARSE_FILL if MOST_BYTES >> done <= _SPARSE_BYTES else _WANTED_FILL):
            return done
    return _MOST_HALVINGS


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
