"""`restart`: start a job again, as its next attempt."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from prockeep.config.settings import SettingsFile
from prockeep.daemon.call import Answered, Call
from prockeep.daemon.jobs import origins, transitions
from prockeep.daemon.jobs.attempt import LiveAttempt
from prockeep.daemon.jobs.control import restart_job
from prockeep.daemon.jobs.runner import Runner
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.jobs.transitions import Change
from prockeep.daemon.keepers.connection import KeeperGone
from prockeep.daemon.operations import specs
from prockeep.daemon.operations.refusals import check_workspaces, name_in_use
from prockeep.daemon.operations.specs import with_pipes
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.runtime.lifetime import BOOT_ID
from prockeep.daemon.waits.reply import ReplyBuilder, shown_by
from prockeep.daemon.waits.wait import JobWait, WaitStart, check_conditions
from prockeep.model import requests
from prockeep.model.caller import Inherited
from prockeep.model.cursors import Cursor
from prockeep.model.errors import ProckeepError
from prockeep.model.lifecycle import Wanted
from prockeep.model.record import Record
from prockeep.model.results.replies import with_note
from prockeep.store.db.statements import Database
from prockeep.store.jobs import journal, records

_STOP_OF_QUEUED_S = 3.0


@dataclass
class RestartOperation:
    jobs: JobTable
    store: Store
    replies: ReplyBuilder
    settings: SettingsFile

    async def __call__(self, call: Call, request: requests.Restart) -> Answered:
        jobs, db = self.jobs, self.store.db
        check_conditions(request)
        await self._catch_up(call, request)
        restart = partial(jobs.in_turn, partial(self._restart_once, call, request))
        job, attempt, environment = await with_pipes(call.env_files, call.deadline, restart)
        has_begun = await jobs.has_begun(job, attempt, call.deadline)
        start = WaitStart.at(Cursor(job, journal.start_of_attempt(db, job, attempt)))
        wait, record = JobWait(jobs, self.store, request, start, call), jobs.record(job)
        if not has_begun:
            reason = "deadline"
        elif request.has_condition:
            reason = await wait.reason()
        elif record.live or record.attempt >= attempt:
            reason = await wait.first_moments()
        else:
            reason = "ended"
        reply = replace(await self.replies.build(wait, reason), environment=environment)
        if not has_begun:
            reply = replace(reply, note=f"attempt {attempt} starts once the last one has stopped")
        return Answered(with_note(reply, check_workspaces(call, [record])), [shown_by(reply, "restart")])

    async def _catch_up(self, call: Call, request: requests.Restart) -> None:
        """Get fresh news of a foreground run: whether it has ended, and whether any input has come for it."""
        with suppress(ProckeepError, KeeperGone):
            await call.deadline.or_none(self.jobs.until_recorded([job := self.jobs.choose(call, request.job)]))
            runner = self.jobs.runners.get(job)
            if runner and runner.attempt and runner.inherited and runner.inherited.lending:
                await runner.attempt.keeper.ask("sync", call.deadline)

    async def _restart_once(self, call: Call, request: requests.Restart) -> tuple[int, int, str]:
        """Queue the next attempt. Return the job, that attempt's number, and whose environment it gets."""
        jobs, db = self.jobs, self.store.db
        if receipt := journal.receipt(db, call.id):
            return journal.job_of_receipt(db, call.id), receipt[0], receipt[1]
        job = jobs.choose(call, request.job)
        await jobs.until(job, _is_ready_for_restart, _STOP_OF_QUEUED_S)
        found = jobs.record(job)
        check_workspaces(call, [found])
        for check in jobs.extensions.restart_checks:
            check(found)
        if found.spec.is_redacted:
            message = f"`redact` took a secret out of the command or the env of {found.label}"
            raise ProckeepError("redacted", message, "start it anew, as another job")
        runner, spec, stop = jobs.runners.get(job), found.spec, call.stop_order("to restart it")
        own = runner.inherited if runner and runner.record.live else None
        _check_input(found, own, jobs.attempt(job))
        if own and not request.fresh_env:
            inherited, environment = own, "own"
        else:
            inherited, environment = specs.inherit(spec, call, self.settings.current), "caller"
            if own:
                inherited = replace(inherited, stdin=own.stdin, lending=own.lending)
        if spec.name and (holder := jobs.name_holder(spec)) and holder.id != job:
            raise name_in_use(holder)
        attempt = 0

        def decide(record: Record) -> Change | None:
            nonlocal attempt
            attempt, origin = record.attempt + 1, origins.shared(record.origin, origins.origin_of(call.caller))
            for edit in jobs.extensions.restart_edits:
                record = replace(record, spec=edit(call, record, inherited))
            change = transitions.restart_requested(replace(record, origin=origin), stop, BOOT_ID)
            return change and change.and_also(partial(save, record=record))

        def save(db: Database, record: Record) -> None:
            journal.add_receipt(db, job, call.id, [attempt, environment])
            records.save_spec(db, record)

        await restart_job(jobs, job, inherited, decide)
        return job, attempt, environment


def _check_input(record: Record, own: Inherited | None, attempt: LiveAttempt | None) -> None:
    """Refuse to run a job without the input that it had. Text is still at hand while the job is live."""
    name = attempt.keeper.report.get("input", record.spec.input) if attempt else record.spec.input
    if record.spec.first_stdin_open:
        name = "its caller's stdin"
    if name and not (own and own.stdin):
        message = f"{record.label} cannot run again without its input, which was {name}"
        raise ProckeepError("input_missing", message, "`run` the command anew, with that input")


def _is_ready_for_restart(runner: Runner) -> bool:
    """Tell whether a restart may go ahead, or must wait for the stop of a job that has no process.

    Such a stop takes only a moment, and it must not be undone before its call can answer.
    """
    return not (runner.record.awaits_attempt and runner.record.wanted is Wanted.STOP)
