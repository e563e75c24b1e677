"""The verdict on one run: which findings are new, still there, fixed or flaky since the run before."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from prockeep.findings import baselines
from prockeep.findings.finding import Label
from prockeep.findings.verdicts import runs
from prockeep.findings.verdicts.evidence import Doubt
from prockeep.findings.verdicts.reports import StoredFinding
from prockeep.findings.verdicts.runs import EndedRun
from prockeep.findings.verdicts.trails import Flips, Trail, TrailChanges, Trails
from prockeep.model.jobs import State
from prockeep.model.record import Record
from prockeep.model.results.verdicts import ChangedFinding, Verdict
from prockeep.store.db.statements import Database
from prockeep.store.jobs.facts import AttemptId
from prockeep.text.printable import shortened

_EARLIER_UNREAD_BYTES = 2 << 20
_LISTED = 3  # findings of each change
_LISTED_FILES = 10
_LONGEST_TEXT = 120


class Judged(NamedTuple):
    verdict: Verdict | None
    labels: dict[int, Label]  # of each finding, by its line in the log
    diagnostics: list[StoredFinding]


NO_VERDICT = Judged(None, {}, [])


def last_run(db: Database, record: Record) -> EndedRun | None:
    """Find the attempt with which a job has ended."""
    if record.live or record.state is State.FAILED_TO_START:
        return None
    run = runs.find(db, AttemptId(record.id, record.attempt))
    return run if run and run.counts else None


def may_have_verdict(run: EndedRun, plain: Collection[AttemptId]) -> bool:
    """Rule out at little cost the usual case, in which a command has printed plain output twice."""
    if not (earlier := run.earlier(1)):
        return False
    unknown = (each for each in (run, *earlier) if each.id not in plain)
    return any(each.is_stored or (not each.has_passed and each.may_hold_findings) for each in unknown)


def earlier_runs(run: EndedRun) -> list[EndedRun]:
    return run.earlier(runs.EARLIER_RUNS)


def _history_of(run: EndedRun) -> list[EndedRun]:
    """Load as many of the earlier runs as can be gone through at once, newest first."""
    return list(runs.within(earlier_runs(run), runs.EARLIER_FINDINGS, _EARLIER_UNREAD_BYTES))


def judge(db: Database, record: Record, seen: Collection[AttemptId] = (), other: AttemptId | None = None) -> Judged:
    """Compare a job's last attempt with the run before, or with `other`. A reader has `seen` some runs."""
    if not (run := last_run(db, record)):
        return NO_VERDICT
    earlier = _history_of(run)
    if other and not (earlier and earlier[0].id == other):
        earlier = [each for each in [runs.find(db, other)] if each and each.counts and each.id < run.id]
    if not earlier:
        return NO_VERDICT
    trails, previous = Trails([*earlier, run]), earlier[0]
    step = trails.last_step
    flaky = {trail: flips for trail in (*step.new, *step.still, *step.fixed) if (flips := trails.flips(trail))}
    new, still, fixed = ([trail for trail in each if trail not in flaky] for each in (step.new, step.still, step.fixed))
    doubted = {trail: doubt for trail, doubt in step.doubted.items() if trail.last_run is previous}
    fixed_unnamed = _fixed_by_count(trails, doubted, previous, run)
    since = baselines.compared(db, previous.id, run.id)
    verdict = Verdict(
        since=replace(since, changed_files=since.changed_files and since.changed_files[:_LISTED_FILES]),
        new=len(new),
        still=len(still),
        fixed=len(fixed) + fixed_unnamed,
        flaky=len(flaky),
        unconfirmed=len(doubted) - fixed_unnamed,
        doubt=next((doubt.value for doubt, _ in Counter(doubted.values()).most_common(1)), None),
        is_partial=not run.report.is_whole,
        was_partial=any(trails.compare(run, previous, each.finding.tool).has_missed(each.finding) for each in new),
        tests_run=run.report.tests_run,
        tests_run_before=previous.report.tests_run,
        findings=[
            _changed(change, trail, run, flaky.get(trail))
            for change, some in {"new": new, "flaky": [*flaky], "fixed": fixed, "unconfirmed": [*doubted]}.items()
            for trail in some[:_LISTED]
        ],
    )
    if not (new or still or fixed or flaky or doubted or verdict.has_far_fewer_tests):
        return NO_VERDICT
    return Judged(verdict, _labels(step, flaky, run, seen), [each for each in run.report.findings if not each.name])


def _fixed_by_count(trails: Trails, doubted: dict[Trail, Doubt], previous: EndedRun, run: EndedRun) -> int:
    """Count the tests that have passed, though the run does not show which they are."""
    tools = Counter(trail.finding.tool for trail, doubt in doubted.items() if doubt is Doubt.FEWER_TESTS)
    return sum(min(count, trails.compare(previous, run, tool).surely_passed) for tool, count in tools.items())


def _labels(
    step: TrailChanges, flaky: dict[Trail, Flips], run: EndedRun, seen: Collection[AttemptId]
) -> dict[int, Label]:
    """Label the findings that the run has printed. One is `SEEN` only if it reads just as the reader saw it."""
    was_shown = {each: each.id in seen and _is_printed_alike(each, run) for each in set(step.still.values())}
    labels = {trail.finding.line: Label.NEW for trail in step.new}
    for trail, before in step.still.items():
        is_seen = was_shown[before] and trail.failures[before].details == trail.finding.details
        labels[trail.finding.line] = Label.SEEN if is_seen else Label.STILL
    return labels | {trail.finding.line: Label.FLAKY for trail in flaky if run in trail.failures}


def _is_printed_alike(one: EndedRun, other: EndedRun) -> bool:
    """Another option or variable may have been given to make a runner say more."""
    return (one.spec.command, one.spec.env) == (other.spec.command, other.spec.env)


def _changed(change: str, trail: Trail, run: EndedRun, flips: Flips | None) -> ChangedFinding:
    finding = trail.finding
    name, message = (shortened(text, _LONGEST_TEXT) for text in (finding.id, finding.message))
    line = finding.line if run in trail.failures else None
    return ChangedFinding(change, name or None, message, finding.place, line, *flips or (None, None))
