"""What moves a job from state to state, and the one table of what may follow what."""

from enum import StrEnum

from prockeep.model.jobs import State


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
    """What a job has been asked to do.

    It is stored apart from the state, so that a new supervisor finishes what an old one was asked.
    """

    RUN = "run"
    STOP = "stop"
    RESTART = "restart"


# In each row, None marks a trigger that cannot happen. A test fails if a state or a trigger is left out.
_DURING_AN_ATTEMPT: dict[Trigger, State | None] = {
    Trigger.SPAWNED: None,
    Trigger.STOP_REQUESTED: State.STOPPING,
    Trigger.RETRY_DUE: State.BACKOFF,
    Trigger.REQUEUED: State.QUEUED,
    Trigger.EXITED: State.EXITED,
    Trigger.SIGNALLED: State.KILLED,
    Trigger.STOPPED: State.STOPPED,
    Trigger.TIMED_OUT: State.TIMED_OUT,
    Trigger.OVER_MEMORY: State.OUT_OF_MEMORY,
    Trigger.NOT_SPAWNED: None,
    Trigger.LOST: State.LOST,
}


def _before_an_attempt(state: State) -> dict[Trigger, State | None]:
    return {
        Trigger.SPAWNED: State.RUNNING,
        Trigger.STOP_REQUESTED: state,
        Trigger.RETRY_DUE: None,
        Trigger.REQUEUED: State.QUEUED,
        Trigger.EXITED: None,
        Trigger.SIGNALLED: None,
        Trigger.STOPPED: State.STOPPED,
        Trigger.TIMED_OUT: None,
        Trigger.OVER_MEMORY: None,
        Trigger.NOT_SPAWNED: State.FAILED_TO_START,
        Trigger.LOST: State.LOST,
    }


def _after_the_end(state: State) -> dict[Trigger, State | None]:
    return {
        Trigger.SPAWNED: None,
        Trigger.STOP_REQUESTED: state,  # stopping its leftovers never changes a job's outcome
        Trigger.RETRY_DUE: None,
        Trigger.REQUEUED: State.QUEUED,
        Trigger.EXITED: None,
        Trigger.SIGNALLED: None,
        Trigger.STOPPED: None,
        Trigger.TIMED_OUT: None,
        Trigger.OVER_MEMORY: None,
        Trigger.NOT_SPAWNED: None,
        Trigger.LOST: None,
    }


TRANSITIONS = {
    State.QUEUED: _before_an_attempt(State.QUEUED),
    State.RUNNING: _DURING_AN_ATTEMPT,
    State.STOPPING: _DURING_AN_ATTEMPT,
    State.BACKOFF: _before_an_attempt(State.BACKOFF),
    State.EXITED: _after_the_end(State.EXITED),
    State.KILLED: _after_the_end(State.KILLED),
    State.STOPPED: _after_the_end(State.STOPPED),
    State.TIMED_OUT: _after_the_end(State.TIMED_OUT),
    State.OUT_OF_MEMORY: _after_the_end(State.OUT_OF_MEMORY),
    State.FAILED_TO_START: _after_the_end(State.FAILED_TO_START),
    State.LOST: _after_the_end(State.LOST),
}


def next_state(state: State, trigger: Trigger) -> State:
    following = TRANSITIONS[state][trigger]
    if following is None:
        raise AssertionError(f"a job that is {state} cannot meet {trigger}")
    return following
