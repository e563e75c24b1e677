"""Ended attempts with their reports, and finding the earlier runs of a name or a command."""

import sqlite3
from collections.abc import Iterable, Iterator
from functools import cached_property

from sqlalchemy import func, select

from prockeep.daemon.keepers import pipelines
from prockeep.findings.baselines import IS_EARLIER, git_state
from prockeep.findings.verdicts import reports
from prockeep.findings.verdicts.reports import RunReport
from prockeep.findings.verdicts.selection import CommandScope, selection_of
from prockeep.model.jobs import LIVE, State, exit_status, job_id
from prockeep.model.record import Spec
from prockeep.model.wire import from_json
from prockeep.store.db.statements import Database, Statement, constant, given
from prockeep.store.db.tables import attempts, findings, jobs
from prockeep.store.jobs import facts, journal, records
from prockeep.store.jobs.facts import AttemptId
from prockeep.store.output import screening
from prockeep.store.output.log import Log
from prockeep.system.git import GitState
from prockeep.text.redaction import Redactor

EARLIER_RUNS, EARLIER_FINDINGS = 30, 4000  # how far back a verdict looks

_HAS_REPORT = (findings.c.job == attempts.c.job) & (findings.c.attempt == attempts.c.number)
_IS_FOREGROUND = func.json_extract(jobs.c.origin, "$.foreground").label("is_foreground")
_RUNS = (
    select(
        *(attempts.c[name] for name in ("job", "number", "state", "exit_code", "signal", "started_at")),
        *(jobs.c[name] for name in ("name", "workspace", "command_key", "spec")),
        _IS_FOREGROUND,
        findings.c.has_tests,
    )
    .select_from(jobs.join(attempts).outerjoin(findings, _HAS_REPORT))
    .order_by(jobs.c.id.desc(), attempts.c.number.desc())
    .limit(given("count"))
)
_ONE = Statement(_RUNS.where(jobs.c.id == given("of"), attempts.c.number == given("at")))
_BY_NAME = Statement(_RUNS.where(jobs.c.name == given("label"), jobs.c.workspace == given("place"), IS_EARLIER))
_IS_RECENT = jobs.c.id >= given("oldest")
_ALL_OF_COMMAND = Statement(_RUNS.where(jobs.c.command_key == given("key"), _IS_RECENT))
_BY_COMMAND = Statement(_RUNS.where(jobs.c.command_key == given("key"), IS_EARLIER))
_FEW_MORE = 4  # rows beyond those that are wanted, since some may not count


_IS_UNREAD = findings.c.has_tests.is_(None)
_WITH_TESTS = records.ScopedStatement(
    _RUNS.where(_IS_RECENT, jobs.c.has_run_tests == constant(1), findings.c.has_tests == constant(1))
)
_FAILED_UNREAD = records.ScopedStatement(_RUNS.where(_IS_RECENT, records.IS_IN_TROUBLE, jobs.c.failed == 1, _IS_UNREAD))


class EndedRun:
    """One attempt. Its report and its files are loaded on first use."""

    def __init__(self, db: Database, row: sqlite3.Row) -> None:
        self.id = AttemptId(row["job"], row["number"])
        self.state, self.started_at, self.command_key = row["state"], row["started_at"], row["command_key"]
        self.has_passed = row["state"] == State.EXITED and row["exit_code"] == 0
        self.is_stored, self.has_stored_tests = row["has_tests"] is not None, bool(row["has_tests"])
        # A watcher or a server that was stopped has printed many rounds, which make no single result.
        self.counts = row["state"] not in LIVE and (row["state"] != State.STOPPED or bool(row["is_foreground"]))
        self._db, self._row = db, row

    @property
    def job(self) -> str:
        return job_id(self.id.job)

    @property
    def exit_status(self) -> int:
        return exit_status(self.state, self._row["exit_code"], self._row["signal"])

    @cached_property
    def spec(self) -> Spec:
        return records.spec_from(self._row["spec"])

    @cached_property
    def selection(self) -> CommandScope:
        return selection_of(self.spec)

    @cached_property
    def has_shown_success(self) -> bool:
        """Whether every step of its command is known to have exited 0."""
        if not (self.has_passed and self.selection.has_own_status):
            return False
        if not self.selection.has_pipe:
            return True
        is_watched = pipelines.is_watched(self.spec)
        return is_watched and not (facts.load(self._db, self.id, "pipeline") or self.report.findings)

    @cached_property
    def bounds(self) -> tuple[int, int | None]:
        return journal.attempt_bounds(self._db, *self.id)

    @cached_property
    def size(self) -> int:
        start, end = self.bounds
        return (Log.as_stored(self._db, self.id.job).tip.size if end is None else end) - start

    @cached_property
    def may_hold_findings(self) -> bool:
        return self.counts and reports.may_hold_any(self.log, *self.bounds, self.spec, self.has_passed)

    @cached_property
    def log(self) -> Log:
        return Log.of(self._db, self.id.job)

    @cached_property
    def report(self) -> RunReport:
        """Load the report. If none was stored, as before release 1.2 or for plain output, read it from the log."""
        if self.is_stored and (stored := facts.load_findings(self._db, self.id)):
            finder = (screen := screening.current.get()) and screen.finder(self._db, self.id.job)
            return from_json(RunReport, Redactor(finder).value(stored) if finder else stored)
        if self.may_hold_findings:
            return reports.read(self.log, *self.bounds, self.spec.cwd)[0]
        return RunReport(is_whole=not self.log.dropped(*self.bounds))

    @cached_property
    def files(self) -> GitState | None:
        """The state of its repository, if that was the same at its start and at its end."""
        return None if git_state(self._db, self.id, "git_at_end") else git_state(self._db, self.id)

    @cached_property
    def commit(self) -> str | None:
        return state.commit if (state := git_state(self._db, self.id)) else None

    def earlier(self, count: int) -> list["EndedRun"]:
        """List the runs before it, newest first: those of its name, and of its command unless both have a name."""
        row, where = self._row, {"of": self.id.job, "at": self.id.attempt, "count": count + _FEW_MORE}
        rows = _BY_COMMAND.rows(self._db, key=self.command_key, **where)
        rows = [each for each in rows if each["workspace"] == row["workspace"] and not (each["name"] and row["name"])]
        if row["name"]:
            rows += _BY_NAME.rows(self._db, label=row["name"], place=row["workspace"], **where)
        return newest_first(EndedRun(self._db, each) for each in rows)[:count]

    def all_of_command(self, count: int, oldest: int) -> list["EndedRun"]:
        """List the newest runs of its command, whatever their names."""
        rows = _ALL_OF_COMMAND.rows(self._db, key=self.command_key, oldest=oldest, count=count)
        return [EndedRun(self._db, row) for row in rows if row["workspace"] == self._row["workspace"]]


def find(db: Database, run: AttemptId) -> EndedRun | None:
    row = _ONE.row(db, of=run.job, at=run.attempt, count=1)
    return EndedRun(db, row) if row else None


def newest_first(runs: Iterable[EndedRun]) -> list[EndedRun]:
    return sorted({run.id: run for run in runs if run.counts}.values(), key=lambda run: run.id, reverse=True)


def with_tests(db: Database, workspace: str | None, count: int, oldest: int = 0) -> list[EndedRun]:
    rows = _WITH_TESTS.rows(db, workspace, count=count, oldest=oldest)
    return [EndedRun(db, row) for row in rows]


def failed_unread(db: Database, workspace: str | None, count: int, oldest: int) -> list[EndedRun]:
    rows = _FAILED_UNREAD.rows(db, workspace, count=count, oldest=oldest)
    return [EndedRun(db, row) for row in rows]


def within(runs: Iterable[EndedRun], most_findings: int, most_unread_bytes: int) -> Iterator[EndedRun]:
    """Go on through some runs while they are quick to load. The first always comes."""
    for index, run in enumerate(runs):
        most_unread_bytes -= 0 if run.is_stored or not run.may_hold_findings else run.size
        if index and (most_unread_bytes < 0 or most_findings < 0):
            return
        most_findings -= len(run.report.findings)
        yield run
