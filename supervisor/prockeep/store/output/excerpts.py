"""Fitting output into a budget: an excerpt of its start and its end for a reply, or a page for a read."""

import time
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from prockeep.model.cursors import Cursor, Shown
from prockeep.model.jobs import job_id
from prockeep.model.output import Form, Piece, Stream
from prockeep.model.units import format_time
from prockeep.terminal.echo.inputs import Echo
from prockeep.text.budgets import Budget
from prockeep.text.markers import omission, set_apart
from prockeep.text.reading import Joiner, Reader, lines_backwards, lines_of

_READING_S = 1.0  # of CPU time, for each end: megabytes of a spinner may leave a few characters
_ROOM_FOR_ADVICE = 200  # a smaller budget gets the short marker
_ROOM_FOR_A_CURSOR = 500

STAMP_CHARS = len(format_time(0)) + 1


class Excerpt(NamedTuple):
    text: str
    omitted_lines: int  # in whole or in part


class _Part(NamedTuple):
    piece: Piece
    text: str


def excerpt(
    reader: Reader, forwards: Iterable[Piece], backwards: Iterable[Piece], budget: Budget, echo: Echo
) -> Excerpt:
    """Take as much output as fits a budget.

    `forwards` and `backwards` are the same pieces, of which only the two ends are ever read.
    """
    give_up_at = time.thread_time() + _READING_S
    job, parts, room = job_id(reader.cursor.job), [], budget.size
    for part in _unseen(reader, forwards, echo, give_up_at):
        parts.append(part)
        if len(part.text) > room or (room := room - budget.cost(part.text)) < 0 or time.thread_time() > give_up_at:
            break
    else:
        return Excerpt("".join(part.text for part in parts), 0)
    room = budget.size - budget.cost(_marker(job, 10**9, 2 * 10**9, budget) + "\n")
    head, first_cut, shown = _head(parts, budget, int(room * (1 - budget.share_of_end)))
    cursor = None
    if head and not head.endswith("\n"):  # only a cursor can go on within a line
        places = {Stream.STDOUT: Shown(), Stream.STDERR: Shown(), first_cut.stream: Shown.of(shown)}
        cursor = Cursor(reader.cursor.job, first_cut.offset, *places.values())
        room -= len(_marker(job, 10**9, 2 * 10**9, budget, cursor)) - len(_marker(job, 10**9, 2 * 10**9, budget))
    tail, last_cut = _tail(reader, backwards, first_cut, budget, room - budget.cost(head))
    marker = _marker(job, first_cut.line, last_cut.line, budget, cursor)
    text = head + ("\n" if head and not head.endswith("\n") else "") + marker + tail
    return Excerpt(budget.end_of(text, budget.size), last_cut.line - first_cut.line + 1)


def _unseen(reader: Reader, pieces: Iterable[Piece], echo: Echo, give_up_at: float) -> Iterator[_Part]:
    joiner, piece = Joiner(), None
    for piece in lines_of(pieces):
        missing = piece.offset - reader.offset
        notice = f"[... {missing:,} bytes are no longer stored ...]\n" if missing > 0 else ""
        row = reader.row(piece)
        reader.advance(row)
        if (text := notice + echo.without(row)) or time.thread_time() > give_up_at:
            yield _Part(piece, joiner.add(piece.stream, text))
    if piece and piece.form is not Form.UNFINISHED and (text := echo.held()):
        yield _Part(piece, joiner.add(piece.stream, text))


def _head(parts: list[_Part], budget: Budget, room: int) -> tuple[str, Piece, str]:
    """Return the start that fits, the first piece that is not wholly in it, and what it has of that piece."""
    taken: list[str] = []
    whole_room = room
    for part in parts:
        if len(text := set_apart(part.text)) > room or budget.cost(text) > room:
            break
        taken.append(text)
        room -= budget.cost(text)
    begun = budget.start_of(part.text, room - 1) if room > whole_room // 2 else ""  # a long line is divided
    return "".join(taken) + set_apart(begun), part.piece, begun


def _tail(reader: Reader, pieces: Iterable[Piece], limit: Piece, budget: Budget, room: int) -> tuple[str, Piece]:
    """Return the end that fits, and the last piece that is not wholly in it."""
    taken: list[str] = []
    whole_room, later, give_up_at = room, None, time.thread_time() + _READING_S
    for piece in lines_backwards(pieces):
        if later and piece.end < later.offset:  # a gap, which the marker covers
            return "".join(reversed(taken)), piece._replace(line=max(limit.line, later.line - 1))
        if time.thread_time() > give_up_at:
            return "".join(reversed(taken)), piece
        text = set_apart(reader.row(piece).text)
        if later and later.stream != piece.stream and piece.form in (Form.UNFINISHED, Form.OPEN):
            text += "\n"
        if piece[:3] == limit[:3] or len(text) > room or budget.cost(text) > room:
            if room > whole_room // 2:  # a long line would otherwise leave the reply almost empty
                taken.append(budget.end_of(text, room))
            return "".join(reversed(taken)), piece
        taken.append(text)
        room, later = room - budget.cost(text), piece
    return "".join(reversed(taken)), limit


def _marker(job: str, first: int, last: int, budget: Budget, cursor: Cursor | None = None) -> str:
    if budget.size < _ROOM_FOR_ADVICE:
        return omission(first, last)
    name, value = ("cursor", cursor) if cursor and budget.size >= _ROOM_FOR_A_CURSOR else ("from_line", first)
    advice = f"read job={job} {name}={value}, or: prockeep logs {job} --{name.replace('_', '-')} {value}"
    return omission(first, last, advice)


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
