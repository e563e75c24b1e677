"""What operations return."""

from typing import Any

from prockeep.model.context import ENDS_WITH_SANDBOX
from prockeep.model.jobs import Attempt, Event, Job
from prockeep.model.limits import MAX_JSON_DEPTH
from prockeep.model.notices import Notice
from prockeep.model.values import Value, field, replace
from prockeep.model.wire import only_with

NO_JSON = "No parsed JSON to validate"  # in `schema_errors`
PENDING = "pending"  # as a `reason`
UNMET = ("ended", "deadline", "not_ready")  # the reasons for which a wait ends without its condition
JOINED = "it was running already, so this call waited for it"  # in `note`
STILL_OPEN = "a process that it left running still has its stdout or stderr"  # in `note`
KEPT_LITERAL, HELD_BY = "to have it filled in", "is held by"  # in `note`
STILL_MASKED = "some of its secrets are no longer known, so labels stand in their place"
JSON_TOO_DEEP = f"JSON nested deeper than the limit of {MAX_JSON_DEPTH} levels was passed over"
JSON_HAS_GAP = "some of its output is no longer stored, so no JSON was taken"

_JSON_PASSED_OVER = (JSON_TOO_DEEP, JSON_HAS_GAP)
_WARNINGS = (ENDS_WITH_SANDBOX, JOINED, STILL_OPEN, KEPT_LITERAL, HELD_BY, STILL_MASKED, *_JSON_PASSED_OVER)
_WITH_JSON = only_with("json_candidates")


def has_warning(note: str | None) -> bool:
    return any(words in (note or "") for words in _WARNINGS)


def lack_of_json(note: str | None) -> str | None:
    """Say why a reply has no JSON value, unless its note does."""
    return None if any(words in (note or "") for words in _JSON_PASSED_OVER) else "stdout holds no JSON"


class Result(Value, kw_only=True):
    """The base of the results that can carry notices. Only a reader gets any."""

    notices: list[Notice] = field(default_factory=list, metadata=only_with("notices"))


class Answer(Result, kw_only=True):
    """The base of the results of queries.

    `stale` says that no supervisor could start, so a job shown as live may have ended.
    """

    stale: bool = field(default=False, metadata=only_with("stale"))
    stale_cause: str | None = field(default=None, metadata=only_with("stale_cause"))
    caveat: str | None = field(default=None, metadata=only_with("caveat"))  # what the fleet lacks for this answer


class Baseline(Value):
    """The run that another is compared with, and how the repository differed. Git's fields are None outside git."""

    job: str
    attempt: int
    commit: str | None = None
    commit_now: str | None = None  # that of the run which is compared with this one
    changed_files: list[str] | None = None
    changed_count: int | None = None  # there may be more than are listed
    changes_are_partial: bool = False  # a run had more uncommitted files than are recorded


class Reply(Result, kw_only=True):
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
    skipped_lines: int = field(default=0, metadata=only_with("skipped_lines"))  # omitted ones from before the input
    shown_lines: int | None = field(default=None, metadata=only_with("shown_lines"))  # set if `output` is a digest
    last_good: Baseline | None = field(default=None, metadata=only_with("last_good"))
    pipeline: list[int] | None = field(default=None, metadata=only_with("pipeline"))  # its stages' exit statuses
    output: str


def joined_notes(*notes: str | None) -> str | None:
    return "; ".join(filter(None, notes)) or None


def with_note(reply: Reply, note: str | None) -> Reply:
    """Put a note before any that the reply has."""
    return replace(reply, note=joined_notes(note, reply.note)) if note else reply


class Replies(Result):
    """The result of a wait for several jobs.

    The reply of a job that had not met the wait has the reason `pending`, and no output.
    """

    reason: str
    replies: list[Reply]


class Notices(Result):
    notices: list[Notice] = field(default_factory=list)  # in JSON also when it is empty


class OneJob(Answer):
    job: Job
    note: str | None = field(default=None, metadata=only_with("note"))


class ScheduleState(Value):
    name: str
    next_run: str | None  # None once it has been taken down


class Jobs(Answer):
    jobs: list[Job]
    more: bool = False
    elsewhere: int = 0  # live jobs of other workspaces
    abandoned_elsewhere: int = field(default=0, metadata=only_with("abandoned_elsewhere"))  # their folder is gone
    note: str | None = field(default=None, kw_only=True, metadata=only_with("note"))
    schedules: list[ScheduleState] = field(default_factory=list, kw_only=True, metadata=only_with("schedules"))


class ServiceState(Value):
    name: str
    state: str  # its newest job's, or with none, `scheduled` or `down`
    url: str | None
    crashes: int
    job: Job | None
    error_line: str | None = None
    next_run: str | None = field(default=None, metadata=only_with("next_run"))
    workspace: str = field(kw_only=True)


class Failure(Job, kw_only=True):
    """The newest failed run of a command."""

    times: int  # failed runs since it last passed
    error_line: str | None


class Briefing(Jobs, kw_only=True):
    services: list[ServiceState]
    failures: list[Failure]  # the newest first
    omitted_failures: int
    counts: dict[str, int]  # of the other ended jobs: passed, fixed, stopped, and older ones that were not looked at
    exported_at: str | None = field(default=None, metadata=only_with("exported_at"))  # if the database is an export


class Sample(Value):
    time: str
    cpu_percent: float  # since the sample before; 100 is one core
    rss_bytes: int


class Usage(Answer):
    job: Job
    samples: list[Sample]


class Attempts(Answer):
    job: Job
    attempts: list[Attempt]  # the first, and the last 500


class Trend(Value):
    """How an attempt's use of the machine has gone."""

    duration_s: float
    cpu_percent: float  # the mean
    rss_bytes: list[int]  # at up to five moments, from its first sample to its last


class Removed(Result):
    removed: list[str]
    note: str | None = field(default=None, metadata=only_with("note"))


class Events(Answer):
    events: list[Event]
    more: bool
    dropped_events: int


class ErrorLine(Value):
    line: int
    text: str
    count: int
    last_line: int = 0  # where it came for the last time


class Why(Answer):
    job: Job
    cause: str
    duration_s: float | None
    peak_rss_bytes: int | None
    dropped_bytes: int
    errors: list[ErrorLine]
    tail: str
    omitted_errors: int = 0  # distinct lines of the same rank that did not fit
    main_error: ErrorLine | None = field(default=None, metadata=only_with("main_error"))  # of the last crash
    last_good: Baseline | None = field(default=None, metadata=only_with("last_good"))
    pipeline: list[int] | None = field(default=None, metadata=only_with("pipeline"))
    trend: Trend | None = field(default=None, metadata=only_with("trend"))
    digest: str | None = field(default=None, metadata=only_with("digest"))


class Diff(Answer, kw_only=True):
    """What one run printed that another did not.

    With no run to compare with, `other` is None and `output` is the digest.
    """

    job: Job
    other: Baseline | None
    new_lines: int | None
    shown_lines: int
    dropped_bytes: int  # of both runs
    output: str


class Process(Value):
    pid: int
    ppid: int
    command: list[str]
    state: str
    rss_bytes: int


class Status(Answer, kw_only=True):
    job: Job
    attempts: list[Attempt]
    processes: list[Process] = field(default_factory=list)
    ports: list[int] = field(default_factory=list)
    cpu_percent: float | None = None
    rss_bytes: int | None = None
    waiting_for_input: bool | None = False  # None where the system cannot tell
    dropped_bytes: int
    why: Why | None = field(default=None, metadata=only_with("why"))
    pipeline: list[int] | None = field(default=None, metadata=only_with("pipeline"))
    trend: Trend | None = field(default=None, metadata=only_with("trend"))
    next_run: str | None = field(default=None, metadata=only_with("next_run"))  # of its service's schedule
    warnings: list[str] = field(default_factory=list, metadata=only_with("warnings"))
    tail: str


class Page(Answer):
    job: Job
    first_line: int
    cursor: str
    more: bool
    dropped_bytes: int
    shown_lines: int | None = field(default=None, kw_only=True, metadata=only_with("shown_lines"))  # in a digest
    output: str


class Line(Value):
    job: str
    name: str | None
    line: int
    time: str
    stream: str
    text: str
    styles: list[Any] | None = field(default=None, metadata=only_with("styles"))  # pairs of text and style


class Match(Value):
    job: str
    line: int
    time: str
    stream: str
    text: str
    before: list[str]
    after: list[str]


class SearchResult(Answer):
    matches: list[Match]
    more: bool
    cursor: str | None
    dropped_bytes: int


class Count(Answer):
    count: int
    dropped_bytes: int = field(default=0, metadata=only_with("dropped_bytes"))


class Group(Value):
    value: Any  # text, a number, a boolean or None
    count: int


class Groups(Answer):
    groups: list[Group]  # the largest first
    omitted_groups: int = field(default=0, metadata=only_with("omitted_groups"))
    dropped_bytes: int = field(default=0, metadata=only_with("dropped_bytes"))


class Screen(Answer):
    job: Job
    rows: int
    cols: int
    cursor_row: int  # from 1
    cursor_col: int
    alternate: bool
    screen: str
    dropped_bytes: int = field(default=0, metadata=only_with("dropped_bytes"))  # of the last MiB, so it may be wrong


class TerminalUpdate(Value):
    rows: int
    cols: int
    is_whole: bool  # `data` draws the whole screen, on a terminal that has been reset to this size
    data: bytes


class Pruned(Result):
    dry_run: bool
    removed: list[str]
    trimmed: list[str]
    freed_bytes: int
    backups: list[str] = field(default_factory=list, metadata=only_with("backups"))  # those that have expired


class Redacted(Value):
    dry_run: bool
    count: int  # of secrets in the jobs below
    jobs: list[str]
    files: list[str]  # backups and logs that held any
    warnings: list[str]  # each place where a copy stays, and each part of the value that was not sought everywhere
    skipped: list[str] = field(default_factory=list)  # the variables in the value that hold no secret


class Exported(Value):
    file: str
    jobs: list[str]
    bytes: int
    redacted: int | None = field(default=None, metadata=only_with("redacted"))  # the secrets that were taken out
    warnings: list[str] = field(default_factory=list, metadata=only_with("warnings"))


class SinkStatus(Value, kw_only=True):
    """How shipping to OTLP or to OpenSearch stands."""

    name: str
    address: str
    state: str  # delivered, sending, retrying or refused
    lag_s: float  # the age of the oldest thing that waits
    pending_events: int
    pending_jobs: int
    pending_bytes: int
    dropped_events: int  # these two were deleted here before their turn
    dropped_bytes: int
    rejected: int  # records that the server would not take
    last_error: str | None
    last_error_at: str | None


class FleetStatus(Value):
    host: str
    output: str
    sinks: list[SinkStatus]


class Host(Value):
    name: str
    jobs: int
    live: int
    failed: int
    reported_at: str  # when it last sent a job


class Hosts(Value):
    hosts: list[Host]  # the one that reported last comes first
    more: bool


class Daemon(Value):
    running: bool
    pid: int | None
    version: str | None
    db_bytes: int
    home: str
    live_jobs: int | None = None


class Finding(Value):
    check: str
    ok: bool
    detail: str
    hint: str | None = None


class Checkup(Value):
    ok: bool
    checks: list[Finding]


class Repaired(Value):
    damaged_file: str | None  # None if the database was sound
    saved: list[str]


class EditedFile(Value):
    file: str
    changed: bool
    backup: str | None
    content: str


class Registered(Value):
    client: str
    file: str
    changed: bool
    backup: str | None
    content: str  # the file with the server in it
    hook: EditedFile | None = field(default=None, metadata=only_with("hook"))
    warnings: list[str] = field(default_factory=list, metadata=only_with("warnings"))
