"""Watching the readiness and health of each attempt, for as long as it runs."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from prockeep.daemon.jobs import transitions
from prockeep.daemon.jobs.attempt import LiveAttempt
from prockeep.daemon.jobs.events import AttemptAttached, JobFinished, MainProcessGone
from prockeep.daemon.jobs.runner import Runner
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.jobs.transitions import Change
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.runtime.feed import EventFeed
from prockeep.daemon.runtime.tasks import Tasks
from prockeep.daemon.waits.idleness import LOOK_EVERY_S, IdleWatch
from prockeep.daemon.waits.listeners import local_port, other_listener
from prockeep.daemon.waits.pattern_condition import PatternCondition
from prockeep.model.cursors import Cursor
from prockeep.model.events import Ended, JobEvent, NotReady, Warned
from prockeep.model.record import Check, Record, StopOrder
from prockeep.services.addresses import Addresses
from prockeep.services.checks import READY_PROBE_LIMIT_S, failure_of
from prockeep.store.jobs import journal

_EARLIER_SERVER_S = 5.0
_LISTENER_LOOK_S = 0.25
_SHORTEST_INTERVAL_S = 0.05

_GIVEN_UP_AFTER_S = 3.0  # of idleness: until then, it may be reloading


class Probes:
    """Runs the checks of each attempt, and commits what they find."""

    def __init__(self, jobs: JobTable, store: Store, addresses: Addresses, feed: EventFeed, tasks: Tasks) -> None:
        self._addresses = addresses
        self._jobs = jobs
        self._store = store
        self._tasks = tasks
        self._watching: dict[int, list[asyncio.Task[None]]] = {}
        feed.subscribe(AttemptAttached, self._begin)
        feed.subscribe(NotReady, self._begin_again)
        feed.subscribe(MainProcessGone, self._end)
        feed.subscribe(Ended, self._begin)  # it may have daemonised
        feed.subscribe(JobFinished, self._end)

    def _begin(self, event: JobEvent) -> None:
        self._end(event)
        runner = self._jobs.runners[event.job]
        record, attempt, watches = runner.record, runner.attempt, []
        if not (attempt and (record.live or record.is_up)):
            return
        if record.readiness and not record.ready:
            watches.append(self._await_ready(runner, attempt, record.readiness))
        if record.live and record.spec.service and record.spec.service.health:
            watches.append(self._watch_health(runner, attempt, record.spec.service.health))
        self._watching[event.job] = [self._tasks.spawn(watch) for watch in watches]

    def _begin_again(self, event: NotReady) -> None:
        """Wait once more for a service that has stopped being ready."""
        runner = self._jobs.runners[event.job]
        if runner.attempt and (check := runner.record.readiness) and event.job in self._watching:
            self._watching[event.job].append(self._tasks.spawn(self._await_ready(runner, runner.attempt, check)))

    def _end(self, event: JobEvent) -> None:
        for task in self._watching.pop(event.job, ()):
            task.cancel()

    async def _commit(self, runner: Runner, transition: Callable[..., Change | None]) -> None:
        decide = partial(transition, attempt=runner.record.attempt)
        await self._tasks.shielded(runner.committer.change(decide, even_unsaved=True))

    async def _await_ready(self, runner: Runner, attempt: LiveAttempt, check: Check) -> None:
        await self._jobs.waiters.until(runner.record.id, lambda: not runner.record.has_closed_port)
        if runner.record.ready:
            return
        if check.pattern:
            await self._await_pattern(runner.record, attempt, check.pattern)
        else:
            pause, check = 0.02, replace(check, timeout=READY_PROBE_LIMIT_S)
            while failure := await self._readiness_failure(runner, attempt, check):
                attempt.why_not_ready = failure
                await asyncio.sleep(pause := min(pause * 1.2, 1.0))
        await self._addresses.look([runner.record.id], has_become_ready=True)
        await self._commit(runner, transitions.ready)

    async def _readiness_failure(self, runner: Runner, attempt: LiveAttempt, check: Check) -> str | None:
        """Run the check, and return why it fails, or None if it passes.

        An HTTP answer from a process outside the job is not trusted at once. It may be an earlier server, over whose
        port the service is about to die. It may also be the service's own container or proxy, so it counts after a
        while, unless it is a job of another workspace.
        """
        failure = await failure_of(check, runner, attempt, self._jobs.keepers)
        record = runner.record
        if failure or not check.http or check.external or not (port := local_port(check)):
            return failure
        trust_at = time.monotonic() + (0 if attempt.why_not_ready else _EARLIER_SERVER_S)
        while listener := await other_listener(self._jobs, port, record.id):
            if listener.is_from_outside(record.spec.workspace):
                return str(listener)
            attempt.why_not_ready = str(listener)
            if time.monotonic() >= trust_at:
                if not listener.job and (own := await attempt.listening_ports()):
                    text = f"its check passes, but {listener}; it listens on port {own[0]}"
                    await self._jobs.note(Warned(record.id, text, record.attempt))
                break
            await asyncio.sleep(_LISTENER_LOOK_S)
        return None

    async def _await_pattern(self, record: Record, attempt: LiveAttempt, pattern: str) -> None:
        start = Cursor(record.id, journal.start_of_attempt(self._store.db, record.id, record.attempt))
        condition = PatternCondition(self._store, self._jobs.pattern_for(record.id, pattern), start, attempt.inputs)
        with self._jobs.waiters.follow(record.id), self._jobs.waiters.watch(record.id) as bell:
            while not await condition.is_met():
                await bell.wait(0 if condition.has_more else condition.look_again_in)

    async def _watch_health(self, runner: Runner, attempt: LiveAttempt, check: Check) -> None:
        """Run the health check at its interval, and restart the job after too many failures in a row."""
        if readiness := runner.record.readiness:
            await self._jobs.waiters.until(runner.record.id, lambda: runner.record.ready, readiness.timeout)
        number, failures, failure = runner.record.attempt, 0, None
        while failures < check.failures:
            await asyncio.sleep(max(check.interval, _SHORTEST_INTERVAL_S))
            failure = await failure_of(check, runner, attempt, self._jobs.keepers)
            failures = failures + 1 if failure else 0
        order = StopOrder(f"its health check ({failure})", is_failure=True)
        await self._jobs.request(runner, partial(transitions.unhealthy, order=order, attempt=number, failures=failures))


async def recheck(jobs: JobTable, addresses: Addresses, job: int) -> str | None:
    """Say why a service that has been ready no longer is. With no check to repeat, only its port can tell."""
    runner, attempt = jobs.runners.get(job), jobs.attempt(job)
    check = runner.record.readiness if runner else None
    if not (runner and attempt):
        return None
    if not check or check.pattern:
        return f"nothing of it listens on port {port}" if (port := await addresses.closed_port(job)) else None
    if not (runner.record.ready or runner.record.has_closed_port or attempt.has_lapsed):
        return None
    number, give_up_at = runner.record.attempt, time.monotonic() + check.timeout
    probe = replace(check, timeout=min(check.timeout, READY_PROBE_LIMIT_S))
    idle = IdleWatch(jobs, [job], _GIVEN_UP_AFTER_S)
    await idle.is_met()  # its first look, from which a check that hangs is measured
    while True:
        failure = await failure_of(probe, runner, attempt, jobs.keepers)
        if attempt.has_ended and not runner.record.is_up:
            return None
        if not failure or time.monotonic() >= give_up_at or await idle.is_met():
            break
        await asyncio.sleep(LOOK_EVERY_S)
    if not failure and (port := await addresses.closed_port(job)):
        failure = f"nothing of it listens on port {port}"
    if failure or not runner.record.ready:
        attempt.has_lapsed, attempt.why_not_ready = True, failure
        await jobs.request(runner, partial(transitions.not_ready if failure else transitions.ready, attempt=number))
    return failure
