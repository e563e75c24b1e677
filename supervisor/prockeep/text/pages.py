"""A page of output: as much as fits, with nothing left out."""

from collections.abc import Iterable
from typing import NamedTuple

from prockeep.model.output import Piece
from prockeep.model.units import format_time
from prockeep.text.budgets import Budget
from prockeep.text.reading import Joiner, Reader, lines_of

STAMP_CHARS = len(format_time(0)) + 1


class PageText(NamedTuple):
    text: str
    first_line: int | None
    is_full: bool


def fill_page(reader: Reader, pieces: Iterable[Piece], budget: Budget, timestamps: bool = False) -> PageText:
    """Fill a page, and leave the reader after it. Only a line that is longer than a whole page is divided."""
    parts: list[str] = []
    joiner, room, first_line = Joiner(), budget.size, None
    for piece in lines_of(pieces):
        row = reader.row(piece)
        if text := row.unseen:
            first_line = first_line or piece.line
            stamp = format_time(piece.time) + " " if timestamps and joiner.open_stream != piece.stream else ""
            room -= budget.cost(joiner.lead(piece.stream) + stamp)
            if len(text) > room or (cost := budget.cost(text)) > room:
                if not parts:
                    text = budget.start_of(text, room) or text[0]
                    parts.append(stamp + text)
                    reader.advance(row, upto=row.start + len(text))
                return PageText("".join(parts), first_line, is_full=True)
            room -= cost
            parts.append(joiner.add(piece.stream, stamp + text))
        reader.advance(row)
    return PageText("".join(parts), first_line, is_full=False)
