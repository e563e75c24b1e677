"""Digests of stored output. Each reads its whole range, so a long one belongs in a worker process."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from prockeep.findings.digest import summary
from prockeep.findings.digest.batches import LineBlock
from prockeep.findings.digest.layout import Digest
from prockeep.findings.digest.summary import DigestedJob
from prockeep.findings.finding import Findings, Label
from prockeep.model import requests
from prockeep.model.cursors import Cursor
from prockeep.model.jobs import State
from prockeep.model.record import Record
from prockeep.model.requests import DEFAULT_MAX_CHARS, Budgeted
from prockeep.model.results.pages import Page
from prockeep.model.results.verdicts import Verdict
from prockeep.store.db.statements import Database
from prockeep.store.jobs import journal, records
from prockeep.store.output import shown
from prockeep.store.output.blocks import blocks
from prockeep.store.output.log import Log
from prockeep.store.output.reads import first_lines, select_part
from prockeep.store.output.sources import ALL, Filter
from prockeep.text.budgets import Budget

_HEADER_CHARS, _VERDICT_CHARS, _REMARK_CHARS = 170, 70, 55
_ALWAYS_WHOLE = 2000  # characters
_WORTH_TRIMMING = 0.7  # the share of a short log that may be left


def line_blocks(log: Log, start: int, end: int | None = None, wanted: Filter = ALL) -> Iterator[LineBlock]:
    for block in blocks(shown.forwards(log, start, end, wanted)):
        yield LineBlock(block.pieces[0].line, block.text if block.text.endswith(b"\n") else block.text + b"\n")


def budget_for(request: Budgeted, budget: Budget | None = None, verdict: Verdict | None = None) -> Budget:
    """Size a digest. In the brief form, the header needs some of the room, and more with a verdict."""
    budget, header = budget or Budget.of(request, DEFAULT_MAX_CHARS), _HEADER_CHARS
    if verdict:
        remarks = (verdict.unconfirmed, verdict.is_partial, verdict.was_partial, verdict.has_far_fewer_tests)
        header += _VERDICT_CHARS + _REMARK_CHARS * (sum(map(bool, remarks)) + 2 * min(verdict.flaky, 2))
    return budget._replace(size=max(budget.size // 2, budget.size - header)) if request.brief else budget


def digested(record: Record, is_sized: bool = False, labels: Mapping[int, Label] | None = None) -> DigestedJob:
    """Describe a job for its digest. One that has passed needs less, unless a digest of some size was asked for."""
    has_passed = record.state is State.EXITED and record.exit_code == 0
    return DigestedJob(record.spec.cwd, has_passed, has_passed and not is_sized, record.live, labels or {})


def digest_of(lines: Iterable[LineBlock], budget: Budget, job: DigestedJob) -> Digest:
    return summary.digest(summary.read(lines, job), budget)


class DigestOrder(NamedTuple):
    """Which digest a reply needs."""

    job: int
    start: int
    end: int | None
    budget: Budget
    is_sized: bool
    whole_size: int | None = None  # set if it would fit whole; the digest then has text only if that is better
    labels: Mapping[int, Label] = {}
    findings: Findings | None = None  # of just this output, if they have been read already


def digest_from(db: Database, order: DigestOrder) -> Digest:
    job, start, whole_size = order.job, order.start, order.whole_size
    record, log = records.get(db, job), Log.of(db, job)
    described = digested(record, order.is_sized, order.labels)
    if order.end is not None:  # an earlier attempt, which has failed
        described = described._replace(has_passed=False, is_terse=False)
    scan = summary.read(line_blocks(log, start, order.end), described, order.findings)
    if whole_size is None:
        digest = summary.digest(scan, order.budget)
    elif scan.is_labelled:
        trimmed = summary.trimmed(scan)
        fits = trimmed and order.budget.cost(trimmed.text) <= order.budget.size
        digest = trimmed if trimmed and fits else summary.digest(scan, order.budget)
    else:
        trimmed = summary.trimmed(scan) if whole_size > _ALWAYS_WHOLE else None
        digest = trimmed if trimmed and len(trimmed.text) <= _WORTH_TRIMMING * whole_size else Digest("", 0, 0)
    is_all = start == journal.start_of_attempt(db, job, record.attempt) and not log.dropped(start)
    return digest._replace(findings=scan.counts if is_all else None)


def read_digest(db: Database, log: Log, request: requests.Read) -> Page:
    """Digest a part of the output: by default, all of the last attempt's."""
    job, record = log.job, records.get(db, log.job)
    goes_forward = bool(request.cursor or request.from_line)
    cursor, end, wanted, _ = select_part(db, log, request, request.tail, None)
    is_placed = goes_forward or request.tail is not None or request.attempt or request.since or request.until_time
    start = cursor.offset if is_placed else journal.start_of_attempt(db, job, record.attempt)
    if goes_forward and request.tail is not None:
        end = max((piece.end for piece in first_lines(log.pieces(start, end, wanted), request.tail)), default=start)
    digest = digest_of(
        line_blocks(log, start, end, wanted), budget_for(request), digested(record, bool(request.max_chars))
    )
    return Page(
        job=record.shown(log.tip.lines),
        first_line=next((piece.line for piece in log.pieces(start, end, wanted)), log.tip.lines + 1),
        cursor=str(log.end_cursor() if end is None else Cursor(job, end)),
        more=False,
        dropped_bytes=log.dropped(start, end),
        shown_lines=digest.shown_lines,
        output=digest.text,
    )
