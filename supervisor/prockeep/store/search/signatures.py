"""Signatures: a bitmap of the hashed 4-grams in a chunk, by which a search skips it."""

from collections.abc import Callable

from prockeep.text.literals import Required

VERSION = 1
GRAM = 4
MULTIPLIER = 0x9E3779B1
MOST_BYTES = 8 << 10
_MAX_GRAMS = 32  # of one literal; more rule out nothing further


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
