"""`send`: type at a job, and wait for its answer."""

import asyncio
import signal
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from prockeep.daemon.call import Answered, Call
from prockeep.daemon.jobs.attempt import LiveAttempt
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.keepers.connection import KeeperGone
from prockeep.daemon.keepers.handle import KeeperUnreachable
from prockeep.daemon.keepers.secrets import masking_finder
from prockeep.daemon.operations.refusals import check_taken, not_running
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.runtime.deadline import Deadline
from prockeep.daemon.waits.reply import ReplyBuilder, shown_by
from prockeep.daemon.waits.wait import InputRule, JobWait, WaitStart, check_conditions, given_cursor
from prockeep.keeper.protocol import MAX_QUEUED_INPUT, Message
from prockeep.model import limits, requests
from prockeep.model.cursors import Cursor
from prockeep.model.errors import ProckeepError
from prockeep.model.keys import CTRL_C, CTRL_D, ESCAPE, key_bytes
from prockeep.model.results.replies import Reply, with_note
from prockeep.secrets.discovery import finder_of_secrets, in_script
from prockeep.secrets.finder import SecretFinder
from prockeep.secrets.typed import with_stars
from prockeep.store.jobs import journal
from prockeep.store.output.log import Log
from prockeep.terminal.asking import shows_picker
from prockeep.terminal.echo.inputs import Typed
from prockeep.terminal.typed_inputs import Sent, TypedInputs, is_interactive_shell, remember, terminal_memo
from prockeep.terminal.typing_plans import (
    is_editing,
    plan_typing,
    with_guessed_wait,
    with_lasting_wait,
    would_show_secret,
)

_POLL_S = 0.01
_SEARCHED_BYTES = 64 << 10  # of a text, for secrets


class _Keystrokes(NamedTuple):
    """What the keeper is asked to do for one `send`."""

    data: bytes
    eof: bool
    interrupts: bool  # it gets SIGINT, which stands for Ctrl-C on pipes
    secret: bytes
    paced_lines: int
    memo: Message  # describes the input; it is stored as the call's receipt


class _Input(NamedTuple):
    """An input that has been typed, as the wait after it needs to know it."""

    memo: Message
    sent: Sent
    typed: Typed | None  # None on pipes
    inputs: TypedInputs


@dataclass
class SendOperation:
    jobs: JobTable
    store: Store
    replies: ReplyBuilder

    async def __call__(self, call: Call, request: requests.Send) -> Answered:
        job = self.jobs.choose(call, request.job)
        check_conditions(request)
        with self.jobs.waiters.follow(job):
            reply = await self._send(call, request, job, call.deadline)
        return Answered(reply, [shown_by(reply)])

    async def _send(self, call: Call, request: requests.Send, job: int, deadline: Deadline) -> Reply:
        """Type the input, wait as the request asks, and build the reply."""
        given = await given_cursor(self.jobs, self.store.db, call, request.cursor, job) if request.cursor else None
        attempt = self.jobs.attempt(job)
        last_reply = attempt.last_reply if attempt else None
        try:
            memo, sent, typed, inputs = await self._type(call, request, job, deadline)
        except KeeperGone:
            raise not_running(self.jobs.record(job)) from None
        wants_input = not request.has_condition and request.until_input is None
        rule = InputRule.OR_QUIET if wants_input else InputRule.IGNORED
        start = WaitStart(given or self.jobs.place_of(call, job).shown or sent.at, given or sent.at)
        wait = JobWait(self.jobs, self.store, request, start, call, rule, sent, typed, inputs)
        has_wait = request.has_condition or (wants_input and request.max_wait > 0)
        reason = await wait.reason() if has_wait else "sent"
        unread = await _unread(self.jobs.attempt(job), deadline) if reason in ("deadline", "sent") else 0
        reply = await self.replies.build(wait, reason)
        if last_reply and not (given or call.caller.reader):
            reply = _counting_skipped(reply, *last_reply, memo)
        return replace(reply, sent_bytes=memo["size"], unread_bytes=min(unread, memo["size"]))

    async def _type(self, call: Call, request: requests.Send, job: int, deadline: Deadline) -> _Input:
        """Type the input, and describe it. A repeated call gets the same memo back, and types nothing."""
        runner = await self.jobs.settled(job, deadline)
        attempt = runner.attempt if runner and runner.record.live and not runner.record.leftovers else None
        probe = await attempt.keeper.ask("probe", deadline) if attempt and not attempt.keeper.is_gone else None
        if attempt:  # a job that floods must still get its Ctrl-C
            await deadline.or_none(attempt.output.catch_up(sync=False, in_full=True))
        if receipt := journal.receipt(self.store.db, call.id):
            return self._note(self.jobs.attempt(job), request, dict(receipt["memo"]), job)
        if not (attempt and probe):
            raise KeeperGone
        if request.secret:
            probe = await _until_secret_is_safe(attempt, probe, deadline)
        keystrokes = _prepare(request, attempt, probe, Log.of(self.store.db, job))
        return await self._deliver(call, request, job, attempt, keystrokes, deadline)

    async def _deliver(
        self,
        call: Call,
        request: requests.Send,
        job: int,
        attempt: LiveAttempt,
        keystrokes: _Keystrokes,
        deadline: Deadline,
    ) -> _Input:
        """Hand an input to the keeper, and have the attempt remember what the keeper has really typed."""
        data, eof, interrupts, secret, paced_lines, memo = keystrokes
        typed = None
        if request.text and not request.secret and attempt.keeper.report.get("masks_echo"):
            finder = masking_finder(self.jobs.record(job).spec, self.jobs.inherited_of(job))
            request, typed = _with_starred_secrets(request, finder)
        noted = self._note(attempt, request, memo, job)  # first, since a wait under way may see the echo at once
        if data or eof or not interrupts:
            result = await attempt.keeper.put_input(call.id, deadline, data, eof, secret, paced_lines, memo, typed)
            if noted.typed and result.get("memo") != memo:  # it was refused, or typed for an earlier supervisor
                attempt.inputs.withdraw(noted.typed)
            check_taken(result, self.jobs.record(job))
            if result["memo"] != memo:
                noted = self._note(attempt, request, result["memo"], job)
        if interrupts:
            await attempt.keeper.ask("signal", id=f"{call.id}.key", signal=signal.SIGINT, main_only=False)
        return noted

    def _note(self, attempt: LiveAttempt | None, request: requests.Send, memo: Message, job: int) -> _Input:
        """Have the attempt remember an input to its terminal."""
        spec, inputs = self.jobs.record(job).spec, attempt.inputs if attempt else TypedInputs()
        if not spec.pty:
            return _Input(memo, Sent(Cursor.parse(memo["cursor"], job)), None, inputs)
        terminal = attempt.output.terminal if attempt else None
        typed, sent = remember(inputs, request, memo, job, terminal, is_interactive_shell(spec.command))
        return _Input(memo, sent, typed, inputs)


def _prepare(request: requests.Send, attempt: LiveAttempt, probe: Message, log: Log) -> _Keystrokes:
    """Turn a request into the bytes that suit whatever reads the job's input now."""
    terminal = attempt.output.terminal
    view = terminal.view() if terminal else None
    if view and shows_picker(view, log.tip.stdout):
        view = view._replace(alternate=True)  # it takes keys as a full-screen program does
    probe = _with_likely_wait(probe, attempt)
    if terminal and view and not view.alternate and is_editing(probe, view):
        terminal.has_editor = True

    text, has_editor = request.text or b"", bool(terminal and terminal.has_editor)
    plan = plan_typing(text, request.newline and request.text is not None, probe, view, has_editor)
    limits.check_size("the text in bytes", len(plan.data), MAX_QUEUED_INPUT, "send it in parts")
    keys = [key_bytes(key, bool(view and view.application_cursor)) for key in request.keys]
    eof, interrupts = request.eof, False
    if not view:  # a pipe has no keys, so Ctrl-C and Ctrl-D are turned into what they mean
        eof, interrupts = eof or CTRL_D in keys, CTRL_C in keys
        keys = [key.replace(b"\r", b"\n") for key in keys if key not in (CTRL_C, CTRL_D)]
    data = plan.data + b"".join(keys)

    memo = {
        "cursor": str(log.end_cursor()),
        "lines": log.tip.lines,
        "size": len(data),
        "by_kernel": plan.by_kernel,
        "by_editor": plan.by_editor,
        "ends_in_escape": bool(view) and data.endswith(ESCAPE),
    }
    if terminal and view:
        memo |= terminal_memo(plan, probe, view, log.tip.size, log.tip.stdout, terminal, attempt.inputs)
    return _Keystrokes(data, eof, interrupts, text if request.secret else b"", plan.paced_lines, memo)


def _with_starred_secrets(request: requests.Send, known: SecretFinder) -> tuple[requests.Send, Message | None]:
    """Find the secrets in a text, as in a command line.

    Return the request with the text as its echo will be stored, and what the keeper needs to mask that echo.
    """
    data = request.text or b""
    new = finder_of_secrets(in_script(data[:_SEARCHED_BYTES].decode(errors="surrogateescape")))
    if not (spans := SecretFinder.union([new, known]).spans(data[:_SEARCHED_BYTES])):
        return request, None
    values = [data[start:end].decode("latin-1") for start, end, _ in spans]
    return requests.Send(request.given() | {"text": with_stars(data, spans)}), {**new.as_message(), "values": values}


def _with_likely_wait(probe: Message, attempt: LiveAttempt) -> Message:
    """Correct a probe's `wait` by what the attempt has been seen to do before."""
    terminal = attempt.output.terminal
    has_asked = attempt.has_prompted and attempt.inputs.is_answered
    if has_asked and attempt.last_asking:
        wait_then, size_then = attempt.last_asking
        if size_then == attempt.output.stored_size:
            probe = with_lasting_wait(probe, wait_then)
    return with_guessed_wait(probe, bool(terminal and terminal.has_editor), has_asked)


def _counting_skipped(reply: Reply, cursor: Cursor, lines: int, memo: Message) -> Reply:
    """Count the lines that came between the job's last reply and the input, which a caller with no place never gets."""
    if str(cursor) == memo["cursor"] or memo.get("lines", -1) < lines:
        return reply
    skipped = max(1, memo["lines"] - lines)
    counted = replace(reply, omitted_lines=reply.omitted_lines + skipped, skipped_lines=skipped)
    return with_note(counted, f"output from before the input is left out: `read` with `from_line={lines + 1}` has it")


async def _until_secret_is_safe(attempt: LiveAttempt, probe: Message, deadline: Deadline) -> Message:
    """Wait until the terminal would not show a secret, and return the probe that found it so."""
    while attempt.output.terminal and would_show_secret(probe, attempt.output.terminal.view()):
        if deadline.has_passed:
            hint = "wait for the password prompt, or send it without secret"
            raise ProckeepError("echo_on", "the terminal would show the secret, so it was not sent", hint)
        await asyncio.sleep(_POLL_S)
        probe = await attempt.keeper.ask("probe", deadline)
        await attempt.output.catch_up(sync=False)
    return probe


async def _unread(attempt: LiveAttempt | None, deadline: Deadline) -> int:
    """Count the bytes of input that the job has not read yet. That is 0 if its keeper cannot say."""
    with suppress(KeeperGone, KeeperUnreachable):
        if attempt and (answer := await deadline.or_none(attempt.keeper.ask("sync"))):
            return int(answer["unread"])
    return 0
