"""What findings add to the reply of a wait: the verdict, content in one stretch or a digest, and two facts."""

from dataclasses import dataclass, replace
from functools import partial

from prockeep.daemon.extensions import ReplyTerms
from prockeep.daemon.runtime.database import BulkReader, Store
from prockeep.daemon.runtime.pool import WORKER_OVERTIME_S
from prockeep.findings import baselines, content, digests
from prockeep.findings.digests import DigestOrder
from prockeep.findings.facts import GitStates
from prockeep.findings.verdicts import history
from prockeep.findings.verdicts.recording import Recorder
from prockeep.findings.verdicts.runs import EndedRun
from prockeep.model import requests
from prockeep.model.cursors import Cursor
from prockeep.model.errors import ProckeepError
from prockeep.model.record import Record
from prockeep.model.results.replies import Reply, with_note
from prockeep.store.jobs import facts, journal, records
from prockeep.store.jobs.facts import AttemptId
from prockeep.text.budgets import Budget

_CHARS_OF_LAST_LINES = 600  # in content that does not fit
_NO_TIME_FOR_A_VERDICT = "no time was left for a verdict: `status` gives it"
_SHARE_OF_A_DIGEST = 0.6  # beside the list of a repeated command's failures


@dataclass
class ReplyParts:
    store: Store
    bulk: BulkReader
    git: GitStates
    recorder: Recorder

    async def __call__(self, reply: Reply, terms: ReplyTerms) -> Reply:
        request, record = terms.request, records.get(self.store.db, terms.job)
        is_sized = bool(request.digest and request.max_chars)
        order = DigestOrder(terms.job, terms.start, None, digests.budget_for(request, terms.budget), is_sized)
        if not (reply.job.live or record.live):
            try:
                if record.spec.repeat > 1 and record.attempt:
                    reply, order = await self._with_repeats(reply, record, order, terms)
                elif not request.needs_only_outcome:
                    reply, order = await self._with_verdict(reply, record, order, terms)
            except TimeoutError:
                reply = with_note(reply, _NO_TIME_FOR_A_VERDICT)
            except ProckeepError as error:  # the job's result matters more
                reply = with_note(reply, f"no verdict could be made: {error.message}")
        reply = await self._with_output(reply, record, order, terms)
        return await self._with_facts(reply, record) if request.brief else reply

    async def _with_verdict(
        self, reply: Reply, record: Record, order: DigestOrder, terms: ReplyTerms
    ) -> tuple[Reply, DigestOrder]:
        """Compare the run with the one before, and tell the digest what that has found."""
        wants_all = terms.request.max_chars or terms.request.digest
        async with terms.deadline.timeout(WORKER_OVERTIME_S):
            findings = await self.recorder.findings(AttemptId(record.id, record.attempt))
            judged = await self.recorder.judged(record, None if wants_all else partial(_has_seen, terms))
        start = journal.start_of_attempt(self.store.db, record.id, record.attempt)
        if order.start == start and not record.spec.needs_screening:
            order = order._replace(findings=findings)
        labels = judged.labels if order.start <= start else {}
        budget = digests.budget_for(terms.request, terms.budget, judged.verdict)
        return replace(reply, verdict=judged.verdict), order._replace(labels=labels, budget=budget)

    async def _with_repeats(
        self, reply: Reply, record: Record, order: DigestOrder, terms: ReplyTerms
    ) -> tuple[Reply, DigestOrder]:
        """Count how often each test has failed. A digest is then of the last run that failed."""
        async with terms.deadline.timeout(WORKER_OVERTIME_S):
            await self.recorder.settled(record.id)
        repeats, (start, end) = await self.store.read(partial(history.repeats, record=record))
        budget = order.budget._replace(size=int(order.budget.size * _SHARE_OF_A_DIGEST))
        return replace(reply, repeats=repeats), order._replace(start=start, end=end, budget=budget)

    async def _with_output(self, reply: Reply, record: Record, order: DigestOrder, terms: ReplyTerms) -> Reply:
        """Give a brief reply its content in one stretch, or its log as a digest. Any reply can ask for a digest."""
        request, job = terms.request, reply.job
        if request.digest or (request.brief and reply.repeats and reply.repeats.tests):
            return await self._with_digest(reply, order, terms)
        if not (request.brief and reply.output):
            return reply
        is_answer = isinstance(request, requests.Send) and not job.failed  # to a line that was typed
        command = [""] if is_answer else record.spec.shown_command
        if content.is_content(command, 0 if is_answer else job.exit_code, reply.output):
            return await self._with_content(reply, terms) if reply.omitted_lines else reply
        if reply.omitted_lines:
            return await self._with_digest(reply, order, terms)
        if job.live or is_answer:
            return reply
        return await self._with_digest(reply, order._replace(whole_size=len(reply.output)), terms)

    async def _with_content(self, reply: Reply, terms: ReplyTerms) -> Reply:
        async def read_again(budget: Budget) -> Reply:
            return replace(await terms.read_again(budget), verdict=reply.verdict, repeats=reply.repeats)

        budget = terms.budget
        if not (terms.request.max_chars or terms.request.max_bytes):  # it may be one job's share of several
            budget = budget._replace(size=budget.size * content.MAX_CHARS // requests.DEFAULT_MAX_CHARS)
            if not (whole := await read_again(budget)).omitted_lines:
                return whole
        budget = digests.budget_for(terms.request, budget, reply.verdict)
        return await read_again(budget._replace(share_of_end=min(0.25, _CHARS_OF_LAST_LINES / budget.size)))

    async def _with_digest(self, reply: Reply, order: DigestOrder, terms: ReplyTerms) -> Reply:
        size = (order.end or Cursor.parse(reply.cursor, terms.job).offset) - order.start
        try:
            async with terms.deadline.timeout(WORKER_OVERTIME_S):
                digest = await self.bulk.read(partial(digests.digest_from, order=order), size)
        except TimeoutError:
            note = "no time was left for a digest: `read` with `digest` gives one"
            return reply if order.whole_size else replace(reply, note=note)
        except ProckeepError as error:  # the job's result matters more
            return reply if order.whole_size else replace(reply, note=f"no digest could be made: {error.message}")
        reply, budget = replace(reply, findings=digest.findings), order.budget
        if order.whole_size and not digest.text:
            return reply
        text = budget.end_of(terms.labels.restored_text(digest.text), budget.size) if terms.labels else digest.text
        return replace(reply, output=text, omitted_lines=digest.omitted_lines, shown_lines=digest.shown_lines)

    async def _with_facts(self, reply: Reply, record: Record) -> Reply:
        """Add to a reply about an ending any failure that a pipeline hid, and when the command last passed."""
        if reply.job.live and not reply.job.failed:
            return reply
        reply = replace(reply, pipeline=facts.load(self.store.db, AttemptId(record.id, record.attempt), "pipeline"))
        if not record.failed or reply.repeats:
            return reply
        await self.git.settled(record.spec.cwd)
        return replace(reply, last_good=await self.store.read(partial(baselines.recent_baseline, record=record)))


def _has_seen(terms: ReplyTerms, run: EndedRun) -> bool:
    """Tell whether the reader has been given a reply to the end of a run."""
    shown = terms.place_of(run.id.job).shown
    return bool(shown and shown.offset >= run.bounds[0] + run.size)
