"""Plugging findings into the supervisor: their queries, the facts behind them, and their parts of a wait's reply."""

from prockeep.daemon.call import Answered, Call
from prockeep.daemon.core import Core
from prockeep.findings.facts import PATIENCE_S, GitStates, PipelineFailures
from prockeep.findings.live.watch import ErrorWatch
from prockeep.findings.queries import QUERIES
from prockeep.findings.replies import ReplyParts
from prockeep.findings.verdicts.recording import Recorder
from prockeep.model import requests

_LONG_PATIENCE_S = 10.0  # for the queries that are asked for the sake of the changed files


def install(core: Core) -> None:
    PipelineFailures(core.jobs, core.store, core.feed)
    git = GitStates(core.jobs, core.store, core.jobs.keepers.context, core.feed, core.tasks)
    recorder = Recorder(core.store, core.bulk, git, core.feed, core.tasks)
    errors = ErrorWatch(core.jobs, core.store, core.feed, core.tasks)

    async def about_job(call: Call, request: requests.DiffQuery | requests.WhyQuery | requests.StatusQuery) -> Answered:
        record = core.jobs.record(core.jobs.resolve(request.job, call.caller.workspace))
        await recorder.settled(record.id)
        await errors.catch_up([record.id])
        if isinstance(request, requests.DiffQuery) or not record.live:
            await git.settled(
                record.spec.cwd, _LONG_PATIENCE_S if isinstance(request, requests.DiffQuery) else PATIENCE_S
            )
        return await core.query(call, request)

    async def tests(call: Call, request: requests.TestsQuery) -> Answered:
        await recorder.settled()
        await git.settled(call.workspace, _LONG_PATIENCE_S)
        return await core.query(call, request)

    core.parts.append(recorder)
    core.extensions.queries.update(QUERIES)
    core.extensions.catch_ups.append(errors.catch_up)
    core.extensions.reply_parts.append(ReplyParts(core.store, core.bulk, git, recorder))
    core.operations |= dict.fromkeys((requests.DiffQuery, requests.WhyQuery, requests.StatusQuery), about_job)
    core.operations[requests.TestsQuery] = tests
