"""A job's states, and the one table of what may follow what."""

from enum import StrEnum


class State(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    STOPPING = "stopping"
    BACKOFF = "backoff"
    EXITED = "exited"
    KILLED = "killed"
    STOPPED = "stopped"
    TIMED_OUT = "timed_out"
    OUT_OF_MEMORY = "out_of_memory"
    FAILED_TO_START = "failed_to_start"
    LOST = "lost"


class Trigger(StrEnum):
    SPAWNED = "spawned"
    STOP_REQUESTED = "stop_requested"  # for good, or to start again
    RETRY_DUE = "retry_due"  # an attempt ended, and the next follows a wait
    REQUEUED = "requeued"  # the next attempt is wanted as soon as its turn comes
    EXITED = "exited"
    SIGNALLED = "signalled"
    STOPPED = "stopped"
    TIMED_OUT = "timed_out"
    OVER_MEMORY = "over_memory"
    NOT_SPAWNED = "not_spawned"
    LOST = "lost"


class Wanted(StrEnum):
    """Stored apart from the state, so that a new supervisor finishes what an old one was asked."""

    RUN = "run"
    STOP = "stop"
    RESTART = "restart"


WAITING = frozenset({State.QUEUED, State.BACKOFF})
LIVE = WAITING | {State.RUNNING, State.STOPPING}

_BEFORE_AN_ATTEMPT = {
    Trigger.SPAWNED: State.RUNNING,
    Trigger.REQUEUED: State.QUEUED,
    Trigger.STOPPED: State.STOPPED,
    Trigger.NOT_SPAWNED: State.FAILED_TO_START,
    Trigger.LOST: State.LOST,
}
_DURING_AN_ATTEMPT = {
    Trigger.STOP_REQUESTED: State.STOPPING,
    Trigger.RETRY_DUE: State.BACKOFF,
    Trigger.REQUEUED: State.QUEUED,
    Trigger.EXITED: State.EXITED,
    Trigger.SIGNALLED: State.KILLED,
    Trigger.STOPPED: State.STOPPED,
    Trigger.TIMED_OUT: State.TIMED_OUT,
    Trigger.OVER_MEMORY: State.OUT_OF_MEMORY,
    Trigger.LOST: State.LOST,
}


def _row(state: State) -> dict[Trigger, State]:
    if state in WAITING:
        return {**_BEFORE_AN_ATTEMPT, Trigger.STOP_REQUESTED: state}
    if state in LIVE:
        return _DURING_AN_ATTEMPT
    return {Trigger.STOP_REQUESTED: state, Trigger.REQUEUED: State.QUEUED}  # leftovers never change an outcome


# None marks what cannot happen.
TRANSITIONS = {(state, trigger): _row(state).get(trigger) for state in State for trigger in Trigger}


def has_failed(state: str, exit_code: int | None) -> bool:
    """A job in backoff counts: its last attempt did."""
    if state == State.EXITED:
        return exit_code != 0
    return state == State.BACKOFF or (state not in LIVE and state != State.STOPPED)


def next_state(state: State, trigger: Trigger) -> State:
    following = TRANSITIONS[state, trigger]
    if following is None:
        raise AssertionError(f"a job that is {state} cannot meet {trigger}")
    return following
