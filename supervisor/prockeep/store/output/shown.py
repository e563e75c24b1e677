"""A job's output less what its terminal no longer shows."""

from collections.abc import Iterator
from functools import partial

from prockeep.model.output import Piece
from prockeep.store.output.log import Log
from prockeep.store.output.sources import ALL, Filter
from prockeep.text.overdrawn import HELD_BYTES, SCREEN_SWITCH, still_shown

_LONGEST_SESSION_BYTES = 16 << 20  # of a full-screen program, as far as we look back for its start


def forwards(log: Log, start: int, end: int | None = None, wanted: Filter = ALL) -> Iterator[Piece]:
    """Yield the pieces between two offsets, without what the terminal has drawn over."""
    return still_shown(log.pieces(start, end, wanted), partial(_is_in_full_screen, log, start))


def backwards(log: Log, start: int) -> Iterator[Piece]:
    """Yield the pieces from the end. Only the last of them are looked at for redraws."""
    pieces, last = log.backwards(start), list[Piece]()
    if log.tip.width:  # only a terminal draws over what it has shown
        for piece in pieces:
            last.append(piece)
            if log.tip.size - piece.offset > HELD_BYTES:
                break
    if last:
        yield from reversed(list(still_shown(reversed(last), partial(_is_in_full_screen, log, last[-1].offset))))
    yield from pieces


def _is_in_full_screen(log: Log, offset: int) -> bool:
    for piece in log.backwards(max(0, offset - _LONGEST_SESSION_BYTES), offset):
        if switches := SCREEN_SWITCH.findall(piece.data):
            return bool(switches[-1] == b"h")
    return False
