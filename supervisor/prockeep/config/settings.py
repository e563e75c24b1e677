"""config.toml: the settings of one home."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar, cast

from prockeep.config.files import as_table, bad_config, read_table, read_toml
from prockeep.model import options as kinds
from prockeep.model.errors import ProckeepError, suggest
from prockeep.model.options import Arguments, BadOption, option

A = TypeVar("A", bound=Arguments)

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
    of_features: dict[str, Arguments] = field(default_factory=dict)

    def of(self, table: "FeatureTable[A]") -> A:
        return cast(A, self.of_features.get(table.name) or table.kind({}))


@dataclass(frozen=True)
class FeatureTable(Generic[A]):
    """A table of the settings that a feature adds."""

    name: str
    kind: type[A]
    read: Callable[[object, str], A]  # from the table as TOML gives it, and the file's path


KEYS_OF_TABLES: dict[str, type[Arguments]] = {"retention": Retention, "supervisor": _Supervisor, "secrets": _Secrets}
_WITH_USERS_KEYS = ("queues", "env")


def _where_it_belongs(key: str, known: Mapping[str, type[Arguments]]) -> str | None:
    """Return a hint that names the tables which have this key, or None if none has."""
    tables = [f"[{name}]" for name, kind in known.items() if key in kind.options]
    return f"put it under {' or '.join(tables)}" if tables else None


def _is_misplaced(key: str, value: object, kind: type[Arguments] | None) -> bool:
    if kind:
        return key not in kind.options
    # A queue or a variable may have any name, but `mask = true` must not pass for one and leave secrets unmasked.
    return key in _Secrets.options and isinstance(value, bool)


def _check_places(tables: dict[str, Any], known: Mapping[str, type[Arguments]], path: str) -> None:
    """Refuse an unknown table, and a setting under the wrong one, as a line added to the end of the file often is."""
    for name, table in tables.items():
        if name not in (names := [*known, *_WITH_USERS_KEYS]):
            raise bad_config(
                path, name, "this is not a known table", _where_it_belongs(name, known) or suggest(name, names)
            )
        for key, value in as_table(table, path, name).items():
            if _is_misplaced(key, value, known.get(name)) and (hint := _where_it_belongs(key, known)):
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


def load_settings(path: str, features: Sequence[FeatureTable[Any]] | None = None) -> Settings:
    """Read and check the settings. A caller that does not know all `features` passes over the tables that it lacks."""
    tables = read_toml(path) if os.path.lexists(path) else {}
    known = KEYS_OF_TABLES | {each.name: each.kind for each in features or ()}
    if features is None:
        tables = {name: each for name, each in tables.items() if name in (*known, *_WITH_USERS_KEYS)}
    _check_places(tables, known, path)
    queues = _read_queues(tables.get("queues", {}), path)
    environment = _read_environment(tables.get("env", {}), path)
    return Settings(
        retention=read_table(Retention, tables.get("retention", {}), path, "retention"),
        queues=queues,
        environment=DEFAULT_ENVIRONMENT | environment,
        idle_exit=read_table(_Supervisor, tables.get("supervisor", {}), path, "supervisor").idle_exit,
        mask=read_table(_Secrets, tables.get("secrets", {}), path, "secrets").mask,
        of_features={each.name: each.read(tables.get(each.name, {}), path) for each in features or ()},
    )


class SettingsFile:
    """Follows the edits of config.toml.

    While the file has a mistake, `problem` names it and the last good settings hold.
    """

    def __init__(self, path: str) -> None:
        self.current = Settings()
        self.problem: ProckeepError | None = None
        self._path = path
        self._features: list[FeatureTable[Any]] | None = None
        self._seen: object = None

    def add_table(self, table: FeatureTable[Any]) -> None:
        """Know a feature's table from the next `refresh` on."""
        self._features, self._seen = [*(self._features or ()), table], None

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
            self.current = load_settings(self._path, self._features)
        except ProckeepError as error:
            self.problem = error
        return True
