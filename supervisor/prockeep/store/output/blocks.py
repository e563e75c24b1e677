"""Stored pieces as blocks of whole, clean lines."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from prockeep.model.output import Form, Piece, runs
from prockeep.text.clean import clean_bytes

LONGEST_SEARCHED_LINE = 32 << 20  # a longer line is searched in parts of this size
_OVERLAP = 16 << 10  # between those parts, so that a match across the cut is found


class Block(NamedTuple):
    """Whole clean lines of one stream, and the pieces in which they end."""

    text: bytes
    pieces: list[Piece]


def blocks(pieces: Iterable[Piece]) -> Iterator[Block]:
    """Clean pieces in bulk. A line that is stored in several pieces comes whole."""
    begun: list[bytes] = []
    last: Piece | None = None
    for run in runs(pieces):
        first = run[0]
        if first.form is Form.OVERDRAWN:
            continue
        if begun and last and (last.line != first.line or sum(map(len, begun)) > LONGEST_SEARCHED_LINE):
            yield Block(b"".join(begun), [last])
            begun = [begun[-1][-_OVERLAP:].decode(errors="ignore").encode()] if last.line == first.line else []
        data = b"".join(piece.data for piece in run)
        begun.append(clean_bytes(data, first.width, unfinished=first.form is Form.UNFINISHED))
        last = first
        if first.form is not Form.OPEN:
            if first.form in (Form.CLOSED, Form.BROKEN):  # such a line has ended without a newline
                begun.append(b"\n")
            text, begun = b"".join(begun), []
            yield Block(text, run)
    if begun and last:
        yield Block(b"".join(begun), [last])
