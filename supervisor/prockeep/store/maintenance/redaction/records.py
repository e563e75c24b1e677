"""Redacting a job's record and its events."""

import json
from typing import Any

from sqlalchemy import select, update

from prockeep.model.record import Spec
from prockeep.model.wire import from_json
from prockeep.store.db.statements import Database, Statement, all_given, given, has_table
from prockeep.store.db.tables import events, jobs, shipments
from prockeep.text.redaction import Redactor

_NEEDED_TO_RUN = ("command", "env", "stop_command", "service")
_FREE_TEXT = ("error", "text", "reason")  # in an event; its other fields are our own words

_THIS = jobs.c.id == given("of")
_JOB = Statement(select(jobs.c.spec, jobs.c.error, jobs.c.owner).where(_THIS))
_SAVE_JOB = Statement(update(jobs).where(_THIS).values(all_given(["spec", "error", "owner"])))
_EVENTS = Statement(select(events.c.id, events.c.detail).where(events.c.job == given("of")))
_SAVE_EVENT = Statement(update(events).where(events.c.id == given("event")).values(detail=given("detail")))
_REMOVED = Statement(
    select(shipments.c.job, shipments.c.sink, shipments.c.removed).where(shipments.c.removed.is_not(None))
)
_SAVE_REMOVED = Statement(
    update(shipments)
    .where(shipments.c.job == given("of"), shipments.c.sink == given("to"))
    .values(all_given(["removed"]))
)


def stored_spec(db: Database, job: int) -> Spec:
    return from_json(Spec, json.loads(_JOB.rows(db, of=job)[0]["spec"]))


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
