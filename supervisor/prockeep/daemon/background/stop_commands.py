"""Running the `stop_command` of a job that is to stop. Its keeper counts the grace meanwhile, so KILL is never late."""

from collections.abc import Coroutine
from functools import partial
from typing import Any

from prockeep.config.commands import shell_command
from prockeep.daemon.background.side_jobs import SideJob, start_side_job
from prockeep.daemon.jobs import transitions
from prockeep.daemon.jobs.events import AttemptAttached
from prockeep.daemon.jobs.runner import Runner
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.runtime.feed import EventFeed
from prockeep.model.events import JobEvent, Queued, StopRequested
from prockeep.model.record import Record
from prockeep.store.jobs import records


class StopCommands:
    """Runs a job's stop command once for each attempt, and falls back on the signal if that fails."""

    def __init__(self, jobs: JobTable, store: Store, feed: EventFeed) -> None:
        self._jobs = jobs
        self._store = store
        feed.subscribe(StopRequested, self._run_if_due)
        feed.subscribe(Queued, self._run_if_due)  # a restart of a job that has daemonised
        feed.subscribe(
            AttemptAttached, self._run_if_due
        )  # the stop came before the spawn, or under an earlier supervisor

    def _run_if_due(self, event: JobEvent) -> Coroutine[Any, Any, None] | None:
        runner = self._jobs.runners.get(event.job)
        is_due = runner and runner.attempt and runner.record.stop and runner.record.stop.by_command
        return self._run(runner, runner.record) if runner and is_due else None

    async def _run(self, runner: Runner, record: Record) -> None:
        has_passed = False
        try:
            job = await self._jobs.in_turn(partial(self._start_once, record))
            await self._jobs.until(job, lambda each: not each.record.live)
            has_passed = self._jobs.record(job).exit_code == 0
        finally:
            if not has_passed:
                await self._jobs.request(runner, partial(transitions.stop_command_failed, attempt=record.attempt))

    async def _start_once(self, record: Record) -> int:
        assert record.stop and record.spec.stop_command
        request = f"stop.{record.token}.{record.attempt}"
        command = shell_command(record.spec.stop_command)
        side = SideJob("stop_command", command, record.stop.grace, request)
        return records.made_by(self._store.db, request) or await start_side_job(self._jobs, record, side)
