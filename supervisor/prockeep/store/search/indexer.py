"""Building signatures. This runs in a worker process."""

from zstandard import ZstdError

from prockeep.model.output import Form, joined, runs
from prockeep.store.output.chunks import Packed, unpack
from prockeep.store.search.signatures import GRAM, MOST_BYTES, MULTIPLIER, fold
from prockeep.text.clean import clean_bytes

_BYTES_PER_BIT = 2  # at the least
_LEAST_BITS = 64
_WANTED_FILL = 0.5  # a signature is halved for as long as no more of its bits are set
_MAX_FILL = 0.9  # random data sets nearly every bit, and rules nothing out


def signatures(chunks: dict[int, Packed]) -> dict[int, bytes | None]:
    return {chunk: signature(packed) for chunk, packed in chunks.items()}


def signature(packed: Packed) -> bytes | None:
    """Build a chunk's signature. None if it would rule nothing out, or the chunk is damaged."""
    import numpy  # the supervisor imports this module to name the task, and should not pay for numpy

    try:
        pieces = [joined(run) for run in runs(unpack(packed)) if run[0].form is not Form.OVERDRAWN]
    except ZstdError:  # a search that meets it names the damage
        return None
    text = fold(b"\n".join(clean_bytes(piece.data, piece.width) for piece in pieces))
    power = (min(max(len(text) // _BYTES_PER_BIT, _LEAST_BITS), 8 * MOST_BYTES) - 1).bit_length()
    bits = numpy.zeros(1 << power, dtype=bool)
    for phase in range(min(GRAM, len(text))):
        grams = numpy.frombuffer(text, "<u4", (len(text) - phase) // GRAM, phase)
        bits[grams * numpy.uint32(MULTIPLIER) >> numpy.uint32(32 - power)] = True
    while len(bits) > _LEAST_BITS and (halved := bits[::2] | bits[1::2]).mean() <= _WANTED_FILL:
        bits = halved
    return None if bits.mean() > _MAX_FILL else numpy.packbits(bits, bitorder="little").tobytes()
