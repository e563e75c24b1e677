"""A signature is stored, so it must stay bit for bit what earlier releases built."""

import random

import pytest

from prockeep.model.output import Form, Piece, Stream
from prockeep.search.signatures import MULTIPLIER, signature
from prockeep.store.output.chunks import Draft, pack


def by_definition(text):
    power = (min(max(len(text) // 2, 64), 65536) - 1).bit_length()
    hashes = {int.from_bytes(text[at : at + 4], "little") * MULTIPLIER % 2**32 for at in range(len(text) - 3)}
    while power > 6 and len({each >> (33 - power) for each in hashes}) <= 2 ** (power - 2):
        power -= 1
    bits = {each >> (32 - power) for each in hashes}
    return None if len(bits) > 0.9 * 2**power else sum(1 << bit for bit in bits).to_bytes(2**power // 8, "little")


@pytest.mark.parametrize("size", [0, 2, 3, 4, 9, 10, 11, 500, 9000, 200_000])
@pytest.mark.parametrize("alphabet", [b"ab", b"0123456789abcdef \n", bytes(range(32, 65)) + bytes(range(91, 127))])
def test_a_signature_has_the_bit_of_each_gram_and_no_other(size, alphabet):
    text = bytes(random.Random(size).choices(alphabet, k=size)) + b"\n"
    packed = pack(Draft([Piece(0, 1, Stream.STDOUT, Form.LINES, 0, 0, text)], text.count(b"\n")))
    assert signature(packed) == by_definition(text)
