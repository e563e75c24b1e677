"""`diff`: what one run printed that another did not."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from prockeep.findings import baselines
from prockeep.findings.digest.batches import LineBlock
from prockeep.findings.digest.layout import lay_out
from prockeep.findings.digest.ranking import WORTH_SHOWING, rank
from prockeep.findings.digest.survey import survey
from prockeep.findings.digests import budget_for, digest_of, digested, line_blocks
from prockeep.findings.finding import Label
from prockeep.findings.pairing import new_lines_of
from prockeep.findings.verdicts import runs, verdict
from prockeep.model import requests
from prockeep.model.errors import bad_argument
from prockeep.model.record import Record
from prockeep.model.results.base import Baseline
from prockeep.model.results.runs import Diff
from prockeep.store.db.statements import Database
from prockeep.store.jobs import journal, records
from prockeep.store.jobs.facts import AttemptId
from prockeep.store.output.log import Log
from prockeep.store.output.sources import ALL, Filter
from prockeep.text.budgets import Budget


def runs_to_compare(
    db: Database, request: requests.DiffQuery, workspace: str | None
) -> tuple[Record, AttemptId | None]:
    """Find the job of a `diff`, and the run to compare it with: the last good one, or else the one before."""
    record = records.get(db, records.resolve(db, request.job, workspace))
    own = AttemptId(record.id, record.attempt)
    if request.other is not None:
        other = records.get(db, records.resolve(db, request.other, workspace))
        if other.id == record.id:
            hint = "name another by its id, or none for the last good run"
            raise bad_argument(f"both runs are {record.label}", hint)
        return record, AttemptId(other.id, other.attempt)
    was_ready = record.failed and baselines.ready_at(db, own)
    if was_ready and baselines.compared(db, own, own).changed_count:  # it has reloaded an edit, and died of it
        return record, own
    run = runs.find(db, own)
    fallback = own if was_ready else next((each.id for each in run.earlier(1)), None) if run else None
    return record, baselines.last_good_run(db, record) or fallback


def diff(db: Database, request: requests.DiffQuery, workspace: str | None) -> Diff:
    record, other = runs_to_compare(db, request, workspace)
    own, log = AttemptId(record.id, record.attempt), Log.of(db, record.id)
    start = journal.start_of_attempt(db, *own)
    judged = verdict.judge(db, record, other=other if request.other else None)
    budget, dropped = budget_for(request, verdict=judged.verdict), log.dropped(start)
    if other is None:
        baseline, new_lines = None, None
        digest = digest_of(line_blocks(log, start), budget, digested(record, bool(request.max_chars)))
    else:
        baseline, budget = _share(baselines.compared(db, other, own), budget)
        other_log = Log.of(db, other.job)
        bounds = journal.attempt_bounds(db, *other) if other.attempt else (0, 0)
        while_good = Filter(until=baselines.ready_at(db, own) or 0) if other == own else ALL
        new = new_lines_of(partial(line_blocks, log, start), partial(line_blocks, other_log, *bounds, while_good))
        if judged.verdict and (judged.verdict.since.job, judged.verdict.since.attempt) == (baseline.job, other.attempt):
            for each in judged.diagnostics:  # of several that are equal, the verdict knows best which is the new one
                lines = range(each.line, each.line + each.lines)
                new.update(lines) if judged.labels[each.line] is Label.NEW else new.difference_update(lines)
        found = survey(_only(new, line_blocks(log, start)) if new else [])
        digest = lay_out(rank(found.candidates, least=WORTH_SHOWING), found, budget, fills_gaps=False)
        new_lines, dropped = len(new), dropped + other_log.dropped(*bounds) * (other != own)
    return Diff(
        job=record.shown(log.tip.lines),
        other=baseline,
        new_lines=new_lines,
        shown_lines=digest.shown_lines,
        dropped_bytes=dropped,
        verdict=judged.verdict,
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


def _only(numbers: set[int], blocks: Iterable[LineBlock]) -> Iterator[LineBlock]:
    """Make all other lines blank, so that these keep their numbers."""
    for block in blocks:
        count = block.text.count(b"\n")
        if numbers.isdisjoint(range(block.first_line, block.first_line + count)):
            yield block._replace(text=b"\n" * count)
            continue
        lines = enumerate(block.text.split(b"\n")[:-1], block.first_line)
        yield block._replace(text=b"".join(line + b"\n" if number in numbers else b"\n" for number, line in lines))
