"""A signature is stored, so at each size it must have just the bits that earlier releases gave it."""

import random

import pytest

from prockeep.model.output import Form, Piece, Stream
from prockeep.search.signatures import MULTIPLIER, signature
from prockeep.store.output.chunks import Draft, pack


def by_definition(text, size):
    hashes = {int.from_bytes(text[at : at + 4], "little") * MULTIPLIER % 2**32 for at in range(len(text) - 3)}
    return sum(1 << bit for bit in {each * 8 * size >> 32 for each in hashes}).to_bytes(size, "little")


def fill(bits):
    return int.from_bytes(bits).bit_count() / (8 * len(bits))


@pytest.mark.parametrize("size", [0, 2, 3, 4, 9, 10, 11, 500, 9000, 200_000])
@pytest.mark.parametrize("alphabet", [b"ab", b"0123456789abcdef \n", bytes(range(32, 65)) + bytes(range(91, 127))])
def test_a_signature_has_the_bit_of_each_gram_and_no_other(size, alphabet):
    text = bytes(random.Random(size).choices(alphabet, k=size)) + b"\n"
    packed = pack(Draft([Piece(0, 1, Stream.STDOUT, Form.LINES, 0, 0, text)], text.count(b"\n")))
    if (bits := signature(packed)) is None:
        assert fill(by_definition(text, 8192)) > 0.9
        return
    assert bits == by_definition(text, len(bits))
    wanted = 0.2 if len(bits) <= 1024 else 0.5
    assert len(bits) == 32 or fill(by_definition(text, len(bits) // 2)) > 0.9 * wanted
    assert len(bits) == 8192 or fill(bits) < 1.1 * (0.2 if len(bits) < 1024 else 0.5)
