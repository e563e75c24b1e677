"""Queries that return a part of one job's output: pages, batches, replies and tails."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from prockeep.model import requests
from prockeep.model.cursors import Cursor
from prockeep.model.output import Form, Piece
from prockeep.model.results.pages import Page
from prockeep.model.results.replies import Reply
from prockeep.model.transfers import OutputBatch
from prockeep.secrets.labels import Labels
from prockeep.store.db.statements import Database
from prockeep.store.jobs import journal, records
from prockeep.store.output import screens, shown
from prockeep.store.output.excerpts import STAMP_CHARS, excerpt, fill_page
from prockeep.store.output.log import Log
from prockeep.store.output.sources import Filter
from prockeep.terminal.echo.inputs import Echo
from prockeep.text.budgets import Budget
from prockeep.text.printable import shortened
from prockeep.text.reading import Reader, lines_backwards, lines_of

_CHARS_PER_TAIL_LINE = 200
_MOST_BUDGETED_LINES = 80_000  # a longer tail gets no more room, so that the default stays within a reply's limit
_BATCH_BYTES = 1 << 20
_PIECE_COST = 200  # so that a batch of short lines is no slower to send than one of long ones
_LONGEST_TAIL_LINE = 300
_TAIL_BYTES = 4 << 20
_TAIL_SCANNED_LINES = 5000


class Selection(NamedTuple):
    cursor: Cursor
    end: int | None
    wanted: Filter
    dropped_bytes: int  # all that the reader misses, from the place that it asked for


def select_part(db: Database, log: Log, part: requests.Part, tail: int | None, budget: Budget | None) -> Selection:
    """Turn the options that choose a part of the output into a start, an end and a filter."""
    job, wanted = log.job, Filter.of(part.stream, part.since, part.until_time)
    start, end = journal.attempt_bounds(db, job, part.attempt) if part.attempt else (0, None)
    cursor = Cursor(job, start)
    if part.cursor:
        cursor = max(log.parse_cursor(part.cursor), cursor)
    elif part.from_line and part.from_line > log.tip.lines + len(log.tip.unfinished()):
        cursor = log.end_cursor()
    elif part.from_line:
        cursor = Cursor(job, max(start, log.offset_of_line(part.from_line)))
    elif tail is not None:
        return Selection(_tail_start(log, start, end, wanted, tail, budget), end, wanted, log.dropped(start, end))
    return Selection(cursor, end, wanted, log.dropped(cursor.offset, end))


def _tail_start(log: Log, start: int, end: int | None, wanted: Filter, count: int, budget: Budget | None) -> Cursor:
    """Find where the last lines begin: as many as fit, and at least one."""
    whole = reached = log.end_cursor() if end is None else Cursor(log.job, end)
    reader, room, line, lines = Reader(Cursor(log.job)), budget.size if budget else 0, 0, 0
    for piece in lines_backwards(log.backwards(start, end, wanted)):
        if piece.line != line:
            whole, line, lines = reached, piece.line, lines + 1
        if budget:
            room -= budget.cost(reader.row(piece).text) + (piece.form is Form.UNFINISHED)
        if lines > count or (budget and lines > 1 and (room < 0 or log.dropped(piece.offset, whole.offset))):
            return whole
        reached = Cursor(log.job, piece.offset)
    if lines < count and not budget:  # a batch tells only of the gaps that it meets
        return Cursor(log.job, start)
    return reached


def first_lines(pieces: Iterator[Piece], count: int | None) -> Iterator[Piece]:
    if count is None:
        yield from pieces
        return
    for piece in lines_of(pieces):
        if count <= 0:
            return
        count -= piece.lines_ended
        yield piece


def read_page(db: Database, log: Log, request: requests.Read) -> Page:
    """Read as much clean text as fits the budget: by default, the last lines."""
    goes_forward = bool(request.cursor or request.from_line)
    tail = request.tail if request.tail is not None or goes_forward else requests.DEFAULT_TAIL
    tail_chars = _CHARS_PER_TAIL_LINE * min(tail or 0, _MOST_BUDGETED_LINES)
    budget = Budget.of(request, max(requests.DEFAULT_MAX_CHARS, tail_chars))
    stamped = Budget(budget.size, lambda text: budget.cost(text) + STAMP_CHARS * request.timestamps)
    cursor, end, wanted, dropped = select_part(db, log, request, tail, stamped)
    start, stop = log.stretch(cursor.offset, end)
    reader = log.reader(cursor._replace(offset=start), wanted)
    pieces = first_lines(log.pieces(start, stop, wanted), tail if goes_forward else None)
    page = fill_page(reader, pieces, budget, request.timestamps)
    bound = log.tip.size if stop is None else stop
    was_counted_out = goes_forward and tail is not None and any(log.pieces(reader.offset, bound, wanted))
    if not (page.is_full or was_counted_out):
        reader.offset = max(reader.offset, bound)
    return Page(
        job=records.show(db, log.job),
        first_line=page.first_line or log.tip.lines + 1,
        cursor=str(reader.cursor),
        more=page.is_full or was_counted_out or stop != end,
        dropped_bytes=dropped,
        output=page.text,
    )


def read_batch(db: Database, log: Log, request: requests.Output) -> OutputBatch:
    """Read the next exact pieces, up to a gap or the size of a batch."""
    is_placed = request.offset is not None or request.cursor or request.from_line
    cursor, end, wanted, _ = select_part(db, log, request, None if is_placed else request.tail, None)
    asked = cursor.offset if request.offset is None else request.offset
    start, stop = log.stretch(asked, end)
    pieces, room = [], _BATCH_BYTES
    reached = log.tip.size if stop is None else stop
    for piece in first_lines(log.pieces(start, stop, wanted), request.max_lines):
        if room <= 0 and piece.form is not Form.UNFINISHED:
            reached = piece.offset
            break
        pieces.append(piece)
        room -= len(piece.data) + _PIECE_COST
    as_shown = records.show(db, log.job)
    return OutputBatch(
        job=as_shown,
        pieces=pieces,
        cursor=str(cursor._replace(offset=start)),
        end=reached,
        more=stop != end or reached < (log.tip.size if end is None else end),
        is_last=not as_shown.live or end is not None,
        dropped_bytes=start - asked,
        final_offset=log.final_offset(wanted),
        terminal_size=screens.size_of(db, records.get(db, log.job)) if as_shown.pty else None,
    )


def make_reply(
    db: Database, log: Log, cursor: Cursor, reason: str, budget: Budget, echo: Echo, labels: Labels
) -> Reply:
    """Build a wait's reply, with an excerpt of the output after a cursor. The secrets of `labels` are put back."""
    start, reader = cursor.offset, log.reader(cursor)
    reader.labels = labels
    text = excerpt(reader, shown.forwards(log, start), shown.backwards(log, start), budget, echo)
    return Reply(
        job=records.show(db, cursor.job),
        reason=reason,
        cursor=str(log.end_cursor()),
        omitted_lines=text.omitted_lines,
        dropped_bytes=log.dropped(cursor.offset),
        output=text.text,
    )


def tail_text(log: Log, start: int, count: int) -> str:
    """Give the last lines in brief: long ones are shortened, and repeats are folded with a count."""
    reader, line = Reader(Cursor(log.job)), 0
    folded: list[tuple[str, int]] = []
    pieces = lines_backwards(shown.backwards(log, max(start, log.tip.size - _TAIL_BYTES)))
    for piece in islice(pieces, _TAIL_SCANNED_LINES):
        if piece.line == line or piece.form is Form.OVERDRAWN:
            continue
        line, text = piece.line, reader.row(piece).text.removesuffix("\n")
        if folded and folded[-1][0] == text:
            folded[-1] = (text, folded[-1][1] + 1)
        elif len(folded) == count:
            break
        elif text or piece.lines_ended:
            folded.append((text, 1))
    return "".join(
        shortened(text, _LONGEST_TAIL_LINE) + (f"  [{times} times]\n" if times > 1 and text else "\n")
        for text, times in reversed(folded)
    )
