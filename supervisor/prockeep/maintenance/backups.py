"""The copies that prockeep makes before it changes a file. They keep what has been deleted since, so they expire."""

import re
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from prockeep.home import Home

_LONGEST_KEPT_S = 30 * 86400.0
_BEFORE_MIGRATION = re.compile(r"prockeep\.db\.backup-\d+")
_DAMAGED = re.compile(r"prockeep\.db\.damaged-.*|.*\.damaged")


class Backup(NamedTuple):
    path: Path
    size: int
    expires_at: float | None  # None for a damaged file, which may have the only copy of some history


def backups_in(home: Home, max_age: float) -> list[Backup]:
    """List the copies of the database, and those that `setup` has made of clients' files."""
    found, lifetime = [], min(max_age, _LONGEST_KEPT_S)
    for path in sorted([*Path(home.path).glob("*"), *Path(home.backups).glob("*.bak*")]):
        expires = _BEFORE_MIGRATION.fullmatch(path.name) or str(path.parent) == home.backups
        if expires or _DAMAGED.fullmatch(path.name):
            with suppress(OSError):
                file = path.stat()
                found.append(Backup(path, file.st_size, file.st_mtime + lifetime if expires else None))
    return found


def expired(home: Home, max_age: float) -> list[Backup]:
    return [each for each in backups_in(home, max_age) if each.expires_at and each.expires_at <= time.time()]


def delete(backups: list[Backup]) -> None:
    for backup in backups:
        for suffix in ("", "-wal", "-shm", "-journal"):
            with suppress(OSError):
                Path(f"{backup.path}{suffix}").unlink()
