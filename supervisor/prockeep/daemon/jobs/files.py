"""The private files of live jobs: what each inherited, and enough to know it again without the database."""

import os
import re
import shutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from prockeep.daemon.runtime.private_files import draft_of, read_value, remove_file, write_value
from prockeep.home import Home, open_private
from prockeep.model.caller import Inherited
from prockeep.model.record import Record

_ENTRY = re.compile(r"j([0-9]+)\.([0-9]+|json|new)")
_KEPT = re.compile(r"j([0-9]+)\.kept\.json")


@dataclass(frozen=True)
class JobFile:
    """A live job as it is stored in `live/`, in JSON: add fields, never change one."""

    record: Record  # as it was made
    inherited: Inherited
    request: str | None = None
    version: int = 1


class JobFiles:
    """Reads and writes the jobs' files in `live/`. It touches none once the home is another supervisor's."""

    def __init__(self, home: Home, owns_home: Callable[[], bool]) -> None:
        self.home = home
        self.owns_home = owns_home
        self.last_id = last_job_id(home)
        self.kept = {int(found[1]) for found in map(_KEPT.fullmatch, os.listdir(home.live)) if found}
        self._complete_at = 0

    def next_id(self) -> int:
        """Take a new job id. The counter lies outside the database, so that not even a lost one brings an id back."""
        self.last_id += 1
        counter = open_private(self.home.last_job, os.O_WRONLY | os.O_CREAT)
        try:
            os.write(counter, b"%-20d" % self.last_id)
        finally:
            os.close(counter)
        return self.last_id

    def write(self, file: JobFile) -> None:
        self._check_home()
        write_value(self.home.job_file(file.record.id), file)

    def read(self, job: int) -> JobFile | None:
        return read_value(self.home.job_file(job), JobFile)

    def read_kept(self, job: int) -> JobFile | None:
        return read_value(self._kept_path(job), JobFile)

    def exists(self, job: int) -> bool:
        return os.path.exists(self.home.job_file(job))

    def lacks_any(self, jobs: Iterable[int]) -> bool:
        """Tell whether any of these jobs has no file. They are looked for only when the folder has changed."""
        changed_at = -1
        with suppress(OSError):
            changed_at = os.stat(self.home.live).st_ctime_ns
        if changed_at != self._complete_at and not all(map(self.exists, jobs)):
            return True
        self._complete_at = changed_at
        return False

    def folder(self, job: int, attempt: int) -> str:
        return self.home.attempt_folder(job, attempt)

    def make_folder(self, job: int, attempt: int) -> None:
        self._check_home()
        with suppress(FileExistsError):
            os.mkdir(self.folder(job, attempt), 0o700)

    def remove_folder(self, job: int, attempt: int) -> None:
        if self.owns_home():
            shutil.rmtree(self.folder(job, attempt), ignore_errors=True)

    def remove(self, job: int) -> None:
        if self.owns_home():
            path = self.home.job_file(job)
            remove_file(path)
            remove_file(draft_of(path))

    def retire(self, record: Record) -> None:
        """Remove an ended job's file. It is kept under another name if a hook or a restart on change may follow."""
        if (service := record.spec.service) and (service.hooks or service.watch) and self.owns_home():
            with suppress(OSError):
                os.replace(self.home.job_file(record.id), self._kept_path(record.id))
                self.kept.add(record.id)
        self.remove(record.id)

    def remove_kept(self, job: int) -> None:
        self.kept.discard(job)
        if self.owns_home():
            remove_file(self._kept_path(job))

    def remove_drafts(self) -> None:
        """Remove what a crash has left half written, which may hold an environment."""
        for draft in Path(self.home.live).glob(draft_of("*.json")):
            remove_file(str(draft))

    def survey(self) -> dict[int, list[int]]:
        """List each job that has files, with the attempts that have folders."""
        found: dict[int, list[int]] = {}
        for entry in filter(None, map(_ENTRY.fullmatch, os.listdir(self.home.live))):
            attempts = found.setdefault(int(entry[1]), [])
            if entry[2].isdecimal():
                attempts.append(int(entry[2]))
        return found

    def _kept_path(self, job: int) -> str:
        return f"{self.home.live}/j{job}.kept.json"

    def _check_home(self) -> None:
        if not self.owns_home():
            raise FileNotFoundError(f"{self.home.path} or its database was deleted")
        with suppress(FileExistsError):
            os.mkdir(self.home.live, 0o700)


def live_environments(home: Home) -> dict[int, dict[str, str]]:
    """Read the environment of each job that still has its file."""
    files = (read_value(str(path), JobFile) for path in Path(home.live).glob("j*.json"))
    return {file.record.id: file.inherited.environment for file in files if file}


def last_job_id(home: Home) -> int:
    try:
        with open(home.last_job, "rb") as counter:
            return int(counter.read(20))
    except (OSError, ValueError):
        return 0
