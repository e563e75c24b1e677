"""A job as the supervisor keeps it. Its parts are stored as JSON: add fields, and never change one or its default."""

import re
import time
from dataclasses import dataclass, field, replace
from signal import SIGTERM

from prockeep.model.caller import ProcessId
from prockeep.model.job_options import StoredOptions
from prockeep.model.jobs import LIVE, WAITING, Job, State, has_failed, job_id
from prockeep.model.lifecycle import Wanted
from prockeep.model.limits import DEFAULT_GRACE_S
from prockeep.model.units import format_time, parse_signal, signal_name

SETTLE_S = 0.3  # a service with no readiness check counts as ready once it has outlived this

CRASH_LOOP_FAILURES = 3


@dataclass(frozen=True)
class Check:
    """A readiness or health check: one of the first four fields is set, or else `any_port`."""

    pattern: str | None = None
    port: int | None = None
    http: str | None = None
    command: list[str] | None = None
    timeout: float = 60.0
    interval: float = 10.0
    failures: int = 3
    any_port: bool = False
    external: bool = False  # a process outside the service's tree may hold the port

    @property
    def shown_url(self) -> str | None:
        """The address in `http`, without any password."""
        return self.http and re.sub(r"(?<=://)[^/?#]*@", "", self.http, count=1)

    @property
    def origin(self) -> str | None:
        """The scheme, host and port of that address."""
        found = re.match(r".*?://[^/?#]*", self.shown_url or "")
        return found[0] if found else None


@dataclass(frozen=True)
class WatchRule:
    globs: list[str]
    ignored: list[str]
    debounce: float
    poll: float | None  # the time between looks, if the system's events are not used


@dataclass(frozen=True)
class Schedule:
    """When a service runs by itself. Either `cron` or `every` is set."""

    cron: str | None = None
    every: float | None = None
    timezone: str | None = None
    catch_up: bool = False


@dataclass(frozen=True)
class Hook:
    key: str  # such as on_failure
    command: list[str]
    timeout: float
    pattern: str | None = None  # for on_output


@dataclass(frozen=True)
class Service:
    depends_on: list[str] = field(default_factory=list)
    ready: Check | None = None
    health: Check | None = None
    watch: WatchRule | None = None
    schedule: Schedule | None = None
    hooks: list[Hook] = field(default_factory=list)
    port: int | None = None  # the one that prockeep has given it
    serves_port: bool = True  # each process of a Procfile has a port, though few listen on it
    gets_project_env: bool = False  # before release 1.2, `.env` was put among the job's own env files
    is_release_step: bool = False

    def as_shown(self) -> "Service":
        """Return a copy without hooks, and with only the address of each check. The rest may hold secrets."""
        ready, health = (each and Check(port=each.port, http=each.origin) for each in (self.ready, self.health))
        return replace(self, ready=ready, health=health, hooks=[])


@dataclass(frozen=True)
class Spec(StoredOptions):
    """What a job was asked to be."""

    command: list[str]
    cwd: str
    workspace: str
    name: str | None = None
    env: dict[str, str] = field(default_factory=dict)
    env_files: list[str] = field(default_factory=list)
    stdin_open: bool = True
    first_stdin_open: bool = False  # release 1.1 or 1.0 streamed a caller's stdin to the first attempt
    after: list[int] = field(default_factory=list)
    service: Service | None = None
    brief: bool = False  # it was started in the brief form
    cwd_link: str | None = None  # `cwd` as it was given, if that leads through a link; each attempt follows it anew
    masked_from: int | None = None  # each attempt from this one on is masked; releases before 1.2 only set `mask`
    masked_command: list[str] | None = None  # set if `command` holds a secret
    is_redacted: bool = False  # `redact` has changed what the job would need to run again
    input: str | None = None  # names what its caller gave it to read, without which it must not run again
    recorded_from: str | None = None  # the client in whose own shell it ran
    stops_leftovers: bool = False  # whatever its main process leaves running is stopped

    @property
    def is_masked(self) -> bool:
        """Whether its latest attempt is masked."""
        return self.masked_from is not None or self.mask is True

    @property
    def needs_screening(self) -> bool:
        """Whether its history may hold a secret that today's rules would mask, and its option does not allow that."""
        return self.masked_from != 1 and self.mask is not False

    @property
    def shown_command(self) -> list[str]:
        return self.masked_command or self.command

    def as_shown(self) -> "Spec":
        """Return a copy without the fields that no reply shows, since their secrets have not been masked."""
        command, service = self.shown_command, self.service and self.service.as_shown()
        return replace(
            self, command=command, masked_command=None, env={}, stop_command=None, ignore_errors=None, service=service
        )

    @property
    def stops_parents_first(self) -> bool:
        return self.stop_scope == "parents-first"

    @property
    def stop_number(self) -> int:
        return parse_signal(self.stop_signal)

    @property
    def grace(self) -> float:
        return DEFAULT_GRACE_S if self.stop_grace is None else self.stop_grace


@dataclass(frozen=True)
class PendingStop:
    """A stop that has been asked for and is not yet complete, with its signal and grace settled."""

    by: str
    signal: int = SIGTERM.value
    grace: float = DEFAULT_GRACE_S
    is_failure: bool = False  # a restart that follows it waits, and counts towards a crash loop
    reader: str | None = None  # who asked for it, and so needs no notice of it
    yields_name: bool = False  # a new job has taken the name, and starts once this one has gone
    by_command: bool = False  # the job's `stop_command` takes the place of the signal, unless it fails
    command_failure: str | None = None  # how it did

    @property
    def fallback_note(self) -> str:
        return f"{signal_name(self.signal)} was sent in place of its stop_command: {self.command_failure}"


@dataclass(frozen=True)
class StopOrder:
    """A stop as it is asked for. What it leaves open is up to each job's own options."""

    by: str
    signal: int | None = None
    grace: float | None = None
    is_failure: bool = False
    reader: str | None = None
    hook: str | None = None  # the name of the hook that asks

    def applied_to(self, spec: Spec) -> PendingStop:
        grace = spec.grace if self.grace is None else self.grace
        by_command = bool(spec.stop_command and grace and not self.signal)
        number = self.signal or spec.stop_number
        return PendingStop(self.by, number, grace, self.is_failure, self.reader, by_command=by_command)


@dataclass(frozen=True)
class Origin:
    """Whom a job runs for."""

    readers: list[str] = field(default_factory=list)  # those that have started it, and are told of its end
    foreground: bool = False  # it is a `run`, whose failure concerns nobody else
    agent: ProcessId | None = None
    tied_to: ProcessId | None = None


@dataclass(frozen=True)
class Record:
    id: int
    spec: Spec
    token: str  # marks the job's processes
    boot_id: str
    created_at: float
    state: State = State.QUEUED
    wanted: Wanted = Wanted.RUN
    stop: PendingStop | None = None
    attempt: int = 0  # the last one that began
    pid: int | None = None
    exit_code: int | None = None
    signal: str | None = None
    started_at: float | None = None
    ended_at: float | None = None
    duration_s: float | None = None
    leftovers: int = 0
    error: str | None = None
    ready: bool = False
    failures: int = 0  # attempts in a row that ended early
    retries_used: int = 0
    retry_at: float | None = None
    resume: bool = False  # a service that was up before a reboot
    crashes: int = 0
    origin: Origin = field(default_factory=Origin)
    url: str | None = None  # where a service has been seen to listen
    has_closed_port: bool = False  # it was ready at that address, and lives on without it

    @property
    def live(self) -> bool:
        return self.state in LIVE

    @property
    def active(self) -> bool:
        """Whether the job is live, or has left processes behind."""
        return self.live or self.leftovers > 0

    @property
    def awaits_attempt(self) -> bool:
        """Whether the job is queued or in backoff, with nothing left of an earlier attempt."""
        return self.state in WAITING and not self.leftovers

    @property
    def has_daemonised(self) -> bool:
        return self.state is State.EXITED and self.exit_code == 0 and self.leftovers > 0

    @property
    def is_up(self) -> bool:
        """Whether the job has processes that could serve."""
        return self.state is State.RUNNING or (self.has_daemonised and self.wanted is Wanted.RUN)

    @property
    def failed(self) -> bool:
        return has_failed(self.state, self.exit_code)

    @property
    def name(self) -> str | None:
        """The name that the job holds now.

        That is None while it stops to make way for a namesake, so that a name never has two live jobs.
        """
        return None if self.live and self.stop and self.stop.yields_name else self.spec.name

    @property
    def label(self) -> str:
        return f"{self.spec.name} ({job_id(self.id)})" if self.spec.name else job_id(self.id)

    @property
    def readiness(self) -> Check | None:
        return self.spec.service.ready if self.spec.service else None

    @property
    def is_not_ready(self) -> bool:
        return self.has_closed_port or (self.readiness is not None and not self.ready)

    @property
    def port(self) -> int | None:
        return self.spec.service.port if self.spec.service else None

    @property
    def crash_loop(self) -> bool:
        return self.live and self.failures >= CRASH_LOOP_FAILURES

    def shown(self, lines: int) -> Job:
        """Describe the job as users see it, given how many lines it has printed."""
        duration = self.duration_s
        if self.live and duration is None and self.started_at is not None:  # in an export, it has one
            duration = max(0.0, time.time() - self.started_at)
        return Job(
            id=job_id(self.id),
            name=self.name,
            workspace=self.spec.workspace,
            command=self.spec.shown_command,
            cwd=self.spec.cwd,
            pty=self.spec.pty,
            state=self.state.value,
            live=self.live,
            pid=self.pid,
            exit_code=self.exit_code,
            signal=self.signal,
            attempt=self.attempt,
            started_at=None if self.started_at is None else format_time(self.started_at),
            ended_at=None if self.ended_at is None else format_time(self.ended_at),
            duration_s=None if duration is None else round(duration, 3),
            lines=lines,
            leftovers=self.leftovers,
            error=self.error,
            ready=self.ready if self.readiness or self.has_closed_port else None,
            crash_loop=self.crash_loop,
            crashes=self.crashes,
            port=self.port,
            recorded=self.spec.recorded_from is not None,
            owner=self.spec.owner,
            url=self.url if self.active and not self.has_closed_port else None,
        )
