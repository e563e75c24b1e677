"""The queries that explain jobs. `status` and `logs` take the place of the core's, to add a cause and a digest."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

from prockeep.findings import diffs, digests, postmortem
from prockeep.findings.briefing import briefing
from prockeep.findings.verdicts import history, verdict
from prockeep.model import requests
from prockeep.model.callbacks import Checkpoint
from prockeep.model.cursors import Showing
from prockeep.model.results.base import Answer
from prockeep.model.results.pages import Page
from prockeep.model.results.reports import Status, Why
from prockeep.store import queries
from prockeep.store.db.connections import transaction
from prockeep.store.db.statements import Database
from prockeep.store.jobs import records
from prockeep.store.output import reads
from prockeep.store.output.log import Log
from prockeep.store.queries import StoredQuery

_STATUS_SCANNED_BYTES = 512 << 10
_DIFF_COST = 4  # how much more a diff costs than a digest of the same bytes


def status(db: Database, log: Log, request: requests.StatusQuery, has_other_runs: bool = True) -> Status:
    found = queries.status(db, log, request)
    judged = verdict.judge(db, records.get(db, log.job)) if has_other_runs else verdict.NO_VERDICT
    if not (found.job.failed or found.job.state == "queued"):
        return replace(found, verdict=judged.verdict)
    explained = postmortem.why(db, log, request, judged, None if _has_digest(request) else _STATUS_SCANNED_BYTES)
    return replace(found, why=replace(explained, verdict=None), verdict=judged.verdict)


def _why(db: Database, log: Log, request: requests.WhyQuery) -> Why:
    return postmortem.why(db, log, request, verdict.judge(db, records.get(db, log.job)))


def read(db: Database, log: Log, request: requests.Read) -> Page:
    return (digests.read_digest if request.digest else reads.read_page)(db, log, request)


def _has_digest(request: requests.Digestible) -> bool:
    """Tell whether an answer holds a digest. The brief form of `logs` is the only one that needs asking."""
    if isinstance(request, requests.Read):
        return request.digest
    return request.digest or request.brief


def _always(request: requests.Query) -> bool:
    return True


def _size_of_log(db: Database, request: requests.AboutJob, workspace: str | None) -> int:
    record = records.get(db, records.resolve(db, request.job, workspace))
    if isinstance(request, requests.StatusQuery) and not record.failed:  # it explains only a failure
        return 0
    return Log.of(db, record.id).tip.size


def _size_of_diff(db: Database, request: requests.DiffQuery, workspace: str | None) -> int:
    record, other = diffs.runs_to_compare(db, request, workspace)
    return _DIFF_COST * sum(Log.of(db, job).tip.size for job in ([record.id, other.job] if other else [record.id]))


def _on_log(
    answer: Callable[[Database, Log, Any], Answer],
    is_heavy: Callable[[Any], bool],
    db: Database,
    request: requests.AboutJob,
    workspace: str | None,
    checkpoint: Checkpoint,
) -> Answer:
    with nullcontext() if is_heavy(request) else transaction(db):  # a long one would hold the WAL back
        return answer(db, Log.of(db, records.resolve(db, request.job, workspace)), request)


def _about_log(
    answer: Callable[[Database, Log, Any], Answer],
    shows: Callable[[Any, Any], list[Showing]],
    is_heavy: Callable[[Any], bool],
) -> StoredQuery:
    """Describe a query that may go through all of one job's output."""
    return StoredQuery(partial(_on_log, answer, is_heavy), shows, is_heavy, _size_of_log)


def _diff(db: Database, request: requests.DiffQuery, workspace: str | None, checkpoint: Checkpoint) -> Answer:
    return diffs.diff(db, request, workspace)


QUERIES: Mapping[type[requests.Request], StoredQuery] = {
    requests.StatusQuery: _about_log(status, queries.shows_job, is_heavy=_has_digest),
    requests.Read: _about_log(read, queries.shows_page, is_heavy=_has_digest),
    requests.WhyQuery: _about_log(_why, queries.shows_job, is_heavy=_always),
    requests.BriefingQuery: StoredQuery(queries.in_snapshot(briefing)),
    requests.TestsQuery: StoredQuery(lambda db, request, workspace, _: history.tests(db, request, workspace)),
    requests.DiffQuery: StoredQuery(
        _diff,
        shows=lambda _, diff: [Showing(diff.job)],
        is_heavy=_always,
        bytes_to_parse=_size_of_diff,
        reads_any_job=True,
    ),
}
