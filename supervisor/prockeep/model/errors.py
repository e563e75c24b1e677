"""What a caller is told beside a result or in its place: notices, and the one exception that users meet."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from prockeep.model.wire import only_with, to_json

READER_VARIABLE = "PROCKEEP_READER"

SCHEMA_HINT = "give a JSON Schema, inline or as the path of a file"

_SEARCHED_CHARS = 2000
_SHORT_FORMS = {"cmd": "command", "dir": "cwd", "id": "job", "job_id": "job", "input": "text", "query": "pattern"}
_SHORT_FORMS |= {"cron": "schedule", "on_start": "on_ready", "stop_timeout": "stop_grace"}  # as other tools call them


class NoticeKind(StrEnum):
    """What a notice is about. The most urgent kind comes first."""

    FAILED = "failed"
    CRASH_LOOP = "crash_loop"
    UNHEALTHY = "unhealthy"
    ERROR = "error"
    WARNING = "warning"
    RECOVERED = "recovered"
    ENDED = "ended"  # it exited 0, or someone else stopped it
    MORE = "more"  # stands for the notices that did not fit


@dataclass(frozen=True)
class Notice:
    kind: str
    job: str | None
    time: str
    text: str  # one line; only an `error` has any of the job's output in it, in quotes
    jobs: list[str] | None = field(default=None, metadata=only_with("jobs"))  # those that `more` stands for


class ProckeepError(Exception):
    """A refusal: `code` is for programs, `message` says what is wrong, `hint` what to do next.

    `subject` is the job or the argument that it is about, and `time` is a UTC time that its message gives.
    """

    notices: Sequence[Notice] = ()

    def __init__(self, code: str, message: str, hint: str, subject: str | None = None, time: str | None = None) -> None:
        super().__init__(code, message, hint)
        self.code = code
        self.message = message
        self.hint = hint
        self.subject = subject
        self.time = time

    def __str__(self) -> str:
        return f"{self.message} ({self.hint})"

    def changed(self, **changes: Any) -> "ProckeepError":
        """Return a copy with some other fields, since one error may go to several callers."""
        twin = ProckeepError(self.code, self.message, self.hint)
        vars(twin).update(vars(self), **changes)
        return twin

    def to_json(self) -> dict[str, Any]:
        notices = {"notices": to_json(self.notices)} if self.notices else {}
        return {**notices, "error": {"code": self.code, "message": self.message, "hint": self.hint}}


def bad_argument(message: str, hint: str) -> ProckeepError:
    return ProckeepError("bad_argument", message, hint)


def unknown_tilde(path: str) -> ProckeepError:
    is_own = path.partition("/")[0] == "~"
    why = "HOME is no absolute path, and passwd has no folder for you" if is_own else "passwd has no such user"
    fix = "set HOME to your folder" if is_own else "put ./ before a name that begins with ~"
    return bad_argument(f"cannot expand the ~ of {quoted(path)}: {why}", f"give an absolute path, or {fix}")


def output_lost(job: str, why: str) -> ProckeepError:
    hint = f"the job has run; `prockeep logs {job}` shows what was stored"
    return ProckeepError("output_lost", f"the output of {job} is not complete: {why}", hint)


def not_for_fleet(what: str) -> ProckeepError:
    hint = "leave out `fleet`, which goes with ps, history, events, search, logs, why, web, and the status of a job"
    return ProckeepError("read_only", f"{what} does not work on the fleet", hint)


def quoted(value: object) -> str:
    """Quote a user's value, short enough for a message."""
    try:
        text = repr(value)
    except (ValueError, RecursionError):  # Python refuses to write out a huge number, or deep nesting
        text = f"a very large {type(value).__name__}"
    text = without_secrets(text[:_SEARCHED_CHARS])
    return text if len(text) <= 80 else text[:77] + "..."


def without_secrets(text: str) -> str:
    """Mask a user's text for a message. It has a mistake, so a password may stand in what is no proper URL."""
    from prockeep.secrets.discovery import finder_of_secrets, in_script  # only mistakes pay for the import

    return re.sub(r"(?<=\w):(?!//)(?!\s).*@", ":[masked PASSWORD]@", finder_of_secrets(in_script(text)).masked(text))


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return a hint that names the nearest right spelling, or else all of them."""
    from difflib import get_close_matches  # only mistakes pay for the import

    known = list(choices)
    word = word[:100]
    meant = [_SHORT_FORMS[word]] if _SHORT_FORMS.get(word) in known else []
    nearest = meant or get_close_matches(word, known, n=1) or [each for each in known if word.lower() in each.lower()]
    if word and nearest:
        return f"did you mean {nearest[0]}?"
    return f"use one of: {', '.join(known)}" if known else "leave it out"
