"""Taking a secret out of everything that a home has stored."""

import os
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from prockeep.client.admin.supervisor import held_off
from prockeep.client.session import Session
from prockeep.config.secrets import finder_of
from prockeep.daemon.jobs.files import JobFiles
from prockeep.home import Home
from prockeep.keeper import spool
from prockeep.keeper.spool import OUTPUT_KINDS, SpoolRecord, TornSpool
from prockeep.maintenance.redacted_output import OutputPart, redact_parts
from prockeep.maintenance.redaction import (
    FoundIn,
    OwnSecrets,
    Redaction,
    active_jobs,
    erase_old_bytes,
    has_sent_any,
    jobs_changed_since,
)
from prockeep.model import requests
from prockeep.model.errors import ProckeepError, bad_argument
from prockeep.model.jobs import job_id
from prockeep.model.output import Form, Piece, Stream
from prockeep.model.results.admin import Redacted
from prockeep.secrets.finder import SecretFinder
from prockeep.secrets.pasted import Pasted, read_pasted
from prockeep.secrets.strength import SHORTEST_STRONG
from prockeep.store.db.connections import explain, open_reader, open_writer
from prockeep.store.db.schema import revision_of
from prockeep.store.db.statements import Database
from prockeep.store.jobs import journal
from prockeep.store.output.appending import read_tip
from prockeep.text.redaction import Redactor

_COPY = re.compile(r"prockeep\.db\.(backup-\d+|damaged-\w+)")
_UNFINISHED_COPY = re.compile(r"prockeep\.db\.(backup-\d+\.partial|repaired|patched)(-\w+)?")
_PLAIN_FILE = re.compile(r"supervisor\.log(\.\d+)?|.*\.damaged")
_BLOCK_BYTES, _OVERLAP_BYTES = 8 << 20, 64 << 10

_NO_END = 1 << 62

_GIVE_IT_ALONE = "give the value alone, without its name"


def redact(session: Session, request: requests.Redact) -> Redacted:
    session.check_is_here("redact")
    if session.db:
        hint = "make a redacted copy with `export --redact`"
        raise ProckeepError("read_only", f"{session.db} is only a file, which prockeep never changes", hint)
    given = read_given(request.value, request.detect)
    own_secrets = (lambda _, spec: finder_of(spec, {})) if request.detect else None
    work = _HomeRedaction(session, given.finder, own_secrets, request.dry_run)
    if os.path.isdir(session.home.path):
        Path(session.home.live).mkdir(0o700, exist_ok=True)  # a cleaner of old files may have taken it
        work.run()
    result = work.result()
    return replace(result, warnings=warnings_about(given) + result.warnings, skipped=given.skipped)


class _HomeRedaction:
    def __init__(self, session: Session, finder: SecretFinder, own_secrets: OwnSecrets | None, is_dry: bool) -> None:
        self._own_secrets = own_secrets
        self._session = session
        self._home = session.home
        self._redactor = Redactor(finder)
        self._is_dry = is_dry
        self._found = FoundIn(set(), set())
        self._files: list[str] = []
        self._warnings: list[str] = []

    def run(self) -> None:
        """Redact the copies, the database, the spools and the plain files, and warn of what remains.

        The long search and the copies need no lock, so the supervisor is away only for the changes.
        """
        for path in self._named(_COPY):
            self._redact_copy(path)
        suspects, last_event = self._search(self._redactor if self._is_dry else self._uncounted_redactor())
        with nullcontext() if self._is_dry else held_off(self._session):
            if not self._is_dry:
                self._change(suspects, last_event)
            for path in self._named(_PLAIN_FILE):
                self._redact_plain(path)
        self._warn_of_remains()

    def result(self) -> Redacted:
        jobs = list(map(job_id, sorted(self._found.jobs)))
        return Redacted(self._is_dry, self._redactor.count, jobs, self._files, self._warnings)

    def _search(self, redactor: Redactor) -> tuple[set[int], int]:
        """Find the jobs that hold the secret or may print it, and the last event before the search."""
        if not os.path.exists(self._home.database):
            return set(), 0
        with _opened(self._home.database, writable=False) as db:
            last_event, active = journal.last_event(db), active_jobs(db)
            self._found = self._pass_over(db, redactor, None, is_dry=True)
            if has_sent_any(db, self._found.jobs):
                self._warnings.append("what was already sent to the fleet is unchanged; delete it there")
        return self._found.jobs | active, last_event

    def _change(self, suspects: set[int], last_event: int) -> None:
        if os.path.exists(self._home.database):
            with _opened(self._home.database, writable=True, wal=True) as db:
                chosen = suspects | jobs_changed_since(db, last_event)
                self._found = self._pass_over(db, self._redactor, chosen, is_dry=False)
                self._session.progress("erasing old pages", 0, 0)
                erase_old_bytes(db)
        for folder in filter(Path.is_dir, Path(self._home.live).iterdir()):  # what is both stored and still spooled
            redact_parts(spool_parts(str(folder)), self._uncounted_redactor(), is_dry=False)
        for path in self._named(_UNFINISHED_COPY):
            path.unlink(missing_ok=True)

    def _pass_over(self, db: Database, redactor: Redactor, jobs: set[int] | None, is_dry: bool) -> FoundIn:
        files = JobFiles(self._home, owns_home=lambda: False)
        unstored = partial(unstored_parts, self._home, files.survey())
        in_use = active_jobs(db) | files.kept
        return Redaction(db, redactor, self._session.progress, is_dry, in_use, unstored, self._own_secrets).run(jobs)

    def _redact_copy(self, path: Path) -> None:
        try:
            with _opened(str(path), writable=not self._is_dry) as db:
                redactor, progress = self._uncounted_redactor(), self._session.progress
                found = Redaction(db, redactor, progress, self._is_dry, own_secrets=self._own_secrets).run()
                if not self._is_dry:
                    erase_old_bytes(db)
            if found.jobs:
                self._files.append(str(path))
        except ProckeepError as error:
            self._warnings.append(f"{error.message}; it may hold the secret, so delete it")

    def _redact_plain(self, path: Path) -> None:
        with suppress(FileNotFoundError), open(path, "r+b") as file:
            old = file.read()
            new = self._uncounted_redactor().raw(old)
            if new != old:
                self._files.append(str(path))
                if not self._is_dry:
                    file.seek(0)
                    file.write(new)

    def _warn_of_remains(self) -> None:
        """Look at every file once more, so that no copy stays unmentioned."""
        live, finder = Path(self._home.live), self._redactor.finder
        paths = live.glob("*.json") if self._is_dry else _files_under(self._home.path)
        holding = [path for path in sorted(paths) if _holds_any(path, finder)]
        of_jobs = {path: re.match(r"j(\d+)\.", str(path.relative_to(live))) for path in holding if live in path.parents}
        if jobs := sorted(self._found.needed_by | {int(found[1]) for found in of_jobs.values() if found}):
            names = ", ".join(map(job_id, jobs))
            self._warnings.append(f"{names} may run again, and so must keep it; `stop` that, and redact once more")
        for path in holding:
            is_database = str(path).removesuffix("-wal") == self._home.database
            is_explained = of_jobs.get(path) or (is_database and self._found.needed_by)  # by the warning above
            if path.name.startswith("schedule-"):
                self._warnings.append("a schedule keeps it for its next run; take that `down`, and redact once more")
            elif not is_explained:
                self._warnings.append(f"{path} still holds it")

    def _uncounted_redactor(self) -> Redactor:
        """Make a redactor whose finds stay out of the result's `count`."""
        return Redactor(self._redactor.finder)

    def _named(self, pattern: re.Pattern[str]) -> list[Path]:
        return sorted(path for path in Path(self._home.path).iterdir() if pattern.fullmatch(path.name))


@contextmanager
def _opened(path: str, writable: bool, wal: bool = False) -> Iterator[Database]:
    """Open a database file, and turn any failure of the work on it into an error that users can act on."""
    try:
        with closing(open_writer(path, wal) if writable else open_reader(path, leave_no_trace=True)) as db:
            if not revision_of(db, path):
                raise ProckeepError("bad_database", f"{path} has no tables", "run `prockeep repair`")
            yield db
    except Exception as error:
        raise explain(error, path) or error from None


def _files_under(folder: str) -> Iterator[Path]:
    """Yield all files below a folder. Unlike `rglob`, this passes over a folder that is deleted meanwhile."""
    return (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)


def _holds_any(path: Path, finder: SecretFinder) -> bool:
    if not path.is_file() or path.name.endswith(("-shm", ".lock")):
        return False
    with suppress(OSError), open(path, "rb") as file:
        before = b""
        while block := file.read(_BLOCK_BYTES):
            if finder.spans(before + block):
                return True
            before = block[-_OVERLAP_BYTES:]
    return False


def unstored_parts(home: Home, attempts: dict[int, list[int]], db: Database, job: int) -> Iterator[OutputPart]:
    """Yield the output of a job that is in its spools and not yet in the database."""
    for attempt in sorted(attempts.get(job, ())):
        tip, (stored_attempt, position, *_) = read_tip(db, job)
        if attempt >= stored_attempt:
            folder = home.attempt_folder(job, attempt)
            yield from spool_parts(folder, position if attempt == stored_attempt else 0, tip.width)


def spool_parts(folder: str, position: int = 0, width: int = 0) -> Iterator[OutputPart]:
    """Yield the output in an attempt's spool from a position on, as one part for each segment."""
    with suppress(FileNotFoundError):
        for start in spool.segment_starts(folder):
            path, found = spool.segment_path(folder, start), list[SpoolRecord]()
            with suppress(FileNotFoundError, TornSpool):  # its keeper has just deleted it, or is writing its end
                found.extend(spool.records(path, start, max(start, position), _NO_END))
            output = [each for each in found if each.kind in OUTPUT_KINDS]
            pieces = [Piece(0, 0, Stream(each.kind), Form.OPEN, each.time, width, each.payload) for each in output]
            yield OutputPart(pieces, partial(_save, path, start, output))


def _save(path: str, start: int, old: list[SpoolRecord], pieces: list[Piece]) -> None:
    with suppress(FileNotFoundError), open(path, "r+b", buffering=0) as segment:
        for record, piece in zip(old, pieces, strict=True):
            if piece.data != record.payload:
                spool.overwrite(segment.fileno(), record.end - start, record, piece.data)
        os.fsync(segment.fileno())


def read_given(value: str | None, finds_tokens: bool) -> Pasted:
    """Read a value, or refuse one in which there is nothing to look for. No error here may quote it."""
    text = (value or "").removeprefix("\ufeff")
    if "\0" in text:
        raise bad_argument("the value is not UTF-8 text", "save it as UTF-8, or type it at the prompt")
    given = read_pasted(text, finds_tokens)
    if given.finder.strong or given.finder.weak or given.skipped:
        return given
    if text.strip():
        message = f"the value is empty or has under {SHORTEST_STRONG} characters, so it would match ordinary output"
        raise bad_argument(message, "give it with its name, as in DB_PASSWORD=…, or `rm` the jobs that printed it")
    if not finds_tokens:
        raise bad_argument("there is nothing to redact", "give the value on stdin, or pass `detect`")
    return given


def warnings_about(given: Pasted) -> list[str]:
    """Say which parts of a value were not looked for everywhere."""
    warnings = []
    if given.skipped:
        names = ", ".join(given.skipped)
        warnings.append(f"skipped as holding no secret: {names}; if one does, {_GIVE_IT_ALONE}")
    if given.weak:
        problem = f"the secret of {', '.join(given.weak)} could also be ordinary text"
        warnings.append(f"{problem}, so it is taken only where it stands as a secret; for every copy, {_GIVE_IT_ALONE}")
    return warnings
