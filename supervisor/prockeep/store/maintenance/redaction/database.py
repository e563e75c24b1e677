"""Redacting whole jobs, and then what SQLite keeps of their old bytes."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from sqlalchemy import func, select

from prockeep.model.callbacks import Progress
from prockeep.model.errors import ProckeepError
from prockeep.model.record import Spec
from prockeep.secrets.finder import SecretFinder
from prockeep.store.db.connections import pragma, transaction
from prockeep.store.db.statements import Database, Statement, given, has_table
from prockeep.store.db.tables import events, jobs, logs, signature_blocks
from prockeep.store.jobs import listings, records
from prockeep.store.maintenance.redaction.output import OutputPart, redact_parts, redact_screen, stored_parts
from prockeep.store.maintenance.redaction.records import redact_record, redact_removed, stored_spec
from prockeep.store.search import gathering
from prockeep.text.redaction import Redactor

_ACTIVE = Statement(select(jobs.c.id).where(jobs.c.active == 1))
_CHANGED = Statement(select(events.c.job).where(events.c.id > given("after")).distinct())
_STORED_BYTES = Statement(select(func.total(logs.c.stored_bytes)))


OwnSecrets = Callable[[int, Spec], SecretFinder | None]  # finds those of one job, beside what is sought in all


class FoundIn(NamedTuple):
    """The jobs in which a pass has found a secret."""

    jobs: set[int]
    needed_by: set[int]  # those that keep a secret, to run again


@dataclass
class Redaction:
    """One pass over a database. Each job changes in one transaction, so a kill leaves it as it was or done."""

    db: Database
    redactor: Redactor
    progress: Progress
    is_dry: bool = False
    in_use: Collection[int] = ()  # jobs that may run again unasked
    unstored: Callable[[Database, int], Iterable[OutputPart]] = lambda *_: ()  # output that follows a job's stored one
    own_secrets: OwnSecrets | None = None

    def run(self, chosen: Iterable[int] | None = None) -> FoundIn:
        found, done = FoundIn(set(), set()), 0
        total = int(_STORED_BYTES.value(self.db)) if chosen is None else 0

        def step(size: int) -> None:
            nonlocal done
            done += size
            self.progress("looking for secrets" if self.is_dry else "redacting", done, total)

        for job in listings.all_ids(self.db, None) if chosen is None else sorted(chosen):
            with transaction(self.db, "DEFERRED" if self.is_dry else "IMMEDIATE"):
                if records.exists(self.db, job):
                    self._redact(job, step, found)
        if not self.is_dry:
            redact_removed(self.db, Redactor(self.redactor.finder))
        return found

    def _redact(self, job: int, step: Callable[[int], None], found: FoundIn) -> None:
        db, finder = self.db, self.redactor.finder
        own = self.own_secrets and self.own_secrets(job, stored_spec(db, job))
        redactor = Redactor(SecretFinder.union([own, finder]) if own else finder)
        redact_parts(chain(stored_parts(db, job, step), self.unstored(db, job)), redactor, self.is_dry)
        has_printed_any = redactor.count > 0
        redact_screen(db, job, Redactor(redactor.finder) if has_printed_any else redactor, has_printed_any, self.is_dry)
        if redact_record(db, job, redactor, job in self.in_use, self.is_dry):
            found.needed_by.add(job)
        self.redactor.count += redactor.count
        if redactor.count:
            found.jobs.add(job)


def active_jobs(db: Database) -> set[int]:
    return {row[0] for row in _ACTIVE.rows(db)}


def jobs_changed_since(db: Database, event: int) -> set[int]:
    return {row[0] for row in _CHANGED.rows(db, after=event)}


def erase_old_bytes(db: Database) -> None:
    """Write the file anew. Deleted rows live on in free pages, in the slack of used ones, in blocks and in the WAL."""
    if has_table(db, signature_blocks):
        while due := gathering.next_gathering(db, only_full=True):
            with transaction(db, "IMMEDIATE"):
                gathering.gather(db, due)
    db.executescript("PRAGMA busy_timeout = 10000; VACUUM;")
    if pragma(db, "wal_checkpoint(TRUNCATE)"):  # 1 if a reader is in the way
        message = "another program is reading the database, so its old pages cannot be erased"
        raise ProckeepError("storage_error", message, "let that finish, and run `prockeep redact` again")
