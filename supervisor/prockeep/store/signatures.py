"""Signatures: a bitmap of the hashed 4-grams in a chunk, by which a search skips it."""

from prockeep.text.literals import Required

VERSION = 1
GRAM = 4
MULTIPLIER = 0x9E3779B1
_MAX_GRAMS = 32  # of one literal; more rule out nothing further


def fold(text: bytes) -> bytes:
    """Case folding, after which the Turkish i's agree too: regex engines pair them differently."""
    if text.isascii():
        return text.lower()
    return text.decode().casefold().replace("ı", "i").replace("\u0307", "").encode()


def _hashes(literal: str) -> list[int]:
    data = fold(literal.encode(errors="replace"))
    starts = range(len(data) - GRAM + 1)
    grams = (data[at : at + GRAM] for at in reversed(starts[:: len(starts) // _MAX_GRAMS + 1]))
    return [int.from_bytes(gram, "little") * MULTIPLIER & 0xFFFFFFFF for gram in grams]


class Sieve:
    """Says which signatures rule a pattern out."""

    def __init__(self, required: Required) -> None:
        clauses = ([_hashes(literal) for literal in clause] for clause in required)
        self._clauses = [clause for clause in clauses if all(clause)]

    @property
    def is_useful(self) -> bool:
        return bool(self._clauses)

    def admits(self, bits: bytes) -> bool:
        shift = 32 - (len(bits) * 8 - 1).bit_length()
        for clause in self._clauses:
            for hashes in clause:
                for value in hashes:
                    if not bits[value >> shift + 3] >> (value >> shift & 7) & 1:
                        break
                else:
                    break
            else:
                return False
        return True
