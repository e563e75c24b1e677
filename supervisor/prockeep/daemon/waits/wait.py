"""Waiting on a job, from some place in its output, until the first of a request's conditions is met."""

import math
import time
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from prockeep.daemon.call import Call
from prockeep.daemon.jobs import transitions
from prockeep.daemon.jobs.attempt import LiveAttempt
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.runtime.deadline import Deadline
from prockeep.daemon.waits import activity, idleness
from prockeep.daemon.waits.idleness import IdleWatch
from prockeep.daemon.waits.input_condition import InputCondition
from prockeep.daemon.waits.listeners import CONFLICT_LOOK_S, CONFLICT_LOOKS, other_listener
from prockeep.daemon.waits.pattern_condition import PatternCondition
from prockeep.daemon.waits.stalls import LOOK_EVERY_S, EditorWatch
from prockeep.model import requests
from prockeep.model.cursors import Cursor
from prockeep.model.jobs import State
from prockeep.model.record import Record
from prockeep.model.requests import NOW
from prockeep.model.results.reports import Activity
from prockeep.store.db.statements import Database
from prockeep.store.jobs import journal
from prockeep.store.output.log import Log
from prockeep.store.output.sources import Filter
from prockeep.terminal.echo.inputs import Typed
from prockeep.terminal.typed_inputs import Sent, TypedInputs
from prockeep.text.patterns import compile_pattern

_FIRST_POLL_S = 0.0005  # neither a port nor a wait for input is announced, so both are polled
_POLL_AFTER_OUTPUT_S = 0.01
_SLOWEST_POLL_S = 0.1
_LINGER_S = 0.3
_LEAST_RECHECK_S = 1.0
_FLOOD_BYTES = 32 << 20  # less is stored within a moment


class WaitStart(NamedTuple):
    shown: Cursor  # the reply's output begins here
    fresh: Cursor  # a pattern has to match after here

    @classmethod
    def at(cls, cursor: Cursor) -> "WaitStart":
        return cls(cursor, cursor)


async def start_of_wait(jobs: JobTable, db: Database, call: Call, request: requests.Waiting, job: int) -> WaitStart:
    """Begin at the request's cursor, else at the reader's place, else with the job's current attempt."""
    if request.cursor:
        return WaitStart.at(await given_cursor(jobs, db, call, request.cursor, job))
    attempt = _start_of_attempt(db, jobs.record(job))
    if isinstance(request, requests.WithJson):  # a `run` gives all that it has printed
        return WaitStart.at(attempt)
    place = jobs.place_of(call, job)
    fresh = max(place.shown or attempt, attempt, key=lambda cursor: cursor.offset)
    return WaitStart(place.shown or attempt, fresh)


async def start_of_reuse(jobs: JobTable, db: Database, call: Call, request: requests.Waiting, job: int) -> WaitStart:
    """Find where the wait begins for a job that is reused.

    A second `start` asks whether the job has come up, so a line that the reader has seen can still match.
    """
    start = await start_of_wait(jobs, db, call, request, job)
    return start if request.cursor else start._replace(fresh=_start_of_attempt(db, jobs.record(job)))


def _start_of_attempt(db: Database, record: Record) -> Cursor:
    return Cursor(record.id, journal.start_of_attempt(db, record.id, record.attempt + (record.state is State.QUEUED)))


async def given_cursor(jobs: JobTable, db: Database, call: Call, text: str, job: int) -> Cursor:
    """Resolve a request's cursor, which may be the word for now."""
    if text == NOW and (attempt := jobs.attempt(job)):
        await call.deadline.or_none(attempt.output.catch_up())
    log = Log.of(db, job)
    if text == NOW and call.elapsed:  # the call began with an earlier supervisor
        for piece in log.pieces(0, log.tip.size, Filter(since=time.time() - call.elapsed)):
            return Cursor(job, piece.offset)
    return log.parse_cursor(text)


class InputRule(Enum):
    """Whether a job that waits for input ends the wait."""

    IGNORED = auto()
    IF_SEEN = auto()
    OR_QUIET = auto()  # where the system cannot tell, quiet will do


@dataclass
class JobWait:
    """One call's wait on one job. It keeps what it has found for the reply."""

    jobs: JobTable
    store: Store
    request: requests.Waiting
    start: WaitStart
    call: Call
    input: InputRule = InputRule.IGNORED
    sent: Sent | None = None
    typed: Typed | None = None  # the same input, if it went to a terminal
    inputs: TypedInputs | None = None  # those of the attempt that it went to, which may have ended since
    idle: IdleWatch | None = None  # one that is shared with the waits for other jobs

    def __post_init__(self) -> None:
        self.job, self.deadline = self.start.shown.job, self.call.deadline
        if not self.inputs and (attempt := self.jobs.attempt(self.job)):
            self.inputs = attempt.inputs
        self.match = ""
        self.why_not_ready: str | None = None
        self.early_ending: Record | None = None  # the job as it will be recorded, once its output is stored
        self.editor = EditorWatch()
        self._began = self._port_look_at = time.monotonic()
        self._conflicts = 0
        self._input = InputCondition(self.store.db, self.job, self.sent)
        if self.request.idle is not None and not self.idle:
            self.idle = IdleWatch(self.jobs, [self.job], self.request.idle)
        if self.request.until_input:
            self.input = InputRule.OR_QUIET

    async def reason(self) -> str:
        """Wait, and return the reply's reason."""
        request, job = self.request, self.job
        if request.until_ready and (reason := await self._recheck()):
            return reason
        pattern = None
        if request.until:
            until = self.jobs.pattern_for(job, request.until)
            pattern = PatternCondition(self.store, until, self.start.fresh, self.inputs)
        is_polled = bool(request.until_port) or self.input is not InputRule.IGNORED
        poll_s = _FIRST_POLL_S
        waiters, is_timed = self.jobs.waiters, request.quiet is not None or self.idle
        followed = [job] if pattern or is_timed or self.input is not InputRule.IGNORED else []
        if followed and not self.sent:  # `send` has just caught up
            await self.deadline.or_none(self.jobs.store_resting(followed))
        with waiters.follow(*followed), waiters.watch(job) as bell:
            while True:
                runner, is_last_look = self.jobs.runners.get(job), self.deadline.has_passed
                attempt = runner.attempt if runner else None
                if is_last_look and attempt:
                    await self.deadline.or_none(attempt.output.catch_up())
                # The job is looked at before its output, so that the pattern wins where both have come.
                met: str | None = "ended"
                if runner and (runner.record.live or self._awaits_daemon(runner.record)):
                    runner.check_progress()
                    met = await self.deadline.or_none(self._met(runner.record, attempt))
                if pattern and await pattern.is_met(at_once=bool(met) or is_last_look):
                    self.match = pattern.match
                    return "matched"
                if pattern and pattern.has_more and not is_last_look:
                    continue
                if met or is_last_look:
                    return met or "deadline"
                pause = min(self.deadline.left, self._until_quiet(attempt), poll_s if is_polled else math.inf)
                pause = min(pause, LOOK_EVERY_S) if self._watches_for_editors(attempt) else pause
                pause = min(pause, idleness.LOOK_EVERY_S) if self.idle else pause
                pause = min(pause, pattern.look_again_in) if pattern else pause
                has_changed = await bell.wait(pause)
                poll_s = min(poll_s * 1.5, _POLL_AFTER_OUTPUT_S if has_changed else _SLOWEST_POLL_S)

    async def first_moments(self) -> str:
        """Return the reason for a start with no condition. The brief form lingers, to report an instant failure."""
        if self.request.brief:
            whole, self.deadline = self.deadline, Deadline(min(self.deadline.left, _LINGER_S))
            reason, self.deadline = await self.reason(), whole
            if reason != "deadline":
                return reason
        return "started"

    async def activity(self) -> Activity | None:
        """Say what the job does at the deadline. A call that did not wait at all is not held up for that."""
        if not self.request.max_wait:
            return None
        return await self.deadline.or_none(activity.look_at(self.store.db, self.job, self.jobs.attempt(self.job)))

    async def _recheck(self) -> str | None:
        try:
            async with self.deadline.timeout(overtime=max(0, _LEAST_RECHECK_S - self.deadline.left)):
                for recheck in self.jobs.extensions.rechecks:
                    self.why_not_ready = self.why_not_ready or await recheck(self.job)
        except TimeoutError:
            self.why_not_ready = "its readiness check has not passed again"
            return "deadline"
        return "not_ready" if self.why_not_ready else None

    async def _met(self, record: Record, attempt: LiveAttempt | None) -> str | None:
        """Return the reason of a condition that holds now, apart from the pattern."""
        request = self.request
        if self.idle and await self.idle.is_met():
            return "idle"
        if self._awaits_daemon(record) and record.ready:
            return "ready"
        if attempt is None or attempt.has_ended:
            return "ended" if attempt and self._may_end_early(record, attempt) else None
        if request.until_ready and record.state is State.RUNNING and not record.is_not_ready:
            return "ready"
        if request.until_port and (reason := await self._about_port(request.until_port, attempt)):
            return reason
        if self.input is not InputRule.IGNORED and await self._input.is_met(attempt):
            return "input"
        if self._watches_for_editors(attempt) and await self.editor.has_found(attempt):
            return "input"
        if self._until_quiet(attempt) <= 0:
            await attempt.output.catch_up()
            return "quiet" if self._until_quiet(attempt) <= 0 and not attempt.has_ended else None
        return None

    async def _about_port(self, port: int, attempt: LiveAttempt) -> str | None:
        """Give up on a port that another process goes on holding, once the job has opened a different one."""
        if port in (own := await attempt.listening_ports()):
            return "port"
        if not own or (now := time.monotonic()) < self._port_look_at:
            return None
        self._port_look_at = now + CONFLICT_LOOK_S
        self._conflicts = self._conflicts + 1 if await other_listener(self.jobs, port, self.job) else 0
        return "not_ready" if self._conflicts >= CONFLICT_LOOKS else None

    def _may_end_early(self, record: Record, attempt: LiveAttempt) -> bool:
        """Let a caller that has taken a flood itself go on, without waiting for the store to catch up."""
        is_wanted = isinstance(self.request, requests.FinishRun) and self.request.has_output
        if not (is_wanted and attempt.output.backlog > _FLOOD_BYTES and attempt.processes.are_gone):
            return False
        ending = transitions.attempt_ended(record, attempt.processes.outcome(record), 0, rebooted=False).record
        if not ending.live:
            self.early_ending, attempt.is_end_reported = ending, True
        return not ending.live

    def _awaits_daemon(self, record: Record) -> bool:
        return bool(self.request.until_ready and record.readiness and record.is_up and not record.live)

    def _watches_for_editors(self, attempt: LiveAttempt | None) -> bool:
        """Tell whether an editor ends the wait. It does in the brief form, since an agent cannot use one on pipes."""
        return self.request.brief and attempt is not None and not attempt.output.terminal

    def _until_quiet(self, attempt: LiveAttempt | None) -> float:
        """Return the seconds until the job has been quiet for long enough."""
        needed, since = self.request.quiet, self._began
        if needed is None and self.input is InputRule.OR_QUIET and attempt:
            needed, since = self._input.quiet_instead(attempt), max(since, self._input.busy_at)
        if needed is None or attempt is None or attempt.has_ended:
            return math.inf
        return max(since, attempt.output.printed_at) + needed - time.monotonic()


def check_conditions(request: requests.Waiting) -> None:
    """Reject a bad pattern before the call changes anything."""
    if request.until:
        compile_pattern(request.until)


def implied_input_rule(request: requests.Waiting, record: Record) -> InputRule:
    """Let a prompt end a wait that has no condition, since a terminal job at a prompt would never end."""
    is_implied = record.spec.pty and request.until_input is None and not request.has_condition
    return InputRule.IF_SEEN if is_implied else InputRule.IGNORED
