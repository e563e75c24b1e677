"""A job with its states and attempts, as users see them."""

import re
from dataclasses import dataclass, field
from enum import StrEnum

from prockeep.model.units import parse_signal
from prockeep.model.wire import only_with

NOT_FOUND = "command not found"  # how `Job.error` begins when the program is missing
NOT_PERMITTED = "permission denied"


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
        return exit_code not in (0, None)  # a recorded job may have none
    return state == State.BACKOFF or (state not in LIVE and state != State.STOPPED)


def exit_status(state: str, exit_code: int | None, signal: str | None) -> int:
    """Give the status that a shell would give for the end of an attempt."""
    if state == State.TIMED_OUT:
        return 124
    if signal:
        return 128 + parse_signal(signal)
    return 125 if exit_code is None else exit_code


@dataclass(frozen=True)
class Job:
    id: str
    name: str | None
    workspace: str
    command: list[str]
    cwd: str
    pty: bool
    state: str
    live: bool
    pid: int | None
    exit_code: int | None
    signal: str | None
    attempt: int
    started_at: str | None
    ended_at: str | None
    duration_s: float | None
    lines: int
    leftovers: int
    error: str | None
    ready: bool | None  # None without a readiness check, unless it has closed its port
    crash_loop: bool
    crashes: int = 0  # attempts that failed, also those that it has recovered from
    abandoned: bool = False
    port: int | None = field(default=None, kw_only=True)  # the one that prockeep gave a service
    url: str | None = field(default=None, kw_only=True, metadata=only_with("url"))
    recorded: bool = field(default=False, kw_only=True)  # an agent's own shell has run it
    owner: str | None = field(default=None, kw_only=True, metadata=only_with("owner"))  # its tag, or its conversation
    host: str | None = field(default=None, kw_only=True, metadata=only_with("host"))  # set for a job of the fleet

    @property
    def failed(self) -> bool:
        return has_failed(self.state, self.exit_code)

    @property
    def exit_status(self) -> int | None:
        """The status that a shell would give for this ending. None while the job is live."""
        if self.live:
            return None
        if self.state == "failed_to_start":
            return 127 if (self.error or "").startswith(NOT_FOUND) else 126
        return exit_status(self.state, self.exit_code, self.signal)


@dataclass(frozen=True)
class Attempt:
    number: int
    state: str
    pid: int | None
    exit_code: int | None
    signal: str | None
    started_at: str
    ended_at: str | None
    duration_s: float | None
    first_line: int
    cpu_s: float | None
    peak_rss_bytes: int | None
    unhealthy: bool = field(default=False, metadata=only_with("unhealthy"))  # its health check has stopped it


def job_id(number: int) -> str:
    return f"j{number}"


def job_number(reference: str) -> int | None:
    """Return the number in an id such as j7, or None for any other reference."""
    return int(reference[1:]) if re.fullmatch(r"j[0-9]{1,18}", reference) else None


def number_of(job: Job) -> int:
    """Return the number in a job's id. In the fleet, the id has the form HOST/j7 or HOST/j7.3fa2c1."""
    return int(job.id.rpartition("/")[2].partition(".")[0][1:])
