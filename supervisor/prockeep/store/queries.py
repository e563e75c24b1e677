"""Every query that a database alone can answer. The supervisor serves these; a client runs them for `--db`."""

from contextlib import closing

from prockeep.model import requests
from prockeep.model.callbacks import Checkpoint, ignore
from prockeep.model.replies import Answer, Attempts, OneJob, Screen, Status, Usage
from prockeep.model.transfers import Drawing
from prockeep.store.db.connections import transaction
from prockeep.store.db.statements import Database
from prockeep.store.jobs import facts, journal, listings, records, samples
from prockeep.store.output import diffs, postmortem, reads, screens
from prockeep.store.output.briefing import briefing
from prockeep.store.output.log import Log
from prockeep.store.search.search import pattern_for, search, searched_bytes

_STATUS_ATTEMPTS = 20
_STATUS_TAIL_LINES = 10
_STATUS_SCANNED_BYTES = 512 << 10
_EVERY_LINE = 4  # how much more it costs to parse each line than to make a digest


def answer(db: Database, request: requests.Query, workspace: str | None, checkpoint: Checkpoint = ignore) -> Answer:
    """Answer a query from a database. A `workspace` of None covers all of them."""
    if isinstance(request, requests.Search):  # these can be long, and a snapshot would hold the WAL back
        return search(db, request, workspace, checkpoint)
    if isinstance(request, requests.WhyQuery):
        return postmortem.why(db, _log_of(db, request, workspace), request)
    if isinstance(request, requests.DiffQuery):
        return diffs.diff(db, request, workspace)
    if isinstance(request, requests.Read) and request.digest:
        return reads.read_digest(db, _log_of(db, request, workspace), request)
    if isinstance(request, requests.StatusQuery) and may_be_heavy(request):
        return status(db, _log_of(db, request, workspace), request)
    with transaction(db):
        if isinstance(request, requests.AboutJob):
            return _about_job(db, request, records.resolve(db, request.job, workspace))
        return _listing(db, request, workspace)


def may_be_heavy(request: requests.Query) -> bool:
    """Tell whether a query goes through output line by line, which holds the GIL."""
    if isinstance(request, requests.Search):
        return bool(request.where) or request.is_tally
    if isinstance(request, requests.StatusQuery):
        return request.digest or request.brief
    if isinstance(request, requests.Read):
        return request.digest
    return isinstance(request, requests.WhyQuery | requests.DiffQuery)


def bytes_to_parse(db: Database, request: requests.Query, workspace: str | None) -> int:
    """Estimate the work of a heavy query, in bytes of a digest."""
    if isinstance(request, requests.Search):
        pattern_for(request)  # a mistake is reported before a worker starts
        return _EVERY_LINE * searched_bytes(db, request, workspace)
    if isinstance(request, requests.DiffQuery):
        record, other = diffs.runs_to_compare(db, request, workspace)
        compared = [record.id, other.job] if other else [record.id]
        return _EVERY_LINE * sum(Log.of(db, job).tip.size for job in compared)
    assert isinstance(request, requests.AboutJob)
    record = records.get(db, records.resolve(db, request.job, workspace))
    if isinstance(request, requests.StatusQuery) and not record.failed:  # it explains only a failure
        return 0
    return Log.of(db, record.id).tip.size


def _log_of(db: Database, request: requests.AboutJob, workspace: str | None) -> Log:
    return Log.of(db, records.resolve(db, request.job, workspace))


def _listing(db: Database, request: requests.Query, workspace: str | None) -> Answer:
    match request:
        case requests.BriefingQuery():
            return briefing(db, request, workspace)
        case requests.Ps():
            return listings.ps(db, request, workspace)
        case requests.History():
            return listings.history(db, request, workspace)
        case requests.Printers():
            return listings.printers(db, request, workspace)
        case requests.EventsQuery():
            job = records.resolve(db, request.job, workspace) if request.job else None
            return listings.list_events(db, request, job, workspace)
    raise AssertionError(f"{request.op} has no query")


def _about_job(db: Database, request: requests.Query, job: int) -> Answer:
    match request:
        case requests.Show():
            return OneJob(records.show(db, job))
        case requests.UsageQuery():
            return Usage(records.show(db, job), samples.of_job(db, job))
        case requests.AttemptsQuery():
            return Attempts(records.show(db, job), journal.all_attempts(db, job))
        case requests.Read():
            return reads.read_page(db, Log.of(db, job), request)
        case requests.Output():
            return reads.read_batch(db, Log.of(db, job), request)
        case requests.StatusQuery():
            return status(db, Log.of(db, job), request)
    return _from_terminal(db, request, job)


def _from_terminal(db: Database, request: requests.Query, job: int) -> Drawing | Screen:
    record = records.get(db, job)
    emulator, offset = screens.rebuild(db, record)
    with closing(emulator):
        if isinstance(request, requests.Redraw):
            return Drawing(records.show(db, job), emulator.redraw(), offset, screens.size_of(db, record))
        return screens.shown(db, records.show(db, job), emulator.view())


def status(db: Database, log: Log, request: requests.StatusQuery) -> Status:
    job, shown = log.job, records.show(db, log.job)
    scanned_bytes = None if may_be_heavy(request) else _STATUS_SCANNED_BYTES
    return Status(
        job=shown,
        attempts=journal.last_attempts(db, job, _STATUS_ATTEMPTS),
        dropped_bytes=log.dropped(),
        why=postmortem.why(db, log, request, scanned_bytes) if shown.failed or shown.state == "queued" else None,
        pipeline=facts.load(db, facts.AttemptId(job, shown.attempt), "pipeline"),
        trend=samples.trend(db, job, shown.attempt),
        warnings=journal.warnings(db, job, shown.attempt),
        tail=reads.tail_text(log, 0, _STATUS_TAIL_LINES),
    )
