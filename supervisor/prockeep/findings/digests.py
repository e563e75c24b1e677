"""Digests of stored output. Each reads its whole range, so a long one belongs in a worker process."""

from collections.abc import Iterable, Iterator

from prockeep.findings.digest.batches import LineBlock
from prockeep.findings.digest.layout import Digest, lay_out
from prockeep.findings.digest.ranking import rank
from prockeep.findings.digest.survey import survey
from prockeep.model import requests
from prockeep.model.cursors import Cursor
from prockeep.model.jobs import State
from prockeep.model.record import Record
from prockeep.model.requests import DEFAULT_MAX_CHARS, Budgeted
from prockeep.model.results.pages import Page
from prockeep.store.db.statements import Database
from prockeep.store.jobs import journal, records
from prockeep.store.output import shown
from prockeep.store.output.blocks import blocks
from prockeep.store.output.log import Log
from prockeep.store.output.reads import first_lines, select_part
from prockeep.store.output.sources import ALL, Filter
from prockeep.text.budgets import Budget

_CHARS_AFTER_SUCCESS = 2000
_HEADER_CHARS = 150


def line_blocks(log: Log, start: int, end: int | None = None, wanted: Filter = ALL) -> Iterator[LineBlock]:
    for block in blocks(shown.forwards(log, start, end, wanted)):
        yield LineBlock(block.pieces[0].line, block.text if block.text.endswith(b"\n") else block.text + b"\n")


def budget_for(request: Budgeted, record: Record, is_asked_for: bool, budget: Budget | None = None) -> Budget:
    """Size a digest. A job that has passed needs less, unless the caller asked for a digest of some size."""
    budget = budget or Budget.of(request, DEFAULT_MAX_CHARS)
    size = budget.size
    if record.state is State.EXITED and record.exit_code == 0 and not (is_asked_for and request.max_chars):
        size = min(size, _CHARS_AFTER_SUCCESS)
    return budget._replace(size=max(size // 2, size - _HEADER_CHARS) if request.brief else size)


def digest_of(lines: Iterable[LineBlock], budget: Budget) -> Digest:
    found = survey(lines)
    return lay_out(rank(found.candidates), found, budget)


def digest_from(db: Database, job: int, start: int, budget: Budget) -> Digest:
    return digest_of(line_blocks(Log.of(db, job), start), budget)


def read_digest(db: Database, log: Log, request: requests.Read) -> Page:
    """Digest a part of the output: by default, all of the last attempt's."""
    job, record = log.job, records.get(db, log.job)
    goes_forward = bool(request.cursor or request.from_line)
    cursor, end, wanted, _ = select_part(db, log, request, request.tail, None)
    is_placed = goes_forward or request.tail is not None or request.attempt or request.since or request.until_time
    start = cursor.offset if is_placed else journal.start_of_attempt(db, job, record.attempt)
    if goes_forward and request.tail is not None:
        end = max((piece.end for piece in first_lines(log.pieces(start, end, wanted), request.tail)), default=start)
    digest = digest_of(line_blocks(log, start, end, wanted), budget_for(request, record, is_asked_for=True))
    return Page(
        job=record.shown(log.tip.lines),
        first_line=next((piece.line for piece in log.pieces(start, end, wanted)), log.tip.lines + 1),
        cursor=str(log.end_cursor() if end is None else Cursor(job, end)),
        more=False,
        dropped_bytes=log.dropped(start, end),
        shown_lines=digest.shown_lines,
        output=digest.text,
    )
