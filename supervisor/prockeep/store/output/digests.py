"""Digests of stored output. Each reads its whole range, so a long one belongs in a worker process."""

from collections.abc import Iterable, Iterator

from prockeep.model.record import Record
from prockeep.model.requests import DEFAULT_MAX_CHARS, Budgeted
from prockeep.model.states import State
from prockeep.store.db.statements import Database
from prockeep.store.output import shown
from prockeep.store.output.blocks import blocks
from prockeep.store.output.log import Log
from prockeep.store.output.sources import ALL, Filter
from prockeep.text.budgets import Budget
from prockeep.text.digest.batches import LineBlock
from prockeep.text.digest.layout import Digest, lay_out
from prockeep.text.digest.ranking import rank
from prockeep.text.digest.survey import survey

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
