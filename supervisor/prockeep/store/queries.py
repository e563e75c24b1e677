"""The core's queries that a database alone can answer. The supervisor serves them, and a client runs them on a file."""

from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from prockeep.model import requests
from prockeep.model.callbacks import Checkpoint, ignore
from prockeep.model.cursors import Cursor, Showing
from prockeep.model.jobs import number_of
from prockeep.model.results.base import Answer
from prockeep.model.results.listings import Events
from prockeep.model.results.pages import Page, Screen
from prockeep.model.results.replies import OneJob
from prockeep.model.results.reports import Status, Why
from prockeep.model.results.runs import Attempts, Usage
from prockeep.model.transfers import Drawing
from prockeep.store.db.connections import transaction
from prockeep.store.db.statements import Database
from prockeep.store.jobs import facts, journal, listings, records, samples
from prockeep.store.output import reads, screens
from prockeep.store.output.log import Log

Answerer = Callable[[Database, Any, str | None, Checkpoint], Answer]  # with the request, and its workspace or None

_STATUS_ATTEMPTS = 20
_STATUS_TAIL_LINES = 10


@dataclass(frozen=True)
class StoredQuery:
    """How one kind of request is answered from a database, and what the supervisor needs to know to run that."""

    answer: Answerer  # if it can be heavy, a module's function or a `partial` of one, which a worker can be sent
    shows: Callable[[Any, Any], list[Showing]] = lambda request, answer: []
    is_heavy: Callable[[Any], bool] = lambda request: False  # it goes through output line by line, holding the GIL
    bytes_to_parse: Callable[[Database, Any, str | None], int] = lambda db, request, workspace: 0  # if it is
    reads_any_job: bool = False  # so the output of all has to be stored first, and it may take long


def run_query(answer: Answerer, request: requests.Query, workspace: str | None, db: Database) -> Answer:
    """Run a query to its end, as a worker process does."""
    return answer(db, request, workspace, ignore)


def in_snapshot(answer: Callable[[Database, Any, str | None], Answer]) -> Answerer:
    """Run a query in one transaction. That suits only a short one, since it holds the WAL back."""

    def answer_in_snapshot(db: Database, request: Any, workspace: str | None, checkpoint: Checkpoint) -> Answer:
        with transaction(db):
            return answer(db, request, workspace)

    return answer_in_snapshot


def about_job(answer: Callable[[Database, int, Any], Answer]) -> Answerer:
    """Run a short query on the job that its request names."""
    return in_snapshot(lambda db, request, workspace: answer(db, records.resolve(db, request.job, workspace), request))


def on_log(answer: Callable[[Database, Log, Any], Answer]) -> Answerer:
    return about_job(lambda db, job, request: answer(db, Log.of(db, job), request))


def status(db: Database, log: Log, request: requests.StatusQuery) -> Status:
    job, shown = log.job, records.show(db, log.job)
    return Status(
        job=shown,
        attempts=journal.last_attempts(db, job, _STATUS_ATTEMPTS),
        dropped_bytes=log.dropped(),
        pipeline=facts.load(db, facts.AttemptId(job, shown.attempt), "pipeline"),
        trend=samples.trend(db, job, shown.attempt),
        warnings=journal.warnings(db, job, shown.attempt),
        open_errors=facts.open_errors(db, records.get(db, job)),
        tail=reads.tail_text(log, 0, _STATUS_TAIL_LINES),
    )


def _events(db: Database, request: requests.EventsQuery, workspace: str | None) -> Events:
    job = records.resolve(db, request.job, workspace) if request.job else None
    return listings.list_events(db, request, job, workspace)


def _screen(db: Database, job: int, request: requests.ScreenQuery) -> Screen:
    with closing(screens.rebuild(db, records.get(db, job))[0]) as emulator:
        return screens.shown(db, records.show(db, job), emulator.view())


def _drawing(db: Database, job: int, request: requests.Redraw) -> Drawing:
    emulator, offset = screens.rebuild(db, record := records.get(db, job))
    with closing(emulator):
        return Drawing(records.show(db, job), emulator.redraw(), offset, screens.size_of(db, record))


def shows_page(request: requests.Read, page: Page) -> list[Showing]:
    has_holes = request.stream or request.since or request.until_time
    end = Cursor.parse(page.cursor, number_of(page.job))
    return [Showing(page.job, page=None if has_holes else (page.first_line, end))]


def shows_job(request: requests.AboutJob, report: Status | Why) -> list[Showing]:
    return [Showing(report.job)]


QUERIES: Mapping[type[requests.Request], StoredQuery] = {
    requests.Ps: StoredQuery(in_snapshot(listings.ps)),
    requests.History: StoredQuery(in_snapshot(listings.history)),
    requests.Printers: StoredQuery(in_snapshot(listings.printers)),
    requests.EventsQuery: StoredQuery(in_snapshot(_events)),
    requests.Show: StoredQuery(about_job(lambda db, job, _: OneJob(records.show(db, job)))),
    requests.UsageQuery: StoredQuery(
        about_job(lambda db, job, _: Usage(records.show(db, job), samples.of_job(db, job), samples.peak(db, job)))
    ),
    requests.AttemptsQuery: StoredQuery(
        about_job(lambda db, job, _: Attempts(records.show(db, job), journal.all_attempts(db, job)))
    ),
    requests.StatusQuery: StoredQuery(on_log(status), shows_job),
    requests.Read: StoredQuery(on_log(reads.read_page), shows_page),
    requests.Output: StoredQuery(on_log(reads.read_batch)),
    requests.ScreenQuery: StoredQuery(about_job(_screen)),
    requests.Redraw: StoredQuery(about_job(_drawing)),
}
