"""What a client and a supervisor tell each other.

The two talk only if this whole package, `model`, is the same in both builds. So anything here may change, except for
what lets two builds find that out: `Build`, the keys "version", "op" and "build" of a call, and the "error" and
"replaced" of its answer.
"""

import json
import os
from contextlib import suppress
from dataclasses import dataclass, field, is_dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple, Protocol, TypeVar

from prockeep.model.callbacks import Checkpoint
from prockeep.model.caller import Caller
from prockeep.model.errors import Notice, ProckeepError, bad_argument
from prockeep.model.requests import Request
from prockeep.model.wire import from_json, to_json

T = TypeVar("T")

HEARTBEAT_S = 1.0
SILENCE_LIMIT_S = 10.0
CONFIRMATION = b"\n"  # a client sends this once it has read an answer that has the key "confirm"


class Question(NamedTuple):
    """A request, with all that a back end may need to answer it."""

    request: Request
    caller: Caller
    checkpoint: Checkpoint
    is_read: bool = False  # the answer is for the caller's reader: it carries notices, and moves the reader's place
    may_start: bool = True  # a supervisor, if none runs
    is_continuing: bool = False  # it goes on with earlier work, and so does not undo a `daemon stop`


class Backend(Protocol):
    """What answers a client: a home's supervisor, a database file, or the fleet."""

    def answer(self, question: Question, result: type[T]) -> T: ...


class Build(NamedTuple):
    """The files that a process was started from. Builds of any age send this to each other: only add fields."""

    version: str
    stamp: str  # changes with any installed file
    contract: str  # changes with the content of `model`
    installed_at: float
    folder: str
    is_stale: bool = False  # other files have taken their place since


@dataclass(repr=False, eq=False)
class Envelope:
    """One call as it travels: the operation, its arguments, and who calls."""

    op: str
    id: str
    arguments: dict[str, Any]
    caller: Caller
    is_read: bool = False
    choices: dict[str, str] = field(default_factory=dict)  # the id that each name stood for at an earlier supervisor
    elapsed: float = 0.0
    may_take_over: bool = False  # the caller sees the supervisor's process, and would start a freer one

    def encode(self, build: Build) -> bytes:
        # The version alone is what makes a supervisor of release 1.0 or 1.1 give way.
        return json.dumps({"version": build.version, "build": build, **to_json(self)}, default=_plain).encode() + b"\n"

    def is_well_formed(self) -> bool:
        caller, inherited = self.caller, self.caller.inherited
        tables = [self.choices, caller.environment, inherited.environment if inherited else {}]
        words = [self.op, self.id, caller.cwd, caller.who, caller.workspace or "", caller.reader or ""]
        words += [word for table in tables for pair in table.items() for word in pair]
        numbers = [self.elapsed, *(caller.agent or ())]
        if inherited:
            words.append(inherited.stdin)
            numbers += [inherited.umask, inherited.open_files]
        return (
            isinstance(self.arguments, dict)
            and all(isinstance(word, str) and "\0" not in word for word in words)
            and all(-1 <= number < 1 << 63 for number in numbers)
            and self.id.isascii()
            and (not inherited or (inherited.context is not None and inherited.context.is_well_formed()))
        )


class ReceivedCall:
    """A call's line, which is read in two steps: the caller's build decides whether the rest can be understood."""

    def __init__(self, line: bytes | bytearray) -> None:
        try:
            self._fields = json.loads(line)
            self.op = str(self._fields["op"])
            self.build = from_json(Build, given) if (given := self._fields.get("build")) else None
        except (ValueError, TypeError, KeyError, RecursionError):
            raise _not_a_request() from None

    @cached_property
    def envelope(self) -> Envelope:
        with suppress(ValueError, TypeError, AttributeError):
            if (envelope := from_json(Envelope, self._fields)).is_well_formed():
                return envelope
        raise _not_a_request()


def _not_a_request() -> ProckeepError:
    return bad_argument("this is not a prockeep request", "use prockeep's own client")


def _plain(value: object) -> object:
    """Turn a dataclass, bytes, a path or a time into what JSON can carry."""
    if is_dataclass(value) or isinstance(value, bytes):
        return to_json(value)
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, datetime):
        return value.isoformat()
    raise bad_argument(f"a {type(value).__name__} cannot be sent", "use plain values")


def answer_message(outcome: object) -> dict[str, Any]:
    """Make the message that answers a call, from its result or its error."""
    if isinstance(outcome, ProckeepError):
        return {**outcome.to_json(), "subject": outcome.subject, "time": outcome.time}
    return {"result": to_json(outcome)}


def result_in(message: dict[str, Any], result: type[T]) -> T:
    """Return the result in an answer, or raise its error."""
    if "result" in message:
        return from_json(result, message["result"])
    error = ProckeepError(**message["error"], subject=message.get("subject"), time=message.get("time"))
    error.notices = from_json(list[Notice], message.get("notices", []))
    raise error


def daemon_stopped(why: str = "it was asked to stop") -> ProckeepError:
    return ProckeepError("daemon_stopped", f"the supervisor left: {why}", "jobs run on; repeat the call to go on")
