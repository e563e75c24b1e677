"""The reply that ends a wait. Its output and its JSON value are sized here, together."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from prockeep.daemon.extensions import ReplyTerms
from prockeep.daemon.jobs.attempt import LiveAttempt
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.waits import stalls
from prockeep.daemon.waits.echoes import echo_for_reply
from prockeep.daemon.waits.json_results import JsonResults
from prockeep.daemon.waits.listeners import blamed_listener, listens_instead, other_listener
from prockeep.daemon.waits.wait import JobWait
from prockeep.model import requests
from prockeep.model.cursors import Cursor, Showing
from prockeep.model.jobs import number_of
from prockeep.model.results.base import STILL_MASKED
from prockeep.model.results.replies import FoundJson, Reply, with_note
from prockeep.secrets.labels import Labels
from prockeep.store.db.connections import transaction
from prockeep.store.db.statements import Database
from prockeep.store.jobs import records
from prockeep.store.output import reads
from prockeep.store.output.log import Log
from prockeep.terminal.asking import shows_picker
from prockeep.text.budgets import Budget

_INLINE_CHARS = 20_000  # a larger reply is made off the event loop
_LEAST_OUTPUT_BYTES = 600  # beside a large `parsed_json`
_STILL_LIVE = FoundJson(note="the job has not ended, so no JSON was taken")


@dataclass
class ReplyBuilder:
    """Builds a wait's reply: its output, any JSON value, the parts that features add, and a note that explains it."""

    jobs: JobTable
    store: Store
    json: JsonResults

    async def build(self, wait: JobWait, reason: str, budget: Budget | None = None) -> Reply:
        reply = await self._with_json(wait, reason, budget)
        if _is_in_flight(wait) and self._may_have_lost_labels(wait, reply):
            reply = with_note(reply, STILL_MASKED)
        if wait.early_ending and reply.job.live:
            note = "its output is still being stored, so this reply lacks the end of it"
            return replace(reply, job=wait.early_ending.shown(reply.job.lines), note=note)
        has_started = isinstance(wait.request, requests.Launch | requests.Restart | requests.FinishRun)
        if has_started:
            reply = with_note(reply, self.jobs.sandbox_note(wait.job, "the job"))
        if reason == "deadline" and reply.job.state == "running":
            reply = replace(reply, activity=await wait.activity())
        if reply.job.failed or (reason in ("deadline", "not_ready") and wait.request.until_port):
            reply = with_note(reply, await wait.deadline.or_none(self._about_ports(wait, reply)))
        return reply

    def _labels_to_restore(self, wait: JobWait) -> Labels:
        return self.jobs.labels.of(wait.job) if _is_in_flight(wait) else Labels()

    def _may_have_lost_labels(self, wait: JobWait, reply: Reply) -> bool:
        labels, text = self.jobs.labels.of(wait.job), reply.output + (reply.parsed_json or "")
        return labels.lacks_any_in(text) and self.jobs.record(wait.job).spec.is_masked

    async def _about_ports(self, wait: JobWait, reply: Reply) -> str:
        """Name who holds the port that a job failed on or that is awaited, and any that the job has opened instead."""
        port, attempt = wait.request.until_port, self.jobs.attempt(wait.job)
        if reply.job.failed or not (port and attempt):
            record = records.find(self.store.db, wait.job)
            return str((record and await blamed_listener(self.jobs, record, reply.output)) or "")
        listener = await other_listener(self.jobs, port, wait.job)
        own = await attempt.listening_ports()
        return "; ".join(str(each) for each in (listener, own and port not in own and listens_instead(own)) if each)

    async def _with_json(self, wait: JobWait, reason: str, budget: Budget | None = None) -> Reply:
        request = wait.request
        budget = budget or Budget.of(wait.request, requests.DEFAULT_MAX_CHARS)
        if not (isinstance(request, requests.WithJson) and request.wants_json):
            return await self._with_output(wait, reason, budget)
        record = records.get(self.store.db, wait.job)
        found = _STILL_LIVE
        if not record.live:
            found = await self.json.find(
                record.id, record.attempt, request.schema, self._labels_to_restore(wait), wait.deadline
            )
        if request.json_in_budget or request.brief:
            found, budget = _share(found, budget)
        reply = await self._with_output(wait, reason, budget)
        if record.live and not reply.job.live:  # it has ended meanwhile
            return await self._with_json(wait, reason)
        return found.put_in(reply)

    async def _with_output(self, wait: JobWait, reason: str, budget: Budget) -> Reply:
        request, attempt = wait.request, self.jobs.attempt(wait.job)
        is_behind = attempt and attempt.output.is_resting and reason not in ("matched", "started")
        if attempt and (is_behind or reason in ("port", "ready", "reused")):
            await wait.deadline.or_none(attempt.output.catch_up())

        reply = await self._read(wait, attempt, reason, budget)
        terminal = attempt.output.terminal if attempt and reply.job.live else None
        view = terminal.view() if terminal else None
        if view and (view.alternate or shows_picker(view, Log.of(self.store.db, wait.job).tip.stdout)):
            note = "the program is full-screen, so output is its screen" if view.alternate else "output is the screen"
            return replace(
                reply,
                output=budget.start_of(self._labels_to_restore(wait).restored_text(view.text), budget.size),
                omitted_lines=0,
                note=note,
            )
        start, labels = wait.start.shown.offset, self._labels_to_restore(wait)
        read_again, place_of = partial(self._read, wait, attempt, reason), partial(self.jobs.place_of, wait.call)
        terms = ReplyTerms(request, wait.job, start, budget, wait.deadline, labels, read_again, place_of)
        for add_part in self.jobs.extensions.reply_parts:
            reply = await add_part(reply, terms)
        return replace(reply, note=await self._note(reply, wait, attempt))

    async def _read(self, wait: JobWait, attempt: LiveAttempt | None, reason: str, budget: Budget) -> Reply:
        shown = wait.start.shown

        def make(db: Database, log: Log) -> Reply:
            if attempt:
                attempt.last_reply = log.end_cursor(), log.tip.lines
            echo = echo_for_reply(wait.inputs, log, shown, wait.typed)
            return reads.make_reply(db, log, shown, reason, budget, echo, self._labels_to_restore(wait))

        def make_afresh(db: Database) -> Reply:
            with transaction(db):
                return make(db, Log.of(db, wait.job))

        with transaction(db := self.store.db):
            tip = (log := Log.of(db, wait.job)).tip
            # Output that redraws itself takes time to go through, even if little of it is shown.
            if max(budget.size, tip.size + len(tip.stdout) + len(tip.stderr) - shown.offset) <= _INLINE_CHARS:
                return make(db, log)
        return await self.store.read(make_afresh)

    async def _note(self, reply: Reply, wait: JobWait, attempt: LiveAttempt | None) -> str | None:
        if reply.reason == "matched" and reply.omitted_lines and wait.match not in reply.output:
            return f"the match is in the omitted lines: {wait.match}"
        if reply.reason == "quiet" and wait.request.quiet is None:
            return "this system cannot tell whether the job waits for input"
        if wait.why_not_ready:
            return wait.why_not_ready
        if reply.reason == "deadline" and wait.idle and attempt and (doing := wait.idle.doing(attempt)):
            return doing
        if wait.editor.name:
            return stalls.editor_advice(wait.editor.name)
        has_waited = reply.reason == "deadline" and wait.request.max_wait
        if has_waited and attempt and reply.job.state == "running" and not reply.job.pty:
            record, has_typed = self.jobs.record(wait.job), wait.sent is not None
            return await stalls.explain(self.store.db, record, attempt, wait.request, has_typed) or reply.note
        return reply.note


def shown_by(reply: Reply, call: Literal["start", "restart"] | None = None) -> Showing:
    return Showing(reply.job, caught_up_to=Cursor.parse(reply.cursor, number_of(reply.job)), call=call)


def _is_in_flight(wait: JobWait) -> bool:
    """Tell whether a reply is for the program that has run the job, and so must have what the job really printed."""
    return isinstance(wait.request, requests.WithJson) and wait.request.in_flight


def _share(found: FoundJson, budget: Budget) -> tuple[FoundJson, Budget]:
    """Take a JSON value's size out of the output's budget. One that would leave too little is left out instead."""
    if not (found.text and found.lines):
        return found, budget
    if (room := budget.size - len(found.text)) >= _LEAST_OUTPUT_BYTES:
        return found, budget._replace(size=room)
    first, last = found.lines
    note = f"parsed_json is too large for a reply; it is on lines {first}-{last}: `read` from_line={first}"
    return found._replace(text=None, note=note), budget
