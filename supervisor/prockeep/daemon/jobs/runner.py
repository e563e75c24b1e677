"""One active job's life. A new supervisor runs the same loop from wherever the record stands."""

import asyncio
import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from prockeep.daemon.jobs import transitions
from prockeep.daemon.jobs.admission import Admission, Hold
from prockeep.daemon.jobs.attempt import AttemptProcesses, LiveAttempt
from prockeep.daemon.jobs.events import AttemptAttached, Held, MainProcessGone, RecordChanged, Stalled
from prockeep.daemon.jobs.launcher import Launcher
from prockeep.daemon.jobs.transitions import Change
from prockeep.daemon.keepers.handle import CallerSuspended, KeeperHandle
from prockeep.daemon.keepers.orders import outcome_of
from prockeep.daemon.runtime.feed import EventFeed
from prockeep.daemon.runtime.lifetime import BOOT_ID
from prockeep.daemon.runtime.tasks import log_failure
from prockeep.model.caller import Inherited
from prockeep.model.errors import ProckeepError
from prockeep.model.jobs import WAITING
from prockeep.model.lifecycle import Trigger
from prockeep.model.outcomes import Outcome
from prockeep.model.record import Record
from prockeep.store.db.statements import Database
from prockeep.store.db.writer import Writer
from prockeep.store.jobs import journal, records

Decide = Callable[[Record], Change | None]

_RETRY_S = 1.0
_FAILURES_TO_STALL = 5


class Committer:
    """Holds a job's latest record, and applies one change at a time to it."""

    def __init__(self, record: Record, writer: Writer, feed: EventFeed) -> None:
        self.record = record
        self._writer = writer
        self._feed = feed
        self._one_at_a_time = asyncio.Lock()

    async def change(self, decide: Decide, even_unsaved: bool = False) -> Change | None:
        """Apply the change that `decide` makes to the latest record, and return it."""
        async with self._one_at_a_time:
            change = decide(self.record)
            if change is None:
                return None
            try:
                await self._writer.commit_small(partial(_save, change=change))
            except ProckeepError:
                if not even_unsaved:
                    raise
            self.record = change.record
        for event in (RecordChanged(self.record.id), *change.events):
            self._feed.publish(event)
        return change


def _save(db: Database, change: Change) -> None:
    records.save(db, change.record)
    if change.also:
        change.also(db)
    if not change.record.active:
        records.note_last_output(db, change.record.id)
    for event in change.events:
        journal.add_event(db, event, change.at)


class Runner:
    """Takes one job through its attempts."""

    task: asyncio.Task[None]  # set by the table; it ends once the runner has left the table

    def __init__(
        self,
        committer: Committer,
        inherited: Inherited | None,
        launcher: Launcher,
        admission: Admission,
        feed: EventFeed,
        predecessors: Callable[[Record], list[Record]],
    ) -> None:
        self.committer = committer
        self.inherited = inherited
        self.processes: AttemptProcesses | None = None  # known before the attempt is recorded, or its output attached
        self.attempt: LiveAttempt | None = None
        self.hold: Hold | None = None
        self._launcher = launcher
        self._admission = admission
        self._feed = feed
        self._predecessors = predecessors
        self._may_be_claimed = False
        self._stall: Exception | None = None

    @property
    def record(self) -> Record:
        return self.committer.record

    def check_progress(self) -> None:
        """Raise the error that keeps the job's next step from being taken, so that nobody waits for that step."""
        if self._stall:
            raise self._stall.with_traceback(None)

    def recover(self) -> None:
        """Prepare for a job that an earlier supervisor left. That one may have spawned what it did not record."""
        self._may_be_claimed = True
        if self.record.live and (self.record.state not in WAITING or self._next_keeper().is_claimed()):
            self._admission.occupy(self.record)

    async def run(self) -> None:
        """Drive the job until it has ended and none of its processes is left.

        The keeper holds the truth, so a failed step is safe to take again. Giving up on it would lose the outcome.
        """
        self._launcher.keep_spare()
        failures = 0
        while self.record.active:
            try:
                await self._step()
                failures = 0
            except Exception as error:
                await self._pause_after(error, failures := failures + 1)
        self._admission.release(self.record)

    async def request(self, decide: Decide) -> bool:
        """Record that a stop or restart is wanted, and set it going. A full disk does not prevent that."""
        change = await self.committer.change(decide, even_unsaved=True)
        if change and change.signals:
            await self._apply_stop()
        return change is not None

    @property
    def _rebooted(self) -> bool:
        return self.record.boot_id != BOOT_ID

    def _next_keeper(self) -> KeeperHandle:
        return self._launcher.keeper_for(self.record.id, self.record.attempt + 1)

    async def _pause_after(self, error: Exception, failures: int) -> None:
        self._may_be_claimed = True
        if failures == 1:
            log_failure(f"a step of j{self.record.id}", error)
        if failures >= _FAILURES_TO_STALL:
            self._stall = error
            self._feed.publish(Stalled(self.record.id))
        await asyncio.sleep(_RETRY_S)
        self._stall = None

    async def _step(self) -> None:
        if self.record.awaits_attempt:
            await self._begin_attempt()
        elif self.attempt is None:
            await self._adopt()
        elif self.record.leftovers:
            await self._follow_leftovers(self.attempt)
        else:
            await self._follow(self.attempt)

    async def _begin_attempt(self) -> None:
        if processes := self.processes or await self._find_or_spawn():
            await self.committer.change(partial(transitions.started, report=processes.keeper.report))
            await self._attach(processes)

    async def _find_or_spawn(self) -> AttemptProcesses | None:
        """Get the processes of the next attempt. If there can be none, end the job."""
        keeper, number = self._next_keeper(), self.record.attempt + 1
        is_found = self._may_be_claimed and keeper.is_claimed() and await keeper.find()
        refusal = None if is_found else await self._spawn(keeper)
        self._may_be_claimed = False
        if not refusal and "errno" in keeper.report.get("ending", {}):
            refusal = outcome_of(keeper.report, self.record, self._rebooted)
        if not refusal:
            return await self._take_up(keeper, number)
        keeper.close()
        await self.committer.change(partial(transitions.never_started, outcome=refusal, rebooted=self._rebooted))
        self._launcher.discard(self.record.id, number)
        return None

    async def _spawn(self, keeper: KeeperHandle) -> Outcome | None:
        """Wait for admission, and spawn the next attempt. If there can be none, return how the job ends."""
        try:
            while True:
                with suppress(CallerSuspended):
                    return await self._try_to_spawn(keeper)
                self._note_hold(Hold.TURN)
        finally:
            self.hold = None

    async def _try_to_spawn(self, keeper: KeeperHandle) -> Outcome | None:
        if self._rebooted:
            return Outcome(Trigger.LOST, time.time(), error="the machine or its container restarted while it waited")
        held_by_caller = self.hold
        if refusal := await self._admission.wait(lambda: self.record, self._predecessors, self._note_hold):
            return refusal
        self.hold = held_by_caller
        if self.inherited is None:
            cause = "the file with its environment was deleted; `restart` runs it with yours"
            return Outcome(Trigger.NOT_SPAWNED, time.time(), error=cause)
        spec = self.record.spec
        if self.record.attempt or spec.masked_from is None:  # a new job's first attempt was settled as it was made
            spec = self._launcher.with_masking(spec, self.inherited, self.record.attempt + 1)
        if spec.cwd_link:
            spec = replace(spec, cwd=os.path.realpath(spec.cwd_link))
        if spec != self.record.spec:
            await self.committer.change(partial(transitions.respecified, spec=spec))
        try:
            await self._launcher.spawn(self.record, self.inherited, keeper)
        except OSError as error:
            return Outcome(Trigger.NOT_SPAWNED, time.time(), error=f"cannot set it up: {error.strerror or error}")
        return None

    def _note_hold(self, hold: Hold) -> None:
        if hold is not self.hold:
            self.hold = hold
            self._feed.publish(Held(self.record.id))

    async def _adopt(self) -> None:
        if not (processes := self.processes):
            keeper = self._launcher.keeper_for(self.record.id, self.record.attempt)
            await keeper.find_again(may_be_alive=not self._rebooted)
            processes = await self._take_up(keeper, self.record.attempt)
            if not keeper.has_died:
                boot_id = self.record.boot_id if keeper.is_gone else BOOT_ID
                await self.committer.change(partial(transitions.adopted, boot_id=boot_id), even_unsaved=True)
        await self._attach(processes)

    async def _take_up(self, keeper: KeeperHandle, number: int) -> AttemptProcesses:
        self.processes = processes = self._launcher.processes_of(self.record, number, keeper)
        await self._apply_stop()
        return processes

    async def _attach(self, processes: AttemptProcesses) -> None:
        self.attempt = await self._launcher.attach(self.record, processes)
        self._feed.publish(AttemptAttached(self.record.id))

    async def _apply_stop(self) -> None:
        if self.processes and (stop := self.record.stop):
            await self.processes.stop(0 if stop.by_command else stop.signal, stop.grace)

    async def _follow(self, attempt: LiveAttempt) -> None:
        """Store an attempt's output until its main process ends, and commit how it did."""
        processes = attempt.processes
        await attempt.follow(until=lambda: attempt.has_ended)
        if not attempt.is_end_announced:
            attempt.is_end_announced = True
            await self._feed.publish_and_wait(MainProcessGone(self.record.id))
        outcome = processes.outcome(self.record, self._rebooted)

        def must_clear_leftovers() -> bool:
            return bool(processes.leftovers) and transitions.must_end_whole(self.record, outcome, self._rebooted)

        if must_clear_leftovers():
            if not self.record.stop:
                await processes.stop(self.record.spec.stop_number, self.record.spec.grace)
            await attempt.follow(until=lambda: not must_clear_leftovers())
        await self._commit_ending(attempt, outcome)

    async def _commit_ending(self, attempt: LiveAttempt, outcome: Outcome) -> None:
        """Store the last output, then the outcome; unless a restart comes meanwhile, so leftovers must go first."""
        leftovers = attempt.processes.leftovers
        await attempt.output.store_the_end()

        def end(record: Record) -> Change | None:
            if leftovers and transitions.must_end_whole(record, outcome, self._rebooted):
                return None
            change = transitions.attempt_ended(record, outcome, leftovers, self._rebooted)
            change = transitions.with_input(change, attempt.keeper.report.get("input"))
            return change if leftovers else _with_closed_streams(change, attempt)

        if await self.committer.change(end):
            self._admission.release(self.record)
            if not leftovers:
                await self._release(attempt)

    async def _follow_leftovers(self, attempt: LiveAttempt) -> None:
        """Wait for the number of an ended attempt's processes to change, and commit it."""
        processes = attempt.processes
        await attempt.follow(until=lambda: processes.has_ended and processes.leftovers != self.record.leftovers)
        if leftovers := processes.leftovers:
            await self.committer.change(partial(transitions.leftovers_counted, count=leftovers))
            return
        await attempt.output.store_the_end()
        await self.committer.change(lambda each: _with_closed_streams(transitions.leftovers_counted(each, 0), attempt))
        await self._release(attempt)

    async def _release(self, attempt: LiveAttempt) -> None:
        self.attempt = self.processes = None
        await self._launcher.release(self.record, attempt)


def _with_closed_streams(change: Change, attempt: LiveAttempt) -> Change:
    """Add the end of the attempt's unfinished lines to a change."""
    return change.and_also(partial(attempt.output.closing_batch().store, is_last=not change.record.active))
