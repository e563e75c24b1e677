"""Plugging findings into the supervisor: their queries, the facts behind them, and their parts of a wait's reply."""

from dataclasses import dataclass, replace
from functools import partial

from prockeep.daemon.call import Answered, Call
from prockeep.daemon.core import Core
from prockeep.daemon.extensions import ReplyTerms
from prockeep.daemon.runtime.database import BulkReader, Store
from prockeep.daemon.runtime.pool import WORKER_OVERTIME_S
from prockeep.findings import baselines, digests
from prockeep.findings.facts import GitStates, PipelineFailures
from prockeep.findings.queries import QUERIES
from prockeep.model import requests
from prockeep.model.cursors import Cursor
from prockeep.model.errors import ProckeepError
from prockeep.model.results.replies import Reply
from prockeep.store.jobs import facts, records
from prockeep.store.jobs.facts import AttemptId

_GIT_PATIENCE_S = 0.5
_GIT_PATIENCE_FOR_DIFF_S = 10.0


def install(core: Core) -> None:
    PipelineFailures(core.jobs, core.store, core.feed)
    git = GitStates(core.jobs, core.store, core.jobs.keepers.context, core.feed, core.tasks)
    parts = _ReplyParts(core.store, core.bulk, git)

    async def diff(call: Call, request: requests.DiffQuery) -> Answered:
        await git.settled(core.jobs.resolve(request.job, call.caller.workspace), _GIT_PATIENCE_FOR_DIFF_S)
        return await core.query(call, request)

    core.extensions.queries.update(QUERIES)
    core.extensions.reply_parts += [parts.with_digest, parts.with_facts]
    core.operations[requests.DiffQuery] = diff


@dataclass
class _ReplyParts:
    store: Store
    bulk: BulkReader
    git: GitStates

    async def with_digest(self, reply: Reply, terms: ReplyTerms) -> Reply:
        """Put a digest in place of the output, if one was asked for or a brief reply has had to leave lines out."""
        request, job, start, budget, deadline, labels = terms
        if not (request.digest or (request.brief and reply.omitted_lines)):
            return reply
        budget = digests.budget_for(request, records.get(self.store.db, job), request.digest, budget)
        size = Cursor.parse(reply.cursor, job).offset - start
        try:
            async with deadline.timeout(WORKER_OVERTIME_S):
                digest = await self.bulk.read(partial(digests.digest_from, job=job, start=start, budget=budget), size)
        except TimeoutError:
            return replace(reply, note="no time was left for a digest: `read` with `digest` gives one")
        except ProckeepError as error:  # the job's result matters more
            return replace(reply, note=f"no digest could be made: {error.message}")
        text = budget.end_of(labels.restored_text(digest.text), budget.size) if labels else digest.text
        return replace(reply, output=text, omitted_lines=digest.omitted_lines, shown_lines=digest.shown_lines)

    async def with_facts(self, reply: Reply, terms: ReplyTerms) -> Reply:
        """Add to a brief reply about an ending any failure that a pipeline hid, and when the command last passed."""
        if not (terms.request.brief and (reply.job.failed or not reply.job.live)):
            return reply
        record = records.get(self.store.db, terms.job)
        reply = replace(reply, pipeline=facts.load(self.store.db, AttemptId(record.id, record.attempt), "pipeline"))
        if not record.failed:
            return reply
        await self.git.settled(record.id, _GIT_PATIENCE_S)
        return replace(reply, last_good=await self.store.read(partial(baselines.recent_baseline, record=record)))
