"""Reading and storing each attempt's report when it has ended, while its files are still as the run left them."""

import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from prockeep.daemon.jobs.events import JobRecorded
from prockeep.daemon.runtime.database import BulkReader, Store
from prockeep.daemon.runtime.feed import EventFeed
from prockeep.daemon.runtime.tasks import Tasks
from prockeep.findings.facts import GitStates
from prockeep.findings.finding import Findings
from prockeep.findings.verdicts import hidden, reports, runs, verdict
from prockeep.findings.verdicts.sources import Sources
from prockeep.findings.verdicts.verdict import Judged
from prockeep.model.errors import ProckeepError
from prockeep.model.events import AttemptEnded
from prockeep.model.jobs import job_id
from prockeep.model.record import Record
from prockeep.store.db.statements import Database
from prockeep.store.jobs import facts, records
from prockeep.store.jobs.facts import AttemptId
from prockeep.store.output.log import Log

_REMEMBERED_RUNS = 100
_INLINE_BYTES = 8 << 10  # a look at so little takes less time than a thread would


class _Read(NamedTuple):
    body: bytes
    has_tests: bool
    hides_failure: bool
    findings: Findings

    def save(self, db: Database, run: AttemptId) -> None:
        facts.save_findings(db, run, self.body, self.has_tests)
        if self.hides_failure:
            facts.save(db, run, "hidden_failure", True)


class Recorder:
    def __init__(self, store: Store, bulk: BulkReader, git: GitStates, feed: EventFeed, tasks: Tasks) -> None:
        self._store = store
        self._bulk = bulk
        self._git = git
        self._tasks = tasks
        self._pending: dict[AttemptId, asyncio.Task[Findings | None]] = {}
        self._plain: deque[AttemptId] = deque(maxlen=_REMEMBERED_RUNS)  # the latest runs that had nothing to read
        feed.subscribe(AttemptEnded, lambda event: self._on_ended(AttemptId(event.job, event.attempt)))
        feed.subscribe(JobRecorded, self._on_recorded)

    async def settled(self, job: int | None = None, timeout_s: float | None = None) -> None:
        """Wait for the reports that are being read: those of one job, or all."""
        if pending := [task for run, task in self._pending.items() if job in (None, run.job)]:
            await asyncio.wait(pending, timeout=timeout_s)

    async def findings(self, run: AttemptId) -> Findings | None:
        """Wait for a run's report. If that is being read now, return its findings, so that they are read only once."""
        task = self._pending.get(run)
        await self.settled(run.job)
        return task.result() if task and not (task.cancelled() or task.exception()) else None

    async def judged(self, record: Record, has_seen: Callable[[runs.EndedRun], bool] | None = None) -> Judged:
        """Compare a job that has just ended with the run before. Its reader may have seen some earlier runs."""
        await self.settled(record.id)
        if not ((run := verdict.last_run(self._store.db, record)) and verdict.may_have_verdict(run, self._plain)):
            return verdict.NO_VERDICT
        await self._git.settled(record.spec.cwd)
        seen = {each.id for each in verdict.earlier_runs(run) if has_seen(each)} if has_seen else ()
        return await self._store.read(partial(verdict.judge, record=record, seen=seen))

    def _on_recorded(self, event: JobRecorded) -> None:
        spec, run = records.get(self._store.db, event.job).spec, AttemptId(event.job, 1)
        if event.is_of_these_files:
            self._git.read_afterwards(run, spec.cwd)
        self._on_ended(run)

    def _on_ended(self, ended: AttemptId) -> None:
        run = runs.find(self._store.db, ended)
        if not (run and run.counts):
            return
        if run.size <= _INLINE_BYTES and not _is_worth_reading(run):
            self._plain.append(run.id)
            return
        self._git.read_at_end(run.id)
        self._pending[run.id] = task = self._tasks.spawn(self._record(run.id, run.size))
        task.add_done_callback(lambda _: self._pending.pop(run.id))

    async def _record(self, run: AttemptId, size: int) -> Findings | None:
        with suppress(ProckeepError):  # the job has been removed, or the disk is full: a query then reads the log
            if await self._store.read(lambda db: (found := runs.find(db, run)) and _is_worth_reading(found)):
                read = await self._bulk.read(partial(_read, run=run), size)
                await self._store.writer.commit_small(partial(read.save, run=run), len(read.body))
                return read.findings
        return None


def _is_worth_reading(run: runs.EndedRun) -> bool:
    """Pass over plain output, unless it follows a run that had some: many tools print nothing when all is well."""
    follows_any = any(each.has_stored_tests or (each.is_stored and not each.has_passed) for each in run.earlier(1))
    return follows_any or run.may_hold_findings or hidden.shows_crash(run)


def _read(db: Database, run: AttemptId) -> _Read:
    if not (found := runs.find(db, run)):
        raise records.no_such_job(job_id(run.job))
    report, findings = reports.read(Log.as_stored(db, run.job), *found.bounds, found.spec.cwd)
    directory, others = found.selection.directory, found.earlier(runs.EARLIER_RUNS)
    others += runs.with_tests(db, found.spec.workspace, runs.EARLIER_RUNS) if report.has_tests else []
    near = runs.newest_first(each for each in others if each.has_stored_tests and each.selection.directory == directory)
    earlier = [each.report for each in runs.within(near, runs.EARLIER_FINDINGS, 0)]
    found.report = report = Sources(directory).annotated(report, earlier)
    return _Read(facts.packed(report.as_json()), report.has_tests, hidden.hides_failure(found), findings)
