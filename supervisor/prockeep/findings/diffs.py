"""`diff`: what one run printed that another did not."""

from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from zlib import crc32

from prockeep.findings import baselines
from prockeep.findings.digest.batches import LineBlock
from prockeep.findings.digest.layout import lay_out
from prockeep.findings.digest.ranking import WORTH_SHOWING, rank
from prockeep.findings.digest.survey import survey
from prockeep.findings.digests import budget_for, digest_of, digested, line_blocks
from prockeep.findings.finding import Label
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
from prockeep.text.patterns import AsciiPattern
from prockeep.text.roles import Role, pattern_of
from prockeep.text.templates import without_ids, without_numbers

_TIMESTAMP_LEFT = "\ufeff#[] "  # only one of the runs may have had timestamps
_OUTCOMES = "passed|passing|failed|failing|failures?|errors?|warnings?|skipped|ignored|pending|deselected|problems?"
_NUMBERS_THAT_MATTER = (
    rf"(?i:\b\d+ (?:tests? )?(?:{_OUTCOMES})\b|\b(?:{_OUTCOMES}|tests run)[:=] ?\d)",
    r"^[#ℹ] (?:tests|pass|fail|skipped) \d|\bRan \d+ tests?\b",
    r"""(?i:\b(?:status(?:[_ ]?code)?|exit(?:ed)?(?: with)?(?: code)?|returned|signal|errno)"?[=: ]+"?\d+\b)""",
    r"""(?:HTTP(?:/[\d.]+)?"?|\b(?:GET|POST|PUT|PATCH|DELETE) \S+(?: ->)?) [1-5]\d\d\b""",
    r"(?i:\b(?:assert\w*|expected|actual|received|got|want(?:ed)?)\b\D{0,30}\d)",
)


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
        new = new_lines_of(line_blocks(log, start), line_blocks(other_log, *bounds, while_good))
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


@cache
def _number_that_matters() -> AsciiPattern:
    return AsciiPattern("|".join(_NUMBERS_THAT_MATTER))


class _Keys:
    """Two hashes of each line, so that a million fit in memory: of its template, and of its text with the numbers."""

    def __init__(self, blocks: Iterable[LineBlock]) -> None:
        self.numbers, self.rough, self.exact = array("Q"), array("Q"), array("Q")
        for block in blocks:
            masked = without_ids(block.text.decode())
            exact, templates = masked.split("\n")[:-1], without_numbers(masked).split("\n")[:-1]
            for index in pattern_of(Role.BAD_NUMBER).matching_lines(block.text):
                templates[index] += "!"
            for index in _number_that_matters().matching_lines(block.text):
                templates[index] = " ".join(exact[index].strip("=_ ").split())
            self.numbers.extend(range(block.first_line, block.first_line + len(exact)))
            self.rough.extend(map(_hash, templates))
            self.exact.extend(map(_hash, exact))


def _hash(text: str) -> int:
    """The length makes a clash rarer."""
    return crc32(key := text.strip(_TIMESTAMP_LEFT).encode()) | len(key) << 32


def new_lines_of(blocks: Iterable[LineBlock], other: Iterable[LineBlock]) -> set[int]:
    """Find the lines that another log lacks, or has less often. Among those that are alike, equal ones pair first."""
    now, before = _Keys(blocks), _Keys(other)
    surplus = Counter(now.rough) - Counter(before.rough)
    del surplus[0]  # blank lines
    equal = Counter(exact for rough, exact in zip(before.rough, before.exact, strict=True) if rough in surplus)
    unpaired = []
    for number, rough, exact in zip(now.numbers, now.rough, now.exact, strict=True):
        if rough in surplus:
            if equal[exact] > 0:
                equal[exact] -= 1
            else:
                unpaired.append((number, rough))
    new = set()
    for number, rough in reversed(unpaired):
        if surplus[rough] > 0:
            surplus[rough] -= 1
            new.add(number)
    return new


def _only(numbers: set[int], blocks: Iterable[LineBlock]) -> Iterator[LineBlock]:
    """Make all other lines blank, so that these keep their numbers."""
    for block in blocks:
        lines = enumerate(block.text.split(b"\n")[:-1], block.first_line)
        yield block._replace(text=b"".join(line + b"\n" if number in numbers else b"\n" for number, line in lines))
