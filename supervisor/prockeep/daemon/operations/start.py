"""`start` and `run`: make a job, or reuse the one that holds its name."""

from dataclasses import dataclass, replace
from functools import partial

from prockeep.config.settings import SettingsFile
from prockeep.daemon.call import Answered, Call
from prockeep.daemon.jobs import origins
from prockeep.daemon.jobs.attempt import has_lost_folder
from prockeep.daemon.jobs.control import make_way
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.operations import reuse, specs
from prockeep.daemon.operations.refusals import check_same_command
from prockeep.daemon.operations.specs import with_pipes
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.waits.json_results import JsonResults
from prockeep.daemon.waits.reply import ReplyBuilder, shown_by
from prockeep.daemon.waits.wait import JobWait, WaitStart, check_conditions, implied_input_rule, start_of_reuse
from prockeep.model import requests
from prockeep.model.caller import Inherited
from prockeep.model.cursors import Cursor
from prockeep.model.jobs import State, job_id
from prockeep.model.lifecycle import Wanted
from prockeep.model.record import Spec
from prockeep.model.results.base import JOINED
from prockeep.model.results.replies import UNMET, with_note
from prockeep.store.jobs import records


@dataclass
class StartOperation:
    jobs: JobTable
    store: Store
    replies: ReplyBuilder
    json: JsonResults
    settings: SettingsFile
    find_edits: reuse.FindEdits

    async def __call__(self, call: Call, request: requests.Launch) -> Answered:
        check_conditions(request)
        deadline = call.deadline
        if isinstance(request, requests.Run) and request.schema is not None and not self._made_by(call):
            await self.json.check_schema(request.schema, deadline)
        find_or_create = partial(self.jobs.in_turn, partial(self._find_or_create, call, request))
        job, is_reused, note = await with_pipes(call.env_files, deadline, find_or_create)
        has_begun = await self.jobs.has_begun(job, 1, deadline)
        if is_reused:
            await self._reuse(call, request, job)
        elif has_begun and isinstance(request, requests.Run) and request.linger:
            await self.jobs.until(job, lambda each: not each.record.live, request.linger)
        record, start = self.jobs.record(job), WaitStart.at(Cursor(job))
        if is_reused:
            start = await start_of_reuse(self.jobs, self.store.db, call, request, job)
        if earlier := [] if has_begun else self.jobs.predecessors(record):
            note = f"it starts once j{earlier[0].id}, which had its name, has stopped"
        wait = JobWait(self.jobs, self.store, request, start, call, implied_input_rule(request, record))
        is_run = isinstance(request, requests.Run)
        if is_reused and is_run and request.max_wait == 0 and not request.has_condition:
            reason = "reused"
        elif not (has_begun or is_reused):
            reason = "deadline"
        elif request.has_condition or is_run:
            reason = await wait.reason()
        elif record.state is State.FAILED_TO_START or not (record.live or record.attempt):
            reason = "ended"
        else:
            reason = "reused" if is_reused else await wait.first_moments()
        reply = await self.replies.build(wait, "reused" if is_reused and not (is_run or reason in UNMET) else reason)
        reply = with_note(reply, JOINED if is_reused and is_run and reason != "reused" else note)
        return Answered(reply, [shown_by(reply, "start")])

    async def _find_or_create(self, call: Call, request: requests.Launch) -> tuple[int, bool, str | None]:
        """Return the job, whether it was running already, and a note on what it lacks of the request."""
        if job := self._made_by(call):
            return job, False, None
        spec, inherited = self._prepare(call, request)
        is_run = isinstance(request, requests.Run)
        origin = origins.origin_of(call.caller, request.tied_to, is_run)
        if spec.name and (holder := self.jobs.name_holder(spec)):
            order = call.stop_order("to replace it")
            if request.replace:
                specs.check_program(spec, inherited, call.caller.root)
            elif (attempt := self.jobs.attempt(holder.id)) and attempt.is_end_reported:
                order = replace(order, grace=0)  # it has ended, and only its output is left to be stored
            elif holder.wanted is not Wanted.STOP:
                check_same_command(holder, spec)
                running = reuse.JobSetting(holder.spec, self.jobs.inherited_of(holder.id) or inherited, holder.origin)
                found = reuse.differences(request, reuse.JobSetting(spec, inherited, origin), running)
                if has_lost_folder(self.jobs.attempt(holder.id), call.caller.root + holder.spec.cwd):
                    found.append("its directory, which was deleted and made anew")
                if found and is_run:
                    raise reuse.refusal_to_join(holder, f"differs in {', '.join(found)}")
                return holder.id, True, reuse.note_on(found)
            await make_way(self.jobs, [holder.id], order)
        warnings = specs.variables_from_files(spec, inherited.from_caller, call.env_files, call.caller.root).warnings
        job = await self.jobs.create(spec, inherited, origin, call.id)
        call.choices.keep(call.id, job_id(job))
        return job, False, "; ".join(warnings)

    async def _reuse(self, call: Call, request: requests.Launch, job: int) -> None:
        """Make the caller one of a live job's own. A run joins only a job that has begun on the same files."""
        record, attempt = self.jobs.record(job), self.jobs.attempt(job)
        if isinstance(request, requests.Run) and attempt:
            await reuse.check_files(record, attempt.keeper.report.get("started_at", record.created_at), self.find_edits)
        if runner := self.jobs.runners.get(job):
            await origins.share(runner, origins.origin_of(call.caller, request.tied_to))

    def _made_by(self, call: Call) -> int | None:
        """Find the job that an earlier try of this call made. If that was removed, fail rather than make another."""
        if job := records.made_by(self.store.db, call.id):
            call.choices.keep(call.id, job_id(job))
        elif removed := call.choices.ids.get(call.id):
            raise records.no_such_job(removed, "this call started it, and it has been removed since")
        return job

    def _prepare(self, call: Call, request: requests.Launch) -> tuple[Spec, Inherited]:
        spec, stdin, lending = specs.make_spec(request, call, call.workspace, call.caller.cwd), "", None
        if isinstance(request, requests.Run):
            stdin, lending = request.stdin.decode(errors="surrogateescape"), request.lending  # as its file holds it
            name = "the text that its call gave" if stdin else lending.input_name if lending else None
            spec = replace(spec, stdin_open=spec.pty or request.stdin_streamed, input=name)
        elif isinstance(request, requests.Start):
            spec = replace(spec, stdin_open=request.stdin_open)
        after = [self.jobs.resolve(job, call.caller.workspace) for job in request.after]
        spec = replace(spec, after=after, brief=request.brief)
        for edit in self.jobs.extensions.launch_edits:
            spec = edit(spec)
        return spec, replace(specs.inherit(spec, call, self.settings.current), stdin=stdin, lending=lending)
