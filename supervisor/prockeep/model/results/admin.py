"""The results of looking after a home, its history and its fleet."""

from dataclasses import dataclass, field

from prockeep.model.results.base import Result
from prockeep.model.wire import only_with


@dataclass(frozen=True)
class Pruned(Result):
    dry_run: bool
    removed: list[str]
    trimmed: list[str]
    freed_bytes: int
    backups: list[str] = field(default_factory=list, metadata=only_with("backups"))  # those that have expired


@dataclass(frozen=True)
class Redacted:
    dry_run: bool
    count: int  # of secrets in the jobs below
    jobs: list[str]
    files: list[str]  # backups and logs that held any
    warnings: list[str]  # each place where a copy stays, and each part of the value that was not sought everywhere
    skipped: list[str] = field(default_factory=list)  # the variables in the value that hold no secret


@dataclass(frozen=True)
class Exported:
    file: str
    jobs: list[str]
    bytes: int
    redacted: int | None = field(default=None, metadata=only_with("redacted"))  # the secrets that were taken out
    warnings: list[str] = field(default_factory=list, metadata=only_with("warnings"))


@dataclass(frozen=True, kw_only=True)
class SinkStatus:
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


@dataclass(frozen=True)
class FleetStatus:
    host: str
    output: str
    sinks: list[SinkStatus]


@dataclass(frozen=True)
class Host:
    name: str
    jobs: int
    live: int
    failed: int
    reported_at: str  # when it last sent a job


@dataclass(frozen=True)
class Hosts:
    hosts: list[Host]  # the one that reported last comes first
    more: bool


@dataclass(frozen=True)
class Daemon:
    running: bool
    pid: int | None
    version: str | None
    db_bytes: int
    home: str
    live_jobs: int | None = None


@dataclass(frozen=True)
class Finding:
    check: str
    ok: bool
    detail: str
    hint: str | None = None


@dataclass(frozen=True)
class Checkup:
    ok: bool
    checks: list[Finding]


@dataclass(frozen=True)
class Repaired:
    damaged_file: str | None  # None if the database was sound
    saved: list[str]


@dataclass(frozen=True)
class EditedFile:
    file: str
    changed: bool
    backup: str | None
    content: str


@dataclass(frozen=True)
class Registered:
    client: str
    file: str
    changed: bool
    backup: str | None
    content: str  # the file with the server in it
    hook: EditedFile | None = field(default=None, metadata=only_with("hook"))
    recording: str | None = field(default=None, metadata=only_with("recording"))  # says what the shell's hooks store
    warnings: list[str] = field(default_factory=list, metadata=only_with("warnings"))
