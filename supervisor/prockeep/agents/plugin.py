"""Plugging the agent's own shell into the supervisor: the operation that answers each run of a hook."""

from functools import lru_cache, partial

from prockeep.agents import conversations, recording
from prockeep.agents.adapters import ADAPTERS
from prockeep.agents.adapters.base import PROBE, SHAPE_ERRORS, ShellCommand
from prockeep.agents.output_files import HeldOutputs
from prockeep.agents.recording import Recording
from prockeep.agents.secrets import KnownVariables
from prockeep.daemon.call import Answered, Call
from prockeep.daemon.core import Core
from prockeep.daemon.jobs.events import JobFinished, JobRecorded, OutputStored
from prockeep.daemon.runtime.tasks import off_loop
from prockeep.findings import unseen
from prockeep.findings.verdicts.recording import Recorder
from prockeep.model import requests
from prockeep.model.errors import ProckeepError, bad_argument
from prockeep.model.record import Record
from prockeep.model.results.briefing import Briefing
from prockeep.model.results.listings import Addition
from prockeep.present import additions
from prockeep.secrets.discovery import Variable
from prockeep.store.jobs import records

_KEPT_CONVERSATIONS, _KEPT_WORKSPACES = 200, 50
_EXPLANATION_CHARS = 1800  # with a header and some notices, that stays within what a hook adds
_RECORD_BYTES = 2000


def install(core: Core) -> None:
    core.background.append(files := HeldOutputs())
    core.operations[requests.ShellHook] = HookOperation(core, files)
    core.extensions.queries.update(conversations.QUERIES)
    core.extensions.restart_checks.append(_check_restart)


def _check_restart(record: Record) -> None:
    if record.spec.recorded_from:
        message = f"{record.label} ran in the shell of {record.spec.recorded_from}, so prockeep cannot run it again"
        raise ProckeepError("recorded", message, "`run` its command")


class HookOperation:
    """Records the commands that a hook tells of, and answers with what the model lacks."""

    def __init__(self, core: Core, files: HeldOutputs) -> None:
        self._recorder = core.part(Recorder)
        self._core = core
        self._adapter_of = lru_cache(_KEPT_CONVERSATIONS)(lambda client, reader: ADAPTERS[client](files))
        self._variables_of = lru_cache(_KEPT_WORKSPACES)(KnownVariables)

    async def __call__(self, call: Call, request: requests.ShellHook) -> Answered:
        payload, adapter = request.payload, self._adapter_of(request.client, call.reader)
        try:
            if (event := payload["hook_event_name"]) == PROBE:
                return Answered(Addition(PROBE))
            ended = await off_loop(partial(adapter.ended, payload, call.caller.environment))
        except SHAPE_ERRORS as error:
            message = f"the payload of {adapter.title} has a shape that prockeep does not know ({type(error).__name__})"
            raise bad_argument(message, "upgrade prockeep, or report it") from None
        known = await off_loop(self._variables_of(call.workspace).refreshed)
        # A command is recorded even if its hook gives up meanwhile.
        stored = [await self._core.tasks.shielded(self._record(call, request.client, each, known)) for each in ended]
        if event == "SessionStart":
            return await self._briefing(call)
        texts = [await call.deadline.or_none(self._about(*each), overtime=0) for each in stored if each]
        return Answered(Addition("".join(filter(None, texts))))

    async def _record(
        self, call: Call, client: str, command: ShellCommand, known: list[Variable]
    ) -> tuple[int, Recording] | None:
        """Store a command, unless that has been done."""
        core, request = self._core, recording.request_id(client, call.reader, command.id)
        spec = recording.spec_for(client, call.reader, call.workspace)
        prepared = await off_loop(
            partial(recording.prepare, command, spec, call.caller.environment, known, core.settings.current)
        )

        async def add(prepared: Recording) -> int | None:
            if records.made_by(core.store.db, request):
                return None
            store = partial(prepared.store, job=(job := core.jobs.next_id()), request=request)
            commit = core.store.writer.commit if len(prepared.chunks) > 1 else core.store.writer.commit_small
            await commit(store, prepared.stored_bytes + _RECORD_BYTES)
            return job

        if not (prepared and (job := await core.jobs.in_turn(partial(add, prepared)))):
            return None
        core.feed.publish(JobRecorded(job, command.has_just_ended and not prepared.only_reads))
        core.feed.publish(OutputStored(job, prepared.tip.size, prepared.stored_bytes + _RECORD_BYTES, is_flood=False))
        core.feed.publish(JobFinished(job))
        return job, prepared

    async def _about(self, job: int, stored: Recording) -> str:
        """Word a command's verdict, and whatever explains its failure in the part that its client cut out."""
        if stored.only_reads:
            return ""
        core, lines = self._core, ""
        judged = await self._recorder.judged(records.get(core.store.db, job))
        if stored.seen is not None:
            explain = partial(
                unseen.explanation, job=job, seen=stored.seen, labels=judged.labels, size=_EXPLANATION_CHARS
            )
            lines = await core.bulk.read(explain, stored.tip.size)
        return additions.about_command(core.jobs.show(job), judged.verdict, lines)

    async def _briefing(self, call: Call) -> Answered:
        answer = await self._core.operations[requests.BriefingQuery](call, requests.BriefingQuery({}))
        assert isinstance(answer, Answered) and isinstance(answer.result, Briefing)
        return Answered(Addition(additions.briefing(answer.result)), answer.shown)
