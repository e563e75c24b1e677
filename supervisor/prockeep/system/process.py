"""What both back ends say about a process."""

from enum import StrEnum
from typing import NamedTuple

# The parts of a process's isolation that change what it sees.
MOUNTS, NETWORK, PIDS, ROOT = "mount namespace", "network namespace", "PID namespace", "root directory"
UNNAMED_NAMESPACES = "namespaces"  # where the system does not tell one from another


class ProcessRole(StrEnum):
    """Process names of prockeep's own, at most 15 bytes. No job's tree includes them."""

    SUPERVISOR = "prockeep-daemon"
    FORK_SERVER = "prockeep-forks"
    KEEPER = "prockeep-keeper"
    WORKER = "prockeep-worker"


class ProcessInfo(NamedTuple):
    pid: int
    parent: int
    group: int
    session: int
    started: int  # with the PID and the boot id, this identifies the process
    name: str
    state: str  # the letter that ps shows
    cpu_s: float  # its own and its reaped children's
    rss_bytes: int
    is_ours: bool


class ListeningSocket(NamedTuple):
    port: int
    host: str  # an IP address
    pid: int
    descriptor: int
    inode: str = ""  # where the system tells


class Dispositions(NamedTuple):
    """What a process does with signals."""

    handled: frozenset[int]
    ignored: frozenset[int]


class InputWait(StrEnum):
    """What the kernel shows of a tree's interest in its input, from least to most."""

    NONE = "none"
    UNKNOWN = "unknown"  # the system cannot tell
    BUSY_LOOP = "busy_loop"  # an event loop watches it, beside a timer, a child or a socket
    IDLE_LOOP = "idle_loop"  # an event loop watches it, with nothing else to wait for
    BRIEFLY = "briefly"  # as below, but for a second at most: so a program waits for the rest of an escape sequence
    BLOCKED = "blocked"  # a process waits for it and for nothing else


class Blocker(StrEnum):
    """What a thread sleeps on, in words that follow "waits for"."""

    LOCK = "a lock"  # a join looks the same
    FILE_LOCK = "a lock on a file"
    CHILD = "a child"
    INPUT = "input"
    PIPE = "a pipe"
    SOCKET = "a socket"
    CONNECTION = "a connection"
    TIMER = "a timer"
    SIGNAL = "a signal"
    EVENT = "an event"


BLOCKED = (InputWait.BRIEFLY, InputWait.BLOCKED)
