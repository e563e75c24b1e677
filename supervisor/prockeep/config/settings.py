"""config.toml: the settings of one home."""

import os
from dataclasses import dataclass, field

from prockeep.config.files import as_table, bad_config, read_table, read_toml
from prockeep.config.fleet import FleetSettings, read_fleet_settings
from prockeep.model import options as kinds
from prockeep.model.errors import ProckeepError, suggest
from prockeep.model.options import Arguments, BadOption, option

DEFAULT_ENVIRONMENT = {"PYTHONUNBUFFERED": "1", "PAGER": "cat", "GIT_PAGER": "cat"}
_SLOTS = kinds.integer(1, 10_000)


class Retention(Arguments):
    max_total_size = option(kinds.SIZE, "Stored output of all jobs", 2 << 30)
    max_job_size = option(kinds.SIZE, "Stored output of one job", 512 << 20)
    max_age = option(kinds.AGE, "How long an ended job is kept", 30 * 86400.0)

    @property
    def job_cap(self) -> int:
        return min(self.max_job_size, self.max_total_size)

    @property
    def chunk_size(self) -> int:
        """Output goes a chunk at a time, so a small cap needs small chunks."""
        return max(4 << 10, min(self.job_cap // 8, 256 << 10))

    @property
    def spool_bound(self) -> int:
        """Enough to take a burst at full speed, and never most of a small cap."""
        return min(256 << 20, max(self.job_cap // 8, self.job_cap - (256 << 20), 4096))


class _Supervisor(Arguments):
    idle_exit = option(kinds.DURATION, "It leaves after this long with no live job and no call", 600.0)


class _Secrets(Arguments):
    mask = option(kinds.FLAG, "Mask every job whose own options leave that open", False)


@dataclass(frozen=True)
class Settings:
    retention: Retention = field(default_factory=lambda: Retention({}))
    queues: dict[str, int] = field(default_factory=dict)
    environment: dict[str, str] = field(default_factory=DEFAULT_ENVIRONMENT.copy)
    idle_exit: float = _Supervisor({}).idle_exit
    mask: bool = False
    fleet: FleetSettings = field(default_factory=lambda: FleetSettings({}))


def load_settings(path: str) -> Settings:
    tables = read_toml(path) if os.path.lexists(path) else {}
    known = ["retention", "queues", "env", "supervisor", "secrets", "fleet"]
    for name in tables:
        if name not in known:
            hint = "put it under [retention]" if name in Retention.options else suggest(name, known)
            raise bad_config(path, name, "this is not a known table", hint)
    queues = {}
    for name, slots in as_table(tables.get("queues", {}), path, "queues").items():
        try:
            queues[name] = _SLOTS.parse(slots)
        except ValueError as error:
            raise bad_config(path, f"queues.{name}", "this is no number of jobs", str(error)) from None
    try:
        environment = kinds.ENVIRONMENT.parse(as_table(tables.get("env", {}), path, "env"))
    except (ValueError, BadOption) as error:
        raise bad_config(path, "env", "this is no table of variables", str(error)) from None
    return Settings(
        retention=read_table(Retention, tables.get("retention", {}), path, "retention"),
        queues=queues,
        environment=DEFAULT_ENVIRONMENT | environment,
        idle_exit=read_table(_Supervisor, tables.get("supervisor", {}), path, "supervisor").idle_exit,
        mask=read_table(_Secrets, tables.get("secrets", {}), path, "secrets").mask,
        fleet=read_fleet_settings(tables.get("fleet", {}), path),
    )


class SettingsFile:
    """Follows edits. While the file has a mistake, `problem` names it and the last good settings hold."""

    def __init__(self, path: str) -> None:
        self.current = Settings()
        self.problem: ProckeepError | None = None
        self._path = path
        self._seen: object = None

    def refresh(self) -> bool:
        """Whether the file has changed."""
        try:
            found = os.stat(self._path)
            seen: object = (found.st_ino, found.st_ctime_ns, found.st_size)
        except OSError:
            seen = ()
        if seen == self._seen:
            return False
        self._seen, self.problem = seen, None
        try:
            self.current = load_settings(self._path)
        except ProckeepError as error:
            self.problem = error
        return True
