"""Redacting whole jobs, and then what SQLite keeps of their old bytes."""

import json
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

from sqlalchemy import func, select, update

from prockeep.maintenance.redacted_output import OutputPart, redact_parts, redact_screen, stored_parts
from prockeep.model.callbacks import Progress
from prockeep.model.errors import ProckeepError
from prockeep.model.record import Spec
from prockeep.search import blocks
from prockeep.secrets.finder import SecretFinder
from prockeep.store.db.connections import pragma, transaction
from prockeep.store.db.statements import Database, Statement, all_given, given, given_list, has_table
from prockeep.store.db.tables import events, findings, jobs, logs, shipments, signature_blocks, totals
from prockeep.store.jobs import facts, listings, records
from prockeep.text.redaction import Redactor

_ACTIVE = Statement(select(jobs.c.id).where(jobs.c.active == 1))
_CHANGED = Statement(select(events.c.job).where(events.c.id > given("after")).distinct())
_STORED_BYTES = Statement(select(func.total(logs.c.stored_bytes)))


OwnSecrets = Callable[[int, Spec], SecretFinder | None]  # finds those of one job, beside what is sought in all

_NEEDED_TO_RUN = ("command", "env", "stop_command", "service", "ignore_errors")
_FREE_TEXT = ("error", "text", "reason")  # in an event; its other fields are our own words

_THIS = jobs.c.id == given("of")
_JOB = Statement(select(jobs.c.spec, jobs.c.error, jobs.c.owner).where(_THIS))
_SAVE_JOB = Statement(update(jobs).where(_THIS).values(all_given(["spec", "error", "owner"])))
_SAVE_KEY = Statement(update(jobs).where(_THIS).values(command_key=given("key")))
_EVENTS = Statement(select(events.c.id, events.c.detail).where(events.c.job == given("of")))
_SAVE_EVENT = Statement(update(events).where(events.c.id == given("event")).values(detail=given("detail")))
_ANY_SENT = Statement(select(shipments.c.job).where(shipments.c.job.in_(given_list("jobs"))))
_REMOVED = Statement(
    select(shipments.c.job, shipments.c.sink, shipments.c.removed).where(shipments.c.removed.is_not(None))
)
_SAVE_REMOVED = Statement(
    update(shipments)
    .where(shipments.c.job == given("of"), shipments.c.sink == given("to"))
    .values(all_given(["removed"]))
)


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
        for_copies = Redactor(redactor.finder) if has_printed_any else redactor  # so that a secret counts once
        redact_screen(db, job, for_copies, has_printed_any, self.is_dry)
        if has_table(db, findings):
            facts.rewrite_findings(db, job, for_copies.value, self.is_dry)
            facts.rewrite_errors(db, job, for_copies.value, self.is_dry)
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
    if has_table(db, totals):
        while due := blocks.next_with_holes(db):
            with transaction(db, "IMMEDIATE"):
                blocks.gather(db, due)
    elif has_table(db, signature_blocks):  # a backup, whose blocks have an earlier layout
        with transaction(db, "IMMEDIATE"):
            blocks.discard_all(db)
    db.executescript("PRAGMA busy_timeout = 10000; PRAGMA temp_store = FILE; VACUUM;")
    if pragma(db, "wal_checkpoint(TRUNCATE)"):  # 1 if a reader is in the way
        message = "another program is reading the database, so its old pages cannot be erased"
        raise ProckeepError("storage_error", message, "let that finish, and run `prockeep redact` again")


def stored_spec(db: Database, job: int) -> Spec:
    return records.spec_from(_JOB.rows(db, of=job)[0]["spec"])


def redact_record(db: Database, job: int, redactor: Redactor, may_run_again: bool, is_dry: bool) -> bool:
    """Redact all but what a job that `may_run_again` needs for that. Return whether a secret stays for that reason."""
    before, row = redactor.count, _JOB.rows(db, of=job)[0]
    spec = json.loads(row["spec"])
    new = _with_redacted(spec, _NEEDED_TO_RUN, redactor)
    needs_secret = new != spec
    if may_run_again:
        shown = spec.get("masked_command") or (spec["command"] if new["command"] != spec["command"] else None)
        new = spec | {"masked_command": shown}
    elif needs_secret:
        new["is_redacted"] = True
    new = _with_redacted(new, ("masked_command", "owner"), Redactor(redactor.finder))  # copies, which count once
    error, owner = redactor.value([row["error"], row["owner"]])
    if redactor.count > before and not is_dry:
        _SAVE_JOB.run(db, of=job, spec=json.dumps(new), error=error, owner=owner)
        if has_table(db, findings):  # a backup of an earlier schema has neither those nor the key
            _SAVE_KEY.run(db, of=job, key=records.command_key(new))
    for event, text in _EVENTS.rows(db, of=job):
        detail = json.loads(text)
        if (redacted := _with_redacted(detail, _FREE_TEXT, redactor)) != detail and not is_dry:
            _SAVE_EVENT.run(db, event=event, detail=json.dumps(redacted))
    return needs_secret and may_run_again


def redact_removed(db: Database, redactor: Redactor) -> None:
    """Redact the records of deleted jobs that still wait to be sent to the fleet."""
    for job, sink, text in _REMOVED.rows(db) if has_table(db, shipments) else ():
        removed = json.loads(text)
        record = _with_redacted(removed["record"], ("error",), redactor)
        record["spec"] = _with_redacted(record["spec"], ("command", "owner"), redactor)
        _SAVE_REMOVED.run(db, of=job, to=sink, removed=json.dumps(removed | {"record": record}))


def _with_redacted(values: dict[str, Any], keys: tuple[str, ...], redactor: Redactor) -> dict[str, Any]:
    return values | {key: redactor.value(values[key]) for key in keys if key in values}


def has_sent_any(db: Database, chosen: Iterable[int]) -> bool:
    return has_table(db, shipments) and bool(_ANY_SENT.rows(db, jobs=json.dumps(list(chosen))))
