"""What a keeper and a supervisor tell each other. Keepers outlive upgrades: add fields, never change one."""

import json
import os
from typing import Any, Literal, NotRequired, TypedDict

VERSION = 1
SOCKET_NAME = "keeper.sock"
REPORT_NAME = "report"
REPORT_SIZE = 4096  # written whole at the start, so that the outcome needs no room on a full disk
MAX_QUEUED_INPUT = 8 << 20
MAX_LENT = 250  # descriptors; Linux passes 253 in one message
RECEIPT = b"r"  # with a socket, it asks the fork server to say when that has arrived
RESOURCES = "\0resources"  # no file has this name

Message = dict[str, Any]
DISMISSAL: Message = {"dismissed": True}  # in place of an order: the keeper leaves, and revives no supervisor
Cause = Literal["stop", "timeout", "memory"]


class Program(TypedDict):
    """What to spawn."""

    marker: str
    command: list[str]
    cwd: str
    environment: dict[str, str]
    umask: int
    open_files: int
    resources: NotRequired[dict[str, Any]]  # the limits and the scheduling that may differ from the keeper's
    size: tuple[int, int] | None  # rows and columns of the terminal; None for pipes


class Order(Program):
    """An attempt to keep."""

    folder: str
    stdin: str  # bytes as Latin-1, as everywhere in this protocol
    stdin_open: bool
    timeout: float | None
    max_memory: int | None
    stop_signal: NotRequired[int]  # for the time limit, as is the grace
    stop_grace: NotRequired[float | None]
    parents_first: NotRequired[bool]
    spool_bound: int  # the child waits here while a supervisor drains the spool
    spool_limit: int  # the oldest bytes go here while none does
    secrets: NotRequired[dict[str, str]]  # each value to mask, with its name; with this, tokens are masked too
    weak_secrets: NotRequired[dict[str, str]]  # those that are masked only where they stand as secrets
    labels: NotRequired[dict[str, Any]]  # those of the job's earlier attempts
    attempt: NotRequired[int]
    lender: NotRequired[str]  # the socket of a foreground run's caller
    needs_input: NotRequired[str]  # names the input without which the attempt must not run


class Loan(TypedDict):
    """What the caller of a foreground run lends to one attempt.

    Descriptors come with it: first one for each number in `given`, then a pipe for each in `copied`, and last a
    pipe for the seal. That is one byte, which the keeper writes once it has sent all that those pipes are to get.
    """

    given: list[int]  # the child gets these as they are
    copied: list[int]  # 1 and 2: the keeper captures these, and writes their exact bytes to the pipe as well
    closed: list[int]
    is_merged: bool  # stderr goes into stdout, since one pipe alone keeps their order
    is_relayed: bool  # the caller sends the input over the connection
    input: str  # what to call the caller's input, if it may have any
    has_input: bool  # it is known to


class Ending(TypedDict, total=False):
    """How the main process ended: one of `exit_code`, `signal` and `errno` is present."""

    exit_code: int
    signal: int
    errno: int
    culprit: str  # the file that `errno` is about, or RESOURCES
    refusal: str  # with `errno`: why the attempt was not spawned
    cause: Cause | None
    time: float
    duration_s: float
    cpu_s: float
    peak_rss_bytes: int


class Report(TypedDict, total=False):
    """All that a keeper knows, in its report file and in each message of news."""

    version: int
    keeper: int
    pid_namespace: str  # in which its PIDs count
    main: tuple[int, int]  # PID and start time
    started_at: float
    folder: int  # the inode of the directory in which it started
    ending: Ending
    ending_position: int  # the spool holds all that the main process wrote before this position
    leftovers: int
    done: bool  # no process is left, and the spool is complete
    floor: tuple[int, int, int]  # the mark before which the spool is gone
    end: int
    # Output is announced once, and again only when it is pressing: the backlog has reached `batch_bytes`, or it may
    # hold a query to the terminal. Release 1.0 has none of these three, and so its output must not be left waiting.
    batch_bytes: int
    query_end: int  # no query lies after this position
    quiet_s: float  # since the last output
    input: str  # names the input that the job has had from its caller; empty while none has come
    masks_echo: bool  # it puts stars over the echo of the secrets that come with an input
    fault: str  # why there is no ending


def encode(message: Message) -> bytes:
    return json.dumps({"v": VERSION, **message}).encode() + b"\n"


def read_report(folder: str) -> Report | None:
    """Read a keeper's report. It is None if the attempt was never claimed, and empty if nothing more is known."""
    try:
        with open(os.path.join(folder, REPORT_NAME), "rb") as file:
            report: Report = json.load(file)
    except FileNotFoundError:
        return None
    except ValueError:
        return {}
    return report if isinstance(report, dict) else {}
