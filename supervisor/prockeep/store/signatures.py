"""Signatures: a bitmap of the hashed 4-grams in a chunk, by which a search skips it."""

from prockeep.text.literals import Required

VERSION = 1
GRAM = 4
MULTIPLIER = 0x9E3779B1
_MAX_GRAMS = 32  # of one literal; more rule out nothing further

_Probes = list[list[list[tuple[int, int]]]]  # for each literal of each clause, the bytes and bits to test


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
        self._probes: dict[int, _Probes] = {}

    @property
    def is_useful(self) -> bool:
        return bool(self._clauses)

    def admits(self, bits: bytes) -> bool:
        """In plain loops: this runs for every chunk."""
        for clause in self._probes.get(len(bits)) or self._plan(len(bits)):
            for literal in clause:
                for index, mask in literal:
                    if not bits[index] & mask:
                        break
                else:
                    break
            else:
                return False
        return True

    def _plan(self, size: int) -> _Probes:
        shift = 32 - (size * 8 - 1).bit_length()
        self._probes[size] = [
            [[(value >> shift + 3, 1 << (value >> shift & 7)) for value in hashes] for hashes in clause]
            for clause in self._clauses
        ]
        return self._probes[size]
