"""The history of each test: `tests`, how the runs of `repeat` went, and whether a failed run has been put right."""

from collections import Counter
from collections.abc import Callable
from functools import cache, partial
from itertools import islice

from prockeep.findings import baselines
from prockeep.findings.verdicts import runs
from prockeep.findings.verdicts.runs import EndedRun
from prockeep.findings.verdicts.trails import Trail, Trails
from prockeep.model import requests
from prockeep.model.jobs import State
from prockeep.model.record import Record
from prockeep.model.results.base import Baseline
from prockeep.model.results.verdicts import OutcomeOfTest, RepeatedFailure, Repeats, TestRecord, Tests
from prockeep.model.units import format_time
from prockeep.store.db.statements import Database
from prockeep.store.jobs.facts import AttemptId
from prockeep.text.printable import shortened

_RUNS = 1000
_RUNS_OF_A_COMMAND = 200
_FINDINGS = 100_000
_UNREAD_BYTES = 32 << 20
_RUNS_FOR_A_BRIEFING = 30
_LONGEST_MESSAGE = 200
_LISTED_FILES = 20
_LISTED_REPEATS = 20
_ORDER = ("failing", "flaky", "fixed")


def tests(db: Database, request: requests.TestsQuery, workspace: str | None) -> Tests:
    trails, is_partial = _trails_in(db, workspace)
    wanted = (request.tests or "").casefold()
    found = (each for each in trails if _is_listed(each) and wanted in each.finding.id.casefold())
    statuses = {trail: _status(trails, trail) for trail in found}
    ordered = sorted(statuses, key=lambda trail: (-_ORDER.index(statuses[trail]), _recency(trail)), reverse=True)
    before = cache(partial(_run_before, db))
    listed = [
        _record(trail, statuses[trail], before, _last_outcomes(trails, trail, request.runs))
        for trail in ordered[: request.limit]
    ]
    return Tests(listed, len(ordered) - len(listed), is_partial)


def _recency(trail: Trail) -> tuple[int, int]:
    """Of the tests that one run has failed, those that broke last are the news."""
    return trail.last_run.id.job, (trail.broke_in or trail.last_run).id.job


def _last_outcomes(trails: Trails, trail: Trail, count: int) -> list[OutcomeOfTest]:
    outcomes = []
    for run, outcome in islice(trails.outcomes(trail), count):
        line = trail.failures[run].line if run in trail.failures else None
        outcomes.append(OutcomeOfTest(run.job, run.id.attempt, format_time(run.started_at), outcome, line))
    return outcomes[::-1]


def _is_listed(trail: Trail) -> bool:
    """Take the tests, and any file of tests that does not load now."""
    return trail.finding.is_test or bool(trail.finding.name and trail.is_open)


def _trails_in(db: Database, workspace: str | None) -> tuple[Trails, bool]:
    """Follow a workspace's runs of tests, and say whether some were too old to look at."""
    stored = runs.with_tests(db, workspace, _RUNS)
    oldest = stored[-1].id.job if len(stored) == _RUNS else 0
    unread = runs.failed_unread(db, workspace, _RUNS, oldest)
    failed = [run for run in runs.within(runs.newest_first(unread), _FINDINGS, _UNREAD_BYTES) if run.report.has_tests]
    # Runs of release 1.1 have no stored report, so those that passed are found by their command.
    failing = {run.command_key: run for run in (*stored, *failed) if not run.has_passed}
    beside = [each for run in failing.values() for each in run.all_of_command(_RUNS_OF_A_COMMAND, oldest)]
    every = runs.newest_first([*beside, *failed, *stored])
    reached = list(runs.within(every, _FINDINGS, _UNREAD_BYTES))
    return Trails(reached), len(reached) < len(every) or len(stored) == _RUNS


def _status(trails: Trails, trail: Trail) -> str:
    return "flaky" if trails.flips(trail) else "fixed" if trail.fixed_in else "failing"


def _run_before(db: Database, run: EndedRun) -> Baseline | None:
    return next((baselines.compared(db, each.id, run.id) for each in run.earlier(1)), None)


def _record(
    trail: Trail, status: str, before: Callable[[EndedRun], Baseline | None], outcomes: list[OutcomeOfTest]
) -> TestRecord:
    first = next(iter(trail.failures)) if status == "flaky" else trail.broke_in or trail.last_run
    finding, since = trail.finding, before(first)
    files = since.changed_files if since else None
    return TestRecord(
        id=finding.id,
        status=status,
        first_failed=first.job,
        last_failed=trail.last_run.job,
        failures=len(trail.failures),
        message=shortened(finding.message, _LONGEST_MESSAGE),
        place=finding.place,
        directory=first.selection.directory,
        broke_at=format_time(first.started_at),
        commit=first.commit,
        changed_files=files and files[:_LISTED_FILES],
        changed_count=since.changed_count if since else None,
        changes_are_partial=bool(since and since.changes_are_partial),
        previous=since.job if since else None,
        fixed_in=trail.fixed_in.job if trail.fixed_in else None,
        doubt=trail.doubt and trail.doubt.value,
        runs=outcomes,
    )


def put_right(db: Database, failed: list[EndedRun], workspace: str | None) -> set[EndedRun]:
    """Pick the runs whose failed tests have all passed since, under whatever command. The newest is given first."""
    later = runs.with_tests(db, workspace, _RUNS_FOR_A_BRIEFING, failed[-1].id.job + 1) if failed else []
    failed = [run for run in failed if later and run.id < later[0].id and run.is_stored and _has_only_failed_tests(run)]
    if not failed:
        return set()
    trails = Trails({run.id: run for run in (*runs.within(later, _FINDINGS // 5, 0), *failed)}.values())
    unfixed = {run for trail in trails if not trail.fixed_in for run in trail.failures}
    return set(failed) - unfixed


def _has_only_failed_tests(run: EndedRun) -> bool:
    findings = run.report.findings
    return run.state == State.EXITED and run.report.is_whole and bool(findings) and all(each.name for each in findings)


def repeats(db: Database, record: Record) -> tuple[Repeats, tuple[int, int | None]]:
    """Sum up the last round of a job with `repeat`. Also return where the run to show lies: the last that failed."""
    first = (record.attempt - 1) // record.spec.repeat * record.spec.repeat + 1
    found = (runs.find(db, AttemptId(record.id, number)) for number in range(first, record.attempt + 1))
    ended = [run for run in found if run and run.counts and run.state != State.STOPPED]
    failed = [run for run in ended if not run.has_passed or any(each.is_test for each in run.report.findings)]
    counts, messages = Counter[str](), dict[str, str]()
    for run in ended:
        named = {each.id: each.message for each in run.report.findings if each.name}
        counts.update(named.keys())
        messages |= named
    listed = [
        RepeatedFailure(test, count, shortened(messages[test], _LONGEST_MESSAGE))
        for test, count in counts.most_common(_LISTED_REPEATS)
    ]
    status = failed[-1].exit_status if failed else 0
    bounds = (failed or ended)[-1].bounds if ended else (0, None)
    return Repeats(len(ended), len(failed), status, listed, len(counts) - len(listed)), bounds
