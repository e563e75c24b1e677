"""Running the `stop_command` of a job that is to stop. Its keeper counts the grace meanwhile, so KILL is never late."""

import asyncio
from collections.abc import Coroutine
from functools import partial
from typing import Any

from prockeep.config.commands import shell_command
from prockeep.daemon.jobs import transitions
from prockeep.daemon.jobs.events import AttemptAttached
from prockeep.daemon.jobs.runner import Runner
from prockeep.daemon.jobs.side_jobs import SideJob, inherited_by, start_side_job
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.keepers.errands import command_failure
from prockeep.daemon.keepers.secrets import masking_finder
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.runtime.feed import EventFeed
from prockeep.model.errors import ProckeepError
from prockeep.model.events import JobEvent, Queued, StopRequested
from prockeep.model.jobs import State
from prockeep.model.record import Record
from prockeep.present.states import describe_ending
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
        assert record.stop and record.spec.stop_command
        command = shell_command(record.spec.stop_command)
        side = SideJob("stop_command", command, record.stop.grace, f"stop.{record.token}.{record.attempt}")
        failure: str | None = "how it ended is not known"
        own: Record | None = None
        try:
            if own := await self._run_as_job(record, side):
                ending = describe_ending(own.state, own.exit_code, own.signal)
                failure = None if own.exit_code == 0 else f"{own.label} {ending}"
            else:
                failure = await self._run_without_job(record, side)
        except ProckeepError as error:
            failure = error.message
        finally:
            if failure:
                decide = partial(
                    transitions.stop_command_failed,
                    attempt=record.attempt,
                    failure=failure,
                    has_own_job=own is not None,
                )
                await self._jobs.request(runner, decide)

    async def _run_as_job(self, record: Record, side: SideJob) -> Record | None:
        """Return the command's job once it has ended. None if it never ran, as on a full disk."""

        async def start_once() -> int:
            return records.made_by(self._store.db, side.request) or await start_side_job(self._jobs, record, side)

        try:
            job = await self._jobs.in_turn(start_once)
        except (ProckeepError, OSError):
            return None
        await self._jobs.until(job, lambda each: not each.record.live)
        return own if (own := self._jobs.record(job)).state is not State.FAILED_TO_START else None

    async def _run_without_job(self, record: Record, side: SideJob) -> str | None:
        """Run the command as a check is run, which needs no room on the disk, and say how it fails."""
        inherited = inherited_by(self._jobs, record, side)
        try:
            async with asyncio.timeout(side.timeout):
                failure = await command_failure(side.command, record.spec.cwd, inherited, self._jobs.keepers)
        except TimeoutError:
            return "its command timed out"
        except OSError as error:
            return f"its command cannot run: {error.strerror}"
        return failure and masking_finder(record.spec, inherited).masked(failure)
