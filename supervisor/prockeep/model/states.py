"""A job's states."""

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


WAITING = frozenset({State.QUEUED, State.BACKOFF})
LIVE = WAITING | {State.RUNNING, State.STOPPING}


def has_failed(state: str, exit_code: int | None) -> bool:
    """Tell whether a state is a failure. Backoff counts, since it follows an attempt that failed."""
    if state == State.EXITED:
        return exit_code != 0
    return state == State.BACKOFF or (state not in LIVE and state != State.STOPPED)


def describe_ending(state: str, exit_code: int | None, signal: str | None) -> str:
    if state == State.EXITED:
        return f"exited {exit_code}"
    return f"killed by {signal}" if state == State.KILLED else state.replace("_", " ")
