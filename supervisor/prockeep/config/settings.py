"""config.toml: the settings of one home."""

import os
from dataclasses import dataclass, field
from typing import Any

from prockeep.config.files import as_table, bad_config, read_table, read_toml
from prockeep.config.fleet import FleetSettings, read_fleet_settings
from prockeep.model import options as kinds
from prockeep.model.errors import ProckeepError, suggest
from prockeep.model.options import Arguments, BadOption, option

DEFAULT_ENVIRONMENT = {"PYTHONUNBUFFERED": "1", "PAGER": "cat", "GIT_PAGER": "cat"}
_SLOTS = kinds.integer(1, 10_000)


class Retention(Arguments):
    max_total_size = option(kinds.CAP, "Stored output of all jobs", 2 << 30)
    max_job_size = option(kinds.CAP, "Stored output of one job", 512 << 20)
    max_age = option(kinds.AGE, "How long an ended job is kept", 30 * 86400.0)

    @property
    def job_cap(self) -> int:
        """The most output that one job may have stored."""
        return min(self.max_job_size, self.max_total_size)

    @property
    def chunk_size(self) -> int:
        """The size of a full chunk. Retention deletes a chunk at a time, so a small cap needs small chunks."""
        return max(4 << 10, min(self.job_cap // 8, 256 << 10))

    @property
    def spool_bound(self) -> int:
        """The most that an attempt's spool may hold.

        That is enough to take a burst at full speed, but never most of a small cap.
        """
        return min(256 << 20, max(self.job_cap // 8, self.job_cap - (256 << 20), 4096))

    @property
    def pipeline_bound(self) -> int:
        """The same for a run that writes to its caller's pipeline, which the store should not slow."""
        return max(self.spool_bound, min(2 * self.job_cap, self.max_total_size // 2))


class _Supervisor(Arguments):
    idle_exit = option(kinds.DURATION, "It leaves after this long with no live job and no call", 600.0)


class _Secrets(Arguments):
    mask = option(kinds.FLAG, "Mask every job whose own options leave that open", True)


@dataclass(frozen=True)
class Settings:
    retention: Retention = field(default_factory=lambda: Retention({}))
    queues: dict[str, int] = field(default_factory=dict)
    environment: dict[str, str] = field(default_factory=DEFAULT_ENVIRONMENT.copy)
    idle_exit: float = _Supervisor({}).idle_exit
    mask: bool = True
    fleet: FleetSettings = field(default_factory=lambda: FleetSettings({}))


_TABLES = ("retention", "queues", "env", "supervisor", "secrets", "fleet")
# The keys of the other two tables are the user's own names.
KEYS_OF_TABLES: dict[str, type[Arguments]] = {
    "retention": Retention,
    "supervisor": _Supervisor,
    "secrets": _Secrets,
    "fleet": FleetSettings,
}


def _where_it_belongs(key: str) -> str | None:
    """Return a hint that names the tables which have this key, or None if none has."""
    tables = [f"[{name}]" for name, kind in KEYS_OF_TABLES.items() if key in kind.options]
    return f"put it under {' or '.join(tables)}" if tables else None


def _is_misplaced(key: str, value: object, table: str) -> bool:
    if table in KEYS_OF_TABLES:
        return key not in KEYS_OF_TABLES[table].options
    # A queue or a variable may have any name, but `mask = true` must not pass for one and leave secrets unmasked.
    return key in _Secrets.options and isinstance(value, bool)


def _check_places(tables: dict[str, Any], path: str) -> None:
    """Refuse an unknown table, and a setting under the wrong one, as a line added to the end of the file often is."""
    for name, table in tables.items():
        if name not in _TABLES:
            raise bad_config(path, name, "this is not a known table", _where_it_belongs(name) or suggest(name, _TABLES))
        for key, value in as_table(table, path, name).items():
            if _is_misplaced(key, value, name) and (hint := _where_it_belongs(key)):
                raise bad_config(path, f"{name}.{key}", f"this is not a setting of [{name}]", hint)


def _read_queues(table: dict[str, object], path: str) -> dict[str, int]:
    queues = {}
    for name, slots in table.items():
        try:
            queues[name] = _SLOTS.parse(slots)
        except ValueError as error:
            raise bad_config(path, f"queues.{name}", "this is no number of jobs", str(error)) from None
    return queues


def _read_environment(table: object, path: str) -> dict[str, str]:
    try:
        return kinds.ENVIRONMENT.parse(table)
    except (ValueError, BadOption) as error:
        raise bad_config(path, "env", "this is no table of variables", str(error)) from None


def load_settings(path: str) -> Settings:
    tables = read_toml(path) if os.path.lexists(path) else {}
    _check_places(tables, path)
    queues = _read_queues(tables.get("queues", {}), path)
    environment = _read_environment(tables.get("env", {}), path)
    return Settings(
        retention=read_table(Retention, tables.get("retention", {}), path, "retention"),
        queues=queues,
        environment=DEFAULT_ENVIRONMENT | environment,
        idle_exit=read_table(_Supervisor, tables.get("supervisor", {}), path, "supervisor").idle_exit,
        mask=read_table(_Secrets, tables.get("secrets", {}), path, "secrets").mask,
        fleet=read_fleet_settings(tables.get("fleet", {}), path),
    )


class SettingsFile:
    """Follows the edits of config.toml.

    While the file has a mistake, `problem` names it and the last good settings hold.
    """

    def __init__(self, path: str) -> None:
        self.current = Settings()
        self.problem: ProckeepError | None = None
        self._path = path
        self._seen: object = None

    def refresh(self) -> bool:
        """Read the file again if it has changed, and return whether it had."""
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
