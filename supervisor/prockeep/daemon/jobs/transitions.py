"""What each step of a job's life does to its record. These functions change nothing themselves."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from prockeep.keeper.protocol import Report
from prockeep.model.events import (
    Adopted,
    AttemptEnded,
    Ended,
    LifecycleEvent,
    NotReady,
    Queued,
    Ready,
    Started,
    StopRequested,
    Unhealthy,
    Warned,
)
from prockeep.model.jobs import WAITING, State, has_failed
from prockeep.model.lifecycle import Trigger, Wanted, next_state
from prockeep.model.outcomes import Outcome, is_repeat_due, plan_retry
from prockeep.model.record import CRASH_LOOP_FAILURES, PendingStop, Record, Spec, StopOrder
from prockeep.model.units import signal_name
from prockeep.store.db.statements import Database
from prockeep.store.jobs import journal, records
from prockeep.store.output import screens
from prockeep.terminal.emulator import Snapshot

_NO_ADDRESS: dict[str, Any] = {"url": None, "has_closed_port": False}
_RESET: dict[str, Any] = {
    **dict.fromkeys(("stop", "exit_code", "signal", "started_at", "ended_at", "duration_s", "error", "retry_at")),
    "wanted": Wanted.RUN,
    "failures": 0,
    "retries_used": 0,
    "ready": False,
    "resume": False,
    **_NO_ADDRESS,
}


class Change(NamedTuple):
    """A new record, and all that commits with it."""

    record: Record
    events: Sequence[LifecycleEvent] = ()
    also: Callable[[Database], object] | None = None
    at: float | None = None  # when the events happened, if not now
    signals: bool = False  # the record's stop is to be sent to its processes

    def and_also(self, step: Callable[[Database], object]) -> "Change":
        """Add a step to the change's transaction."""

        def both(db: Database) -> None:
            step(db)
            if self.also:
                self.also(db)

        return self._replace(also=both)


def _moved(record: Record, trigger: Trigger, **fields: Any) -> Record:
    """Follow the transition table. A state changes in no other way."""
    return replace(record, state=next_state(record.state, trigger), **fields)


def adopted(record: Record, boot_id: str) -> Change:
    return Change(replace(record, boot_id=boot_id), [Adopted(record.id, record.attempt, record.pid)])


def respecified(record: Record, spec: Spec) -> Change:
    """Change what is settled anew before each attempt: the directory that a link leads to, and masking."""
    changed = replace(record, spec=spec)
    return Change(changed, also=lambda db: records.save_spec(db, changed))


def started(record: Record, report: Report) -> Change:
    """Record the attempt that a keeper has spawned."""
    number, at = record.attempt + 1, report.get("started_at") or time.time()
    pid = report["main"][0] if "main" in report else None

    def begin(db: Database) -> None:
        journal.begin_attempt(db, record.id, number, pid, at)
        if record.spec.pty and number > 1:
            start = journal.start_of_attempt(db, record.id, number)
            screens.save_snapshot(db, record.id, start, Snapshot(record.spec.rows, record.spec.cols))

    error = record.error if record.crash_loop else None
    running = _moved(record, Trigger.SPAWNED, attempt=number, pid=pid, error=error, retry_at=None, ready=False)
    running = replace(running, started_at=record.started_at or at, **_NO_ADDRESS)
    if record.wanted is Wanted.STOP:  # it came while the keeper was spawning
        running = _moved(running, Trigger.STOP_REQUESTED)
    return Change(running, [Started(record.id, number, pid)], begin, at)


def never_started(record: Record, outcome: Outcome, rebooted: bool = False) -> Change | None:
    """End a job whose next attempt could not begin."""
    if outcome.trigger is Trigger.STOPPED and record.wanted is not Wanted.STOP:  # a restart has come meanwhile
        return None
    ended = _ended(record, outcome, 0, rebooted)
    return Change(ended, [Ended(record.id, ended.state.value, outcome.exit_code, outcome.signal, outcome.error)])


def has_next_attempt(record: Record, outcome: Outcome, rebooted: bool) -> bool:
    is_due = record.wanted is Wanted.RESTART or is_repeat_due(record, outcome)
    return not rebooted and (is_due or plan_retry(record, outcome) is not None)


def must_end_whole(record: Record, outcome: Outcome, rebooted: bool) -> bool:
    """Tell whether an attempt's leftovers must be gone before its end is recorded."""
    return record.spec.stops_leftovers or has_next_attempt(record, outcome, rebooted)


def attempt_ended(record: Record, outcome: Outcome, leftovers: int, rebooted: bool) -> Change:
    """Record an attempt's end, and what follows it: the job's end, a retry after a backoff, or the next at once."""
    state = next_state(record.state, outcome.trigger)
    has_crashed = has_failed(state, outcome.exit_code) or bool(record.stop and record.stop.is_failure)
    record = replace(record, crashes=record.crashes + has_crashed)
    facts = (state.value, outcome.exit_code, outcome.signal, outcome.error)
    events: list[LifecycleEvent] = [AttemptEnded(record.id, record.attempt, *facts)]
    if not has_next_attempt(record, outcome, rebooted):
        following = _ended(record, outcome, leftovers, rebooted)
        events.append(Ended(record.id, *facts))
    elif retry := plan_retry(record, outcome):
        events = [AttemptEnded(record.id, record.attempt, *facts, retry_in_s=retry.wait_s)]
        loop = f"crash loop: {retry.failures} early endings in a row; " if retry.failures >= CRASH_LOOP_FAILURES else ""
        how = f"was stopped by {record.stop.by}" if record.stop else outcome
        following = replace(
            _moved(
                record, Trigger.RETRY_DUE, error=f"{loop}attempt {record.attempt} {how}", ready=False, **_NO_ADDRESS
            ),
            wanted=Wanted.RUN,
            stop=None,
            failures=retry.failures,
            retries_used=record.retries_used + 1,
            retry_at=min(outcome.time, time.time()) + retry.wait_s,
        )
    else:
        is_repeat = record.wanted is Wanted.RUN  # its time counts from the first run
        following = _moved(
            record, Trigger.REQUEUED, **_RESET | {"started_at": record.started_at if is_repeat else None}
        )
    return Change(
        following, events, lambda db: journal.end_attempt(db, record.id, record.attempt, state, outcome), outcome.time
    )


def with_input(change: Change, name: str | None) -> Change:
    """Also record what a keeper has seen of the caller's input. An empty name says that none has come."""
    if name is None or (name or None) == change.record.spec.input:
        return change
    record = replace(change.record, spec=replace(change.record.spec, input=name or None))
    return change._replace(record=record).and_also(lambda db: records.save_spec(db, record))


def stop_requested(record: Record, order: StopOrder) -> Change | None:
    return _stopping(record, order.applied_to(record.spec), Wanted.STOP)


def _stopping(record: Record, stop: PendingStop, wanted: Wanted, hook: str | None = None) -> Change | None:
    if not record.active:
        return None
    if wanted is Wanted.STOP and record.stop and record.stop.yields_name:
        stop = replace(stop, yields_name=True)
    restart, by_command = wanted is Wanted.RESTART or None, stop.by_command or None
    event = StopRequested(record.id, stop.by, signal_name(stop.signal), stop.grace, restart, by_command, hook)
    return Change(_moved(record, Trigger.STOP_REQUESTED, wanted=wanted, stop=stop), [event], signals=True)


def stop_command_failed(record: Record, attempt: int, failure: str, has_own_job: bool) -> Change | None:
    """Fall back on the signal. A command that had a job of its own has left its failure in the history already."""
    if not (record.active and record.attempt == attempt and record.stop and record.stop.by_command):
        return None
    stop = replace(record.stop, by_command=False, command_failure=failure)
    events = [] if has_own_job else [Warned(record.id, stop.fallback_note, attempt)]
    return Change(replace(record, stop=stop), events, signals=True)


def replaced(record: Record, order: StopOrder) -> Change | None:
    """Stop a job, and free its name at once. A stop that is under way keeps its own grace."""
    if record.active and record.wanted is Wanted.STOP and record.stop:
        return Change(replace(record, stop=replace(record.stop, yields_name=True)))
    return _stopping(record, replace(order.applied_to(record.spec), yields_name=True), Wanted.STOP)


def as_stopped(record: Record, outcome: Outcome) -> Record:
    """Show a job as a stop leaves it, once its processes have gone. `outcome` is that of its last attempt."""
    if not record.live:
        return replace(record, leftovers=0, ready=False)
    return _ended(record, Outcome(Trigger.STOPPED, time.time()) if record.state in WAITING else outcome, 0, False)


def leftovers_counted(record: Record, count: int) -> Change:
    """Record how many processes an ended attempt still has."""
    is_restart_due = not count and record.wanted is Wanted.RUN  # the stop was for the leftovers alone
    stop = None if is_restart_due and record.live else record.stop
    has_died = record.ready and record.is_up and not count
    events = [Warned(record.id, "its daemon has ended; `up` starts it again", record.attempt)] if has_died else []
    return Change(replace(record, leftovers=count, stop=stop, ready=record.ready and count > 0), events)


def ready(record: Record, attempt: int) -> Change | None:
    is_news = record.is_up and record.attempt == attempt and not (record.ready or record.has_closed_port)
    return Change(replace(record, ready=True), [Ready(record.id, attempt)]) if is_news else None


def not_ready(record: Record, attempt: int) -> Change | None:
    is_news = record.is_up and record.attempt == attempt and record.ready
    return Change(replace(record, ready=False), [NotReady(record.id, attempt)]) if is_news else None


def listens(record: Record, attempt: int, url: str | None) -> Change | None:
    """Record where a service listens. Of the checks, only a pattern need not pass again once its port is back."""
    if not (record.is_up and record.attempt == attempt) or (url == record.url and not record.has_closed_port):
        return None
    changed = replace(record, url=url, has_closed_port=False)
    is_back = record.has_closed_port and record.readiness and record.readiness.pattern
    return ready(changed, attempt) if is_back else Change(changed)


def closed_port(record: Record, attempt: int, port: int) -> Change | None:
    """Record that a service no longer listens. That is a setback only if it was ready."""
    if not (record.is_up and record.attempt == attempt) or record.has_closed_port:
        return None
    if record.is_not_ready:
        return Change(replace(record, url=None))
    return Change(replace(record, ready=False, has_closed_port=True), [NotReady(record.id, attempt, port)])


def stable(record: Record, attempt: int) -> Change | None:
    """Forget earlier failures, now that an attempt has run for long enough."""
    return Change(replace(record, failures=0, error=None)) if _runs(record, attempt) else None


def unhealthy(record: Record, order: StopOrder, attempt: int, failures: int) -> Change | None:
    stop = order.applied_to(record.spec)
    change = _stopping(replace(record, ready=False), stop, Wanted.RESTART) if _runs(record, attempt) else None
    return change and change._replace(events=[Unhealthy(record.id, failures), *change.events])


def restart_requested(record: Record, order: StopOrder, boot_id: str) -> Change | None:
    """Queue the next attempt, behind any processes of the last. A stop that is under way keeps its own grace."""
    under_way = record.stop if record.active and (record.live or record.wanted is Wanted.STOP) else None
    ending = replace(under_way, yields_name=False, is_failure=False) if under_way else order.applied_to(record.spec)
    if record.live and record.state not in WAITING:
        change = _stopping(record, replace(ending, by=order.by, reader=order.reader), Wanted.RESTART, order.hook)
        return change and change._replace(signals=not under_way)
    queued = _moved(
        record, Trigger.REQUEUED, boot_id=boot_id, **_RESET | {"stop": ending if record.leftovers else None}
    )
    return Change(queued, [Queued(record.id, by=order.by, hook=order.hook)], signals=not under_way)


def skipped_to(record: Record, attempt: int) -> Record:
    """Queue a job for an attempt that has already been spawned."""
    return _moved(record, Trigger.REQUEUED, attempt=attempt - 1, leftovers=0, **_RESET)


def _runs(record: Record, attempt: int) -> bool:
    return record.state is State.RUNNING and record.attempt == attempt


def _ended(record: Record, outcome: Outcome, leftovers: int, rebooted: bool) -> Record:
    duration = outcome.duration_s
    if (record.retries_used or record.spec.repeat > 1) and record.started_at is not None:
        duration = max(duration or 0, outcome.time - record.started_at)
    return replace(
        _moved(record, outcome.trigger, exit_code=outcome.exit_code, signal=outcome.signal, error=outcome.error),
        ended_at=outcome.time,
        duration_s=duration,
        leftovers=leftovers,
        ready=record.ready and outcome.succeeded and leftovers > 0,  # it has daemonised
        has_closed_port=False,
        url=None if record.has_closed_port or not leftovers else record.url,
        retry_at=None,
        resume=rebooted and record.spec.service is not None and record.wanted is not Wanted.STOP,
    )
