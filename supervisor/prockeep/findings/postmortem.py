"""How and why a job ended."""

from functools import lru_cache

from prockeep.findings import baselines, causes
from prockeep.findings.causes import Cause
from prockeep.findings.digest import summary
from prockeep.findings.digest.batches import LineBlock
from prockeep.findings.digest.long_lines import cut
from prockeep.findings.digest.ranking import WORTH_SHOWING, RankedLine, rank
from prockeep.findings.digest.survey import family_of, survey
from prockeep.findings.digests import budget_for, digested, line_blocks
from prockeep.findings.extraction import extract
from prockeep.findings.finding import FindingKind, Findings, lines_covered_by
from prockeep.findings.verdicts.verdict import NO_VERDICT, Judged
from prockeep.model import requests
from prockeep.model.jobs import Attempt, State, has_failed
from prockeep.model.record import Record
from prockeep.model.results.reports import ErrorLine, FailureCause, Why
from prockeep.model.units import format_duration, format_size
from prockeep.store.db.statements import Database
from prockeep.store.jobs import facts, journal, records, samples
from prockeep.store.output.log import Log
from prockeep.store.output.reads import tail_text
from prockeep.text.prefixes import without_known_prefix
from prockeep.text.roles import Role

_MAX_ERRORS = 30
_LONGEST_ERROR = 300
_TAIL_LINES = 20
_ERROR_LINE_BYTES = 64 << 10
_LINES_OF_A_VERDICT = 20  # after the last finding, in which the tools only say that they have failed
_FINDINGS_BYTES = 1 << 20
_REMEMBERED_BYTES = 16 << 10
_LONGEST_ERROR_LINE = 140

_SIGNAL_NOTES = {
    "SIGKILL": "the kernel's out-of-memory killer, or another program, may have sent it",
    "SIGSEGV": "a segmentation fault",
    "SIGABRT": "it aborted, as after a failed assertion",
    "SIGBUS": "a bus error",
    "SIGFPE": "an arithmetic error",
    "SIGILL": "an illegal instruction",
    "SIGPIPE": "it wrote to a closed pipe or socket",
}
_CODE_NOTES = {126: "a shell's code for a file that it cannot execute", 127: "a shell's code for a missing command"}


def why(
    db: Database, log: Log, request: requests.Explaining, judged: Judged = NO_VERDICT, scanned_bytes: int | None = None
) -> Why:
    """Explain a job's ending from its last attempt's output, or from the last `scanned_bytes` of that."""
    job, record = log.job, records.get(db, log.job)
    attempts, start = journal.last_attempts(db, job, 2), journal.start_of_attempt(db, job, record.attempt)
    first = max(start, log.tip.size - scanned_bytes) if scanned_bytes else start
    scan = summary.read(line_blocks(log, first), digested(record, bool(request.max_chars), judged.labels))
    lines, shown = scan.ranked, record.shown(log.tip.lines)
    errors, omitted = _errors(lines, scan.causes)
    main = _main_error(lines, scan.findings, _LONGEST_ERROR) if record.failed else None
    if crash := _last_crash(attempts) if record.crash_loop and not record.failed else _earlier_crash(record, attempts):
        main = _main_error_of_attempt(db, log, record, crash.number, _LONGEST_ERROR)
    grouped = scan.causes if request.causes and first == start else []  # the end alone would give wrong counts
    failures = [each for each in grouped if each.first.kind is not FindingKind.WARNING]
    wants_digest, budget = request.digest or request.brief, budget_for(request, verdict=judged.verdict)
    return Why(
        job=shown,
        cause=_whole_cause(record, attempts),
        duration_s=shown.duration_s,
        peak_rss_bytes=attempts[-1].peak_rss_bytes if attempts else None,
        dropped_bytes=log.dropped(start),
        errors=errors,
        tail=tail_text(log, start, _TAIL_LINES),
        omitted_errors=omitted,
        main_error=main,
        findings=scan.counts if first == start and not log.dropped(start) else None,
        causes=[_shown_cause(each, judged) for each in failures[: request.causes]],
        omitted_causes=len(failures[request.causes :]),
        verdict=judged.verdict,
        last_good=baselines.recent_baseline(db, record) if request.brief or request.causes else None,
        pipeline=facts.load(db, facts.AttemptId(job, record.attempt), "pipeline"),
        trend=samples.trend(db, job, record.attempt),
        peak_memory=samples.peak(db, job, record.attempt),
        digest=summary.digest(scan, budget).text if wants_digest else None,
    )


def _shown_cause(cause: Cause, judged: Judged) -> FailureCause:
    first = cause.first
    test, change = first.suite + first.name if first.name else None, judged.labels.get(first.line)
    text = causes.in_one_line(cause, _LONGEST_ERROR)
    return FailureCause(text, len(cause.findings), first.line, test, change and change.value)


def ending(db: Database, job: int) -> tuple[str, str]:
    """Return the cause and the last lines, for which no scan is needed."""
    record = records.get(db, job)
    tail = tail_text(Log.of(db, job), journal.start_of_attempt(db, job, record.attempt), _TAIL_LINES)
    return _whole_cause(record, journal.last_attempts(db, job, 2)), tail


def error_line(db: Database, record: Record) -> str | None:
    """Give the one line that best explains a failure; with no sign of one, the last."""
    main = _main_error_of_attempt(db, Log.of(db, record.id), record, record.attempt, _LONGEST_ERROR_LINE)
    return without_known_prefix(main.text).strip() if main else None


def _main_error_of_attempt(db: Database, log: Log, record: Record, number: int, limit: int) -> ErrorLine | None:
    """Look only near the end of one attempt."""
    start, end = (journal.start_of_attempt(db, log.job, each) for each in (number, number + 1))
    near = wider = tuple(line_blocks(log, max(start, end - _ERROR_LINE_BYTES), end))
    if end - start > _ERROR_LINE_BYTES:
        wider = tuple(line_blocks(log, max(start, end - _FINDINGS_BYTES), end))
    find = _remembered_main_error if end - start <= _REMEMBERED_BYTES else _main_error_in
    return find(near, wider, record.spec.cwd, limit)


def _main_error_in(near: tuple[LineBlock, ...], wider: tuple[LineBlock, ...], cwd: str, limit: int) -> ErrorLine | None:
    return _main_error(rank(survey(near).candidates), extract(wider, cwd), limit)


_remembered_main_error = lru_cache(64)(_main_error_in)  # each briefing asks about the same failures


def _main_error(lines: list[RankedLine], findings: Findings, limit: int) -> ErrorLine | None:
    """Give the first cause of the findings, unless they have no messages, or something else went wrong after them."""
    failures = findings.failures
    grouped = causes.group(failures)
    main = next((each for each in grouped if each.first.is_explained and findings.are_explained), None)
    covered = lines_covered_by(failures)
    best = _main_line([line for line in lines if main or line.number not in covered])
    is_after_them = best and best.number > max(covered, default=0) + _LINES_OF_A_VERDICT
    if best and (not grouped or (best.is_real_error and (is_after_them or not main))):
        return ErrorLine(best.number, cut(best.text, limit), best.times, best.number)
    if not grouped:
        return None
    main = main or grouped[0]
    return ErrorLine(main.first.line, causes.in_one_line(main, limit), len(main.findings), main.first.line)


def _main_line(lines: list[RankedLine]) -> RankedLine | None:
    """Pick the best line. A program that went on after an error had handled it, so the last one of its kind counts."""
    best = max((line for line in lines if line.has_words), key=_as_error_line, default=None)
    if best is None or not best.is_failure or Role.FINDING in best.roles:  # of a compiler's findings, the first does
        return best
    kind = family_of(best.body)
    alike = (line for line in reversed(lines) if line.is_real_error)
    return next((line for line in alike if family_of(line.body) == kind and line.number >= best.number), best)


def _as_error_line(line: RankedLine) -> tuple[bool, float, int]:
    is_real = line.is_real_error and line.relevance >= WORTH_SHOWING
    return is_real, round(line.relevance, 1) * line.is_failure, line.number


def _whole_cause(record: Record, attempts: list[Attempt]) -> str:
    crash = _earlier_crash(record, attempts)
    earlier = f"; attempt {crash.number} {_exit_phrase(crash.exit_code, crash.signal)}" if crash else ""
    return cause(record, attempts[-1] if attempts else None) + earlier


def _earlier_crash(record: Record, attempts: list[Attempt]) -> Attempt | None:
    """Find the last crash of a job that healed or was stopped in a crash loop, whose state does not show it."""
    return None if record.failed or record.error else _last_crash(attempts)


def _last_crash(attempts: list[Attempt]) -> Attempt | None:
    failed = (each for each in reversed(attempts) if has_failed(each.state, each.exit_code))
    return next((each for each in failed if each.state != State.LOST), None)


def _errors(lines: list[RankedLine], grouped: list[Cause]) -> tuple[list[ErrorLine], int]:
    """Return the failures with their places and values, in their order, and how many more there are.

    Of the tests that have one cause, only the first is listed, with their number.
    """
    tests = [cause.findings for cause in grouped if cause.first.name and cause.first.is_explained]
    repeats = lines_covered_by(each for alike in tests for each in alike[1:])
    times = {number: len(alike) for alike in tests for number in lines_covered_by(alike[:1])}
    errors = [
        line
        for line in lines
        if line.explains_failure and line.number not in repeats and (line.number in times or not line.is_repeat)
    ]
    best = sorted(sorted(errors, key=lambda line: -line.relevance)[:_MAX_ERRORS], key=lambda line: line.number)
    last = {line.group: line.number for line in lines}
    listed = [
        ErrorLine(line.number, cut(line.text, _LONGEST_ERROR), times[line.number], line.number)
        if line.number in times
        else ErrorLine(line.number, cut(line.text, _LONGEST_ERROR), line.times, last[line.group])
        for line in best
    ]
    return listed, len(errors) - len(listed)


def cause(record: Record, last: Attempt | None) -> str:
    if record.state in (State.FAILED_TO_START, State.LOST):
        return f"{'failed to start' if record.state is State.FAILED_TO_START else 'lost'}: {record.error}"
    if record.state is State.STOPPED:
        ending = f"; it {_exit_phrase(record.exit_code, record.signal)}" if record.signal or record.exit_code else ""
        return f"stopped by {record.stop.by if record.stop else 'request'}{ending}"
    if record.state is State.QUEUED:
        awaited = [f"j{job}" for job in record.spec.after]
        if record.spec.queue:
            awaited.append(f"its turn in {record.spec.queue}")
        return f"it is queued, and waits for {' and '.join(awaited) or 'its start'}"
    if record.live:
        before = f": {record.error}" if record.error else ""
        return f"it has not ended, and is {'in backoff' if record.state is State.BACKOFF else record.state}{before}"
    retried = f", on attempt {record.attempt}" if record.attempt > 1 else ""
    if record.state is State.TIMED_OUT:
        return f"timed out: it reached its time limit of {format_duration(record.spec.timeout or 0)}{retried}"
    if record.state is State.OUT_OF_MEMORY:
        peak = f"{format_size(last.peak_rss_bytes)}, " if last and last.peak_rss_bytes else ""
        limit = format_size(record.spec.max_memory or 0)
        return f"out of memory: it used {peak}over its memory limit of {limit}{retried}"
    note = _SIGNAL_NOTES.get(record.signal or "") or _CODE_NOTES.get(record.exit_code or 0)
    return _exit_phrase(record.exit_code, record.signal) + (f" ({note})" if note else "") + retried


def _exit_phrase(exit_code: int | None, signal: str | None) -> str:
    if signal:
        return f"was killed by {signal}"
    return "ended with an unknown code" if exit_code is None else f"exited with code {exit_code}"
