"""Queries on a database file, with no supervisor. The file is never changed."""

import os
import sqlite3
import tempfile
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TypeVar, cast

from prockeep.agents import conversations
from prockeep.config.settings import SettingsFile
from prockeep.daemon.jobs.files import live_environments
from prockeep.findings import queries as findings
from prockeep.home import Home
from prockeep.maintenance.export import export
from prockeep.model import requests
from prockeep.model.callbacks import Progress
from prockeep.model.errors import ProckeepError
from prockeep.model.protocol import Question
from prockeep.model.results.admin import Exported
from prockeep.search import queries as search
from prockeep.secrets.finder import SecretFinder
from prockeep.store import queries
from prockeep.store.db import schema
from prockeep.store.db.connections import explain, open_reader, open_writer
from prockeep.store.db.statements import Database
from prockeep.store.jobs import export_time
from prockeep.store.output.screening import Screening, jobs_named_in, screened

T = TypeVar("T")

_QUERIES = {**queries.QUERIES, **search.QUERIES, **findings.QUERIES, **conversations.QUERIES}
_GIVE_AN_EXPORT = "give a file that `prockeep export` wrote in the db format; JSON lines and text cannot be opened"

# The copy that was migrated last. A server makes a client for each call, which must not copy the file again.
_MIGRATED: dict[object, tempfile.TemporaryDirectory[str]] = {}
_MIGRATING = threading.Lock()


class FileBackend:
    def __init__(self, path: str, home: Home, is_homes_own: bool, progress: Progress) -> None:
        self._path = path
        self._home = home
        self._is_homes_own = is_homes_own
        self._progress = progress

    def answer(self, question: Question, result: type[T]) -> T:
        request, caller = question.request, question.caller
        screening = screening_for(self._home, self._is_homes_own) if caller.for_model else None
        with self._opened() as db, screened(screening):
            answer = _QUERIES[type(request)].answer(db, request, caller.workspace, question.checkpoint)
            return cast(T, screening.answer(db, answer, jobs_named_in(answer)) if screening else answer)

    def export(
        self,
        file: str,
        request: requests.Export,
        workspace: str | None,
        given: SecretFinder | None,
        screening: Screening | None,
    ) -> Exported:
        with self._opened() as db:
            return export(db, file, request, workspace, self._progress, given, screening)

    @contextmanager
    def _opened(self) -> Iterator[Database]:
        if not os.path.isfile(self._path):
            raise ProckeepError("not_found", f"there is no database {self._path}", "check the path")
        try:
            self._check_schema()
            with closing(self._open()) as db:
                yield db
        except Exception as error:
            problem = explain(error, self._path)
            if problem and problem.code == "corrupt_database" and not self._path.endswith("/prockeep.db"):
                problem = ProckeepError(problem.code, problem.message, _GIVE_AN_EXPORT)
            raise problem or error from None

    def _open(self) -> Database:
        try:
            return open_reader(self._path, leave_no_trace=True)
        except sqlite3.OperationalError:  # reading a WAL takes a file beside it, for which there may be no room
            return open_reader(self._path, ignore_wal=True)

    def _check_schema(self) -> None:
        """Refuse a file that is no database of ours, and migrate an older one in a copy."""
        with closing(self._open()) as db:
            revision = schema.revision_of(db, self._path)
            if revision is None:
                raise ProckeepError("bad_database", f"{self._path} is empty", _GIVE_AN_EXPORT)
            if revision != schema.revisions()[-1]:
                self._migrate_copy(db)

    def _migrate_copy(self, db: Database) -> None:
        name, version = os.path.basename(self._path), _version_of(self._path)
        with _MIGRATING:
            if version not in _MIGRATED:
                folder = tempfile.TemporaryDirectory(prefix="prockeep-")
                schema.copy_database(db, copy := os.path.join(folder.name, name), self._progress)
                with closing(open_writer(copy, wal=False)) as writer:
                    schema.migrate(writer, self._path, self._progress)
                    export_time.estimate(writer)
                _MIGRATED.clear()
                _MIGRATED[version] = folder
            self._scratch = _MIGRATED[version]  # its folder is deleted with the last reference
        self._path = os.path.join(self._scratch.name, name)


def screening_for(home: Home, is_own_database: bool, is_asked_for: bool = False) -> Screening | None:
    """Prepare to screen history in this process, unless the settings turn masking off."""
    settings = SettingsFile(home.settings)
    settings.refresh()
    if not (settings.current.mask or is_asked_for):
        return None
    return Screening(os.environ, live_environments(home) if is_own_database else {})


def _version_of(path: str) -> object:
    """Return a value that changes when a database does."""
    files = (os.stat(each) for each in (path, f"{path}-wal") if os.path.exists(each))
    return path, *((each.st_ino, each.st_size, each.st_mtime_ns) for each in files)
