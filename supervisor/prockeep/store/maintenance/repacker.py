"""Packing ended jobs' chunks harder. This runs in a worker process."""

from collections.abc import Iterator
from typing import NamedTuple

from zstandard import ZstdError

from prockeep.store.output.chunks import Draft, Packed, count_pieces, pack, unpack
from prockeep.store.search.indexer import signature
from prockeep.store.search.signatures import MOST_BYTES

# On CI logs, the first takes a quarter off at 3 to 10 MB a second, and the second a sixth at 60 MB a second.
_HARD_LEVEL, _LEVEL_FOR_LARGE_LOGS = 16, 9
_LARGE_LOG_BYTES = 16 << 20
_WORTH_REWRITING = 0.95
_MOST_JOINED = 4
_MOST_PIECES = 1000  # reading a single line goes through all those of its chunk


class Stored(NamedTuple):
    """A chunk as it is before repacking."""

    id: int
    job: int
    packed: Packed
    signature_bytes: int
    log_size: int


class Repacked(NamedTuple):
    """Some neighbouring chunks, and the one that takes their place."""

    old: list[Stored]
    packed: Packed | None = None  # None where they stay as they are
    signature: bytes | None = None  # of several that have been joined


def repack(chunks: list[Stored]) -> list[Repacked]:
    try:
        return [_repacked(run) for run in _joinable(chunks)]
    except ZstdError:  # a damaged one is left for `repair`
        return [Repacked([each]) for each in chunks]


def _repacked(run: list[Stored]) -> Repacked:
    pieces = [piece for each in run for piece in unpack(each.packed)]
    level = _HARD_LEVEL if run[0].log_size < _LARGE_LOG_BYTES else _LEVEL_FOR_LARGE_LOGS
    packed = pack(Draft(pieces, sum(each.packed.chunk.lines for each in run)), level)
    if len(run) > 1:
        return Repacked(run, packed, signature(packed))
    return Repacked(run, packed if packed.stored_bytes < _WORTH_REWRITING * run[0].packed.stored_bytes else None)


def _joinable(chunks: list[Stored]) -> Iterator[list[Stored]]:
    """Group neighbours that compress better as one, and whose words are few enough for one signature."""
    run = chunks[:1]
    for each in chunks[1:]:
        last, this, longer = run[-1].packed.chunk, each.packed.chunk, [*run, each]
        follows = (run[-1].job, last.end, last.width) == (each.job, this.start, this.width)
        is_small = len(longer) <= _MOST_JOINED and sum(count_pieces(one.packed) for one in longer) <= _MOST_PIECES
        if follows and is_small and all(0 < one.signature_bytes < MOST_BYTES for one in longer):
            run = longer
        else:
            yield run
            run = [each]
    yield run
