"""What a client sends a supervisor. Clients of earlier releases keep working: add fields, never change one."""

import json
import os
import re
from typing import Any

from prockeep.model.caller import Caller
from prockeep.model.errors import ProckeepError, bad_argument
from prockeep.model.options import input_bytes
from prockeep.model.values import Value
from prockeep.model.wire import from_json, to_json

HEARTBEAT_S = 1.0
SILENCE_LIMIT_S = 10.0
CONFIRMATION = b"\n"  # a client sends this once it has read an answer that has the key "confirm"

_LONGEST_PLAIN_STDIN = 1 << 20  # more goes as Base64: JSON takes up to six bytes for one, and would not fit a request


class Envelope(Value):
    """One call as it travels: the operation, its arguments, and who calls."""

    version: str
    op: str
    id: str
    arguments: dict[str, Any]
    caller: Caller
    elapsed: float = 0.0
    is_read: bool = False  # the answer is for the caller's reader: it carries notices, and moves the reader's place
    python: str = ""  # with which the caller would start a supervisor
    # The id that each name stood for at an earlier supervisor. None from a 1.0 client, which cannot be told them.
    choices: dict[str, str] | None = None
    may_take_over: bool = False  # the caller sees the supervisor's process, and would start a freer one

    def encode(self) -> bytes:
        fields = to_json(self)
        if len(stdin := self.arguments.get("stdin", "")) > _LONGEST_PLAIN_STDIN:
            fields.update(arguments=self.arguments | {"stdin": None}, packed_stdin=to_json(input_bytes(stdin)))
        return json.dumps(fields, default=_plain).encode() + b"\n"

    @classmethod
    def parse(cls, line: bytes | bytearray) -> "Envelope":
        try:
            fields = json.loads(line)
            envelope = from_json(cls, fields)
            if envelope._is_well_formed():
                if "packed_stdin" in fields:
                    envelope.arguments["stdin"] = from_json(bytes, fields["packed_stdin"])
                return envelope
        except (ValueError, TypeError, RecursionError):
            pass
        raise bad_argument("this is not a prockeep request", "use prockeep's own client")

    def _is_well_formed(self) -> bool:
        caller, inherited = self.caller, self.caller.inherited
        words = [self.version, self.op, self.id, caller.cwd, caller.who, caller.workspace or "", caller.reader or ""]
        words.append(self.python)
        words += self.choices.values() if isinstance(self.choices, dict) else []
        words += [*caller.environment, *caller.environment.values()] if isinstance(caller.environment, dict) else ["\0"]
        numbers = [self.elapsed, *(caller.agent or ())]
        if inherited:
            variables = inherited.environment
            words += [inherited.stdin, *variables, *variables.values()] if isinstance(variables, dict) else [""]
            numbers += [inherited.umask, inherited.open_files]
        return (
            isinstance(self.arguments, dict)
            and isinstance(self.choices, dict | None)
            and all(isinstance(word, str) and "\0" not in word for word in words)
            and all(-1 <= number < 1 << 63 for number in numbers)
            and self.id.isascii()
            and (not inherited or isinstance(inherited.environment, dict))
            and (not (inherited and inherited.context) or inherited.context.is_well_formed())
        )


def _plain(value: object) -> object:
    """Turn a value, a path or a time into what JSON can carry."""
    if isinstance(value, Value):
        return to_json(value)
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    from datetime import datetime  # few calls have a time

    if isinstance(value, datetime):
        return value.isoformat()
    raise bad_argument(f"a {type(value).__name__} cannot be sent", "use plain values")


def is_newer(version: str, than: str) -> bool:
    return _numbers_in(version) > _numbers_in(than)


def _numbers_in(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d{1,9}", version)]


def daemon_stopped(why: str = "it was asked to stop") -> ProckeepError:
    return ProckeepError("daemon_stopped", f"the supervisor left: {why}", "jobs run on; repeat the call to go on")
