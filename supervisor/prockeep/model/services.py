"""What a service has beyond a job. These are stored as JSON: add fields, never change one."""

import re

from prockeep.model.values import Value, field, replace

SETTLE_S = 0.3  # a service with no readiness check counts as ready once it has outlived this


class Check(Value):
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


class WatchRule(Value):
    globs: list[str]
    ignored: list[str]
    debounce: float
    poll: float | None  # the time between looks, if the system's events are not used


class Schedule(Value):
    """When a service runs by itself. Either `cron` or `every` is set."""

    cron: str | None = None
    every: float | None = None
    timezone: str | None = None
    catch_up: bool = False


class Hook(Value):
    key: str  # such as on_failure
    command: list[str]
    timeout: float
    pattern: str | None = None  # for on_output


class Service(Value):
    depends_on: list[str] = field(default_factory=list)
    ready: Check | None = None
    health: Check | None = None
    fingerprint: str = ""  # of all that the job was made from, so that `up` sees a change
    watch: WatchRule | None = None
    schedule: Schedule | None = None
    hooks: list[Hook] = field(default_factory=list)
    port: int | None = None  # the one that prockeep has given it
    serves_port: bool = True  # each process of a Procfile has a port, though few listen on it
    gets_project_env: bool = False  # before release 1.2, `.env` was put among the job's own env files
    is_release_step: bool = False

    @property
    def url(self) -> str | None:
        """The service's address, taken from its checks or else from its port."""
        for check in filter(None, (self.ready, self.health)):
            if check.origin:
                return check.origin
            if check.port:
                return local_url(check.port)
        return local_url(self.port) if self.port and self.serves_port else None

    def as_shown(self) -> "Service":
        """Return a copy without hooks, and with only the address of each check. The rest may hold secrets."""
        ready, health = (each and Check(port=each.port, http=each.origin) for each in (self.ready, self.health))
        return replace(self, ready=ready, health=health, hooks=[], fingerprint="")


def local_url(port: int) -> str:
    return f"http://localhost:{port}"
