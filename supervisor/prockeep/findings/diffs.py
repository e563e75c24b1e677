"""`diff`: what one run printed that another did not."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from zlib import crc32

from prockeep.findings import baselines
from prockeep.findings.digest.batches import LineBlock
from prockeep.findings.digest.layout import lay_out
from prockeep.findings.digest.ranking import WORTH_SHOWING, rank
from prockeep.findings.digest.survey import survey
from prockeep.findings.digests import budget_for, digest_of, digested, line_blocks
from prockeep.model import requests
from prockeep.model.errors import bad_argument
from prockeep.model.record import Record
from prockeep.model.results.base import Baseline
from prockeep.model.results.runs import Diff
from prockeep.store.db.statements import Database
from prockeep.store.jobs import journal, records
from prockeep.store.jobs.facts import AttemptId
from prockeep.store.output.log import Log
from prockeep.text.budgets import Budget
from prockeep.text.roles import Role, pattern_of
from prockeep.text.templates import template

_TIMESTAMP_LEFT = "\ufeff#[] "  # only one of the runs may have had timestamps


def runs_to_compare(
    db: Database, request: requests.DiffQuery, workspace: str | None
) -> tuple[Record, AttemptId | None]:
    """Find the job of a `diff`, and the run to compare it with. That is None if it has no good run."""
    record = records.get(db, records.resolve(db, request.job, workspace))
    if request.other is None:
        return record, baselines.last_good_run(db, record)
    other = records.get(db, records.resolve(db, request.other, workspace))
    if other.id == record.id:
        raise bad_argument(f"both runs are {record.label}", "name another by its id, or none for the last good run")
    return record, AttemptId(other.id, other.attempt)


def diff(db: Database, request: requests.DiffQuery, workspace: str | None) -> Diff:
    record, other = runs_to_compare(db, request, workspace)
    log, start = Log.of(db, record.id), journal.start_of_attempt(db, record.id, record.attempt)
    budget, dropped = budget_for(request), log.dropped(start)
    if other is None:
        baseline, new_lines = None, None
        digest = digest_of(line_blocks(log, start), budget, digested(record, bool(request.max_chars)))
    else:
        baseline, budget = _share(baselines.compared(db, other, record), budget)
        other_log = Log.of(db, other.job)
        bounds = journal.attempt_bounds(db, *other) if other.attempt else (0, 0)
        new = NewLines(line_blocks(other_log, *bounds))
        found = survey(new.of(line_blocks(log, start)))
        found = found if new.count else survey([])
        digest = lay_out(rank(found.candidates, least=WORTH_SHOWING), found, budget, fills_gaps=False)
        new_lines, dropped = new.count, dropped + other_log.dropped(*bounds)
    return Diff(
        job=record.shown(log.tip.lines),
        other=baseline,
        new_lines=new_lines,
        shown_lines=digest.shown_lines,
        dropped_bytes=dropped,
        output=digest.text,
    )


def _share(baseline: Baseline, budget: Budget) -> tuple[Baseline, Budget]:
    """Let the changed files have up to a fifth of the budget."""
    if not baseline.changed_files:
        return baseline, budget
    listed, used = list[str](), 0
    for path in baseline.changed_files:
        if used + (cost := budget.cost(f"{path}, ")) > budget.size // 5:
            break
        listed.append(path)
        used += cost
    return replace(baseline, changed_files=listed), budget._replace(size=budget.size - used)


def _keys(block: LineBlock) -> list[int]:
    """Hash each line's template, so that a million of them fit in memory. The length makes a clash rarer."""
    templates = template(block.text.decode()).split("\n")[:-1]
    for index in pattern_of(Role.BAD_NUMBER).matching_lines(block.text):
        templates[index] += "!"
    return [crc32(key := each.strip(_TIMESTAMP_LEFT).encode()) | len(key) << 32 for each in templates]


class NewLines:
    """Knows the templates of one run's lines, and counts the lines of another that have none of them."""

    def __init__(self, other: Iterable[LineBlock]) -> None:
        self.count = 0
        self._known = {0, *(key for block in other for key in _keys(block))}

    def of(self, blocks: Iterable[LineBlock]) -> Iterator[LineBlock]:
        """Yield the blocks with each known line made blank, so that the others keep their numbers."""
        for block in blocks:
            pairs = zip(block.text.split(b"\n"), _keys(block), strict=False)
            lines = [b"" if key in self._known else line for line, key in pairs]
            self.count += len(lines) - lines.count(b"")
            yield block._replace(text=b"\n".join(lines) + b"\n")
