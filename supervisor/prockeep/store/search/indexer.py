"""Building signatures. This runs in a worker process."""

from zstandard import ZstdError

from prockeep.model.output import Form, joined, runs
from prockeep.store.output.chunks import Packed, unpack
from prockeep.store.search.signatures import GRAM, MULTIPLIER, fold
from prockeep.text.clean import clean_bytes

_BYTES_PER_BIT = 4
_MAX_BITS = 1 << 16
_MAX_FILL = 0.9  # random data sets nearly every bit, and rules nothing out


def signatures(chunks: dict[int, Packed]) -> dict[int, bytes | None]:
    return {chunk: _signature(packed) for chunk, packed in chunks.items()}


def _signature(packed: Packed) -> bytes | None:
    import numpy  # the supervisor imports this module to name the task, and should not pay for numpy

    try:
        pieces = [joined(run) for run in runs(unpack(packed)) if run[0].form is not Form.OVERDRAWN]
    except ZstdError:  # a search that meets it names the damage
        return None
    text = fold(b"\n".join(clean_bytes(piece.data, piece.width) for piece in pieces))
    power = (min(max(len(text) // _BYTES_PER_BIT, 64), _MAX_BITS) - 1).bit_length()
    bits = numpy.zeros(1 << power, dtype=bool)
    for phase in range(min(GRAM, len(text))):
        grams = numpy.frombuffer(text, "<u4", (len(text) - phase) // GRAM, phase)
        bits[grams * numpy.uint32(MULTIPLIER) >> numpy.uint32(32 - power)] = True
    return None if bits.mean() > _MAX_FILL else numpy.packbits(bits, bitorder="little").tobytes()
