"""Plugging findings into the supervisor: their queries, the facts behind them, and their parts of a wait's reply."""

from dataclasses import dataclass, replace
from functools import partial

from prockeep.daemon.call import Answered, Call
from prockeep.daemon.core import Core
from prockeep.daemon.extensions import ReplyTerms
from prockeep.daemon.runtime.database import BulkReader, Store
from prockeep.daemon.runtime.pool import WORKER_OVERTIME_S
from prockeep.findings import baselines, content, digests
from prockeep.findings.facts import GitStates, PipelineFailures
from prockeep.findings.queries import QUERIES
from prockeep.model import requests
from prockeep.model.cursors import Cursor
from prockeep.model.errors import ProckeepError
from prockeep.model.results.replies import Reply
from prockeep.store.jobs import facts, records
from prockeep.store.jobs.facts import AttemptId

_CHARS_OF_LAST_LINES = 600  # in content that does not fit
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
    core.extensions.reply_parts += [parts.with_output, parts.with_facts]
    core.operations[requests.DiffQuery] = diff


@dataclass
class _ReplyParts:
    store: Store
    bulk: BulkReader
    git: GitStates

    async def with_output(self, reply: Reply, terms: ReplyTerms) -> Reply:
        """Give a brief reply its content in one stretch, or its log as a digest. Any reply can ask for a digest."""
        request, job = terms.request, reply.job
        if request.digest:
            return await self._with_digest(reply, terms)
        if not (request.brief and reply.output):
            return reply
        is_answer = isinstance(request, requests.Send) and not job.failed  # to a line that was typed
        command = records.get(self.store.db, terms.job).spec.shown_command
        if content.is_content([""] if is_answer else command, 0 if is_answer else job.exit_code, reply.output):
            return await self._with_content(reply, terms) if reply.omitted_lines else reply
        if reply.omitted_lines:
            return await self._with_digest(reply, terms)
        return reply if job.live or is_answer else await self._with_digest(reply, terms, len(reply.output))

    async def _with_content(self, reply: Reply, terms: ReplyTerms) -> Reply:
        budget = terms.budget
        if not (terms.request.max_chars or terms.request.max_bytes):  # it may be one job's share of several
            budget = budget._replace(size=budget.size * content.MAX_CHARS // requests.DEFAULT_MAX_CHARS)
            if not (reply := await terms.read_again(budget)).omitted_lines:
                return reply
        budget = digests.budget_for(terms.request, budget)
        return await terms.read_again(budget._replace(share_of_end=min(0.25, _CHARS_OF_LAST_LINES / budget.size)))

    async def _with_digest(self, reply: Reply, terms: ReplyTerms, whole_size: int | None = None) -> Reply:
        budget = digests.budget_for(terms.request, terms.budget)
        is_sized = bool(terms.request.digest and terms.request.max_chars)
        read = partial(
            digests.digest_from,
            job=terms.job,
            start=terms.start,
            budget=budget,
            is_sized=is_sized,
            whole_size=whole_size,
        )
        try:
            async with terms.deadline.timeout(WORKER_OVERTIME_S):
                digest = await self.bulk.read(read, Cursor.parse(reply.cursor, terms.job).offset - terms.start)
        except TimeoutError:
            note = "no time was left for a digest: `read` with `digest` gives one"
            return reply if whole_size else replace(reply, note=note)
        except ProckeepError as error:  # the job's result matters more
            return reply if whole_size else replace(reply, note=f"no digest could be made: {error.message}")
        reply = replace(reply, findings=digest.findings)
        if whole_size and not digest.text:
            return reply
        text = budget.end_of(terms.labels.restored_text(digest.text), budget.size) if terms.labels else digest.text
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
