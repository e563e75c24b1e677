"""The replies of the calls that act on a job or wait for it."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from prockeep.model.jobs import Job
from prockeep.model.results.base import Answer, Baseline, FindingCounts, Result, joined_notes
from prockeep.model.results.reports import Activity
from prockeep.model.results.verdicts import Repeats, Verdict
from prockeep.model.wire import only_with

PENDING = "pending"  # as a `reason`
UNMET = ("ended", "deadline", "not_ready")  # the reasons for which a wait ends without its condition

_WITH_JSON = only_with("json_candidates")


@dataclass(frozen=True, kw_only=True)
class Reply(Result):
    job: Job
    reason: str
    cursor: str
    omitted_lines: int
    dropped_bytes: int
    sent_bytes: int | None = field(default=None, metadata=only_with("sent_bytes"))
    unread_bytes: int | None = field(default=None, metadata=only_with("sent_bytes"))
    environment: str | None = field(default=None, metadata=only_with("environment"))
    parsed_json: Any = field(default=None, metadata=_WITH_JSON)
    json_candidates: int | None = field(default=None, metadata=_WITH_JSON)
    json_lines: list[int] | None = field(default=None, metadata=_WITH_JSON)  # first and last
    schema_valid: bool | None = field(default=None, metadata=_WITH_JSON)
    schema_errors: list[str] | None = field(default=None, metadata=_WITH_JSON)
    note: str | None = field(default=None, metadata=only_with("note"))
    activity: Activity | None = field(default=None, metadata=only_with("activity"))  # at a deadline
    skipped_lines: int = field(default=0, metadata=only_with("skipped_lines"))  # omitted ones from before the input
    shown_lines: int | None = field(default=None, metadata=only_with("shown_lines"))  # set if `output` is a digest
    findings: FindingCounts | None = field(default=None, metadata=only_with("findings"))
    verdict: Verdict | None = field(default=None, metadata=only_with("verdict"))
    repeats: Repeats | None = field(default=None, metadata=only_with("repeats"))
    last_good: Baseline | None = field(default=None, metadata=only_with("last_good"))
    pipeline: list[int] | None = field(default=None, metadata=only_with("pipeline"))  # its stages' exit statuses
    output: str


def with_note(reply: Reply, note: str | None) -> Reply:
    """Put a note before any that the reply has."""
    return replace(reply, note=joined_notes(note, reply.note)) if note else reply


@dataclass(frozen=True)
class Replies(Result):
    """The result of a wait for several jobs.

    The reply of a job that had not met the wait has the reason `pending`, and no output.
    """

    reason: str
    replies: list[Reply]


@dataclass(frozen=True)
class OneJob(Answer):
    job: Job
    note: str | None = field(default=None, metadata=only_with("note"))


class FoundJson(NamedTuple):
    candidates: int = 0
    text: str | None = None  # the value stays text until it reaches the client, since it may be very large
    lines: list[int] | None = None
    is_valid: bool | None = None
    errors: tuple[str, ...] = ()
    note: str | None = None

    def put_in(self, reply: Reply) -> Reply:
        return replace(
            reply,
            parsed_json=self.text,
            json_candidates=self.candidates,
            json_lines=self.lines,
            schema_valid=self.is_valid,
            schema_errors=list(self.errors),
            note=self.note or reply.note,
        )
