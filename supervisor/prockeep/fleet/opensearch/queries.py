"""The queries that the fleet can answer. Those about one job run the store's own code, and so give the same replies."""

from contextlib import closing
from dataclasses import replace
from typing import Any

from prockeep.findings import postmortem, queries
from prockeep.fleet.access import Access
from prockeep.fleet.opensearch import listings
from prockeep.fleet.opensearch.chunks import log_of
from prockeep.fleet.opensearch.cluster import Cluster
from prockeep.fleet.opensearch.directory import JobDirectory
from prockeep.fleet.opensearch.search import FleetSearch
from prockeep.fleet.shipped import ShippedJob
from prockeep.model import requests
from prockeep.model.callbacks import Checkpoint
from prockeep.model.jobs import job_id
from prockeep.model.results.admin import Hosts
from prockeep.model.results.base import Answer, joined_notes
from prockeep.model.results.listings import Jobs
from prockeep.model.results.replies import OneJob
from prockeep.model.results.reports import Status, Why
from prockeep.model.results.runs import Attempts
from prockeep.store.db.connections import open_scratch
from prockeep.store.db.schema import create_tables
from prockeep.store.db.statements import Database
from prockeep.store.jobs import facts, journal, records
from prockeep.store.output import appending, reads
from prockeep.store.output.log import Log

_NOTHING_SENT = "its output has expired or was not sent: fleet.output chooses whose is"
_LAST_REPORTED = "a live job is shown as its host last reported it, and that host may have died since"


def answer(access: Access, request: requests.Request, host: str | None, checkpoint: Checkpoint) -> Answer | Hosts:
    result = _answer(access, request, host, checkpoint)
    jobs = result.jobs if isinstance(result, Jobs) else [result.job] if isinstance(result, OneJob | Status) else []
    if isinstance(result, Answer) and any(job.live for job in jobs):
        return replace(result, caveat=joined_notes(result.caveat, _LAST_REPORTED))
    return result


def _answer(access: Access, request: requests.Request, host: str | None, checkpoint: Checkpoint) -> Answer | Hosts:
    with closing(Cluster(access)) as cluster:
        directory = JobDirectory(cluster, host)
        match request:
            case requests.HostsQuery():
                return listings.hosts(cluster)
            case requests.Ps():
                return listings.ps(directory, request)
            case requests.History():
                return listings.history(directory, request)
            case requests.Printers():
                return listings.printers(directory, request)
            case requests.EventsQuery():
                return listings.events(cluster, directory, request)
            case requests.Search():
                return FleetSearch(cluster, directory, request, checkpoint).result()
        assert isinstance(request, requests.AboutJob)
        job = directory.resolve(request.job)
        name = directory.name(job)
        if isinstance(request, requests.Show):
            return OneJob(job.shown(name))
        if isinstance(request, requests.AttemptsQuery):
            return Attempts(job.shown(name), list(map(journal.attempt, job.attempts)))
        with closing(open_scratch()) as db:
            _mirror(db, job, log := log_of(cluster, job))
            result = _completed(_about_job(db, log, request), job, name, request)
        return replace(result, caveat=_NOTHING_SENT) if job.size and log.dropped() == job.size else result


def _mirror(db: Database, job: ShippedJob, log: Log) -> None:
    create_tables(db)
    records.add(db, job.record, request=None)
    appending.save_tip(db, log.job, log.tip, (0, 0, 0, 0))
    journal.add_attempt_rows(db, job.attempts)
    facts.save(db, facts.AttemptId(log.job, job.record.attempt), "pipeline", job.pipeline)


def _about_job(db: Database, log: Log, request: requests.Request) -> Answer:
    match request:
        case requests.WhyQuery():
            return postmortem.why(db, log, request)
        case requests.StatusQuery():
            return queries.status(db, log, request, has_other_runs=False)
        case requests.Read():
            return queries.read(db, log, request)
    assert isinstance(request, requests.Output)
    return reads.read_batch(db, log, request)


def _completed(result: Answer, job: ShippedJob, name: str, request: requests.Request) -> Answer:
    """Add the job's name in the fleet, and what its own host has worked out from other jobs and from samples."""
    changes: dict[str, Any] = {"job": job.shown(name)}
    if isinstance(result, Why | Status):
        changes["trend"] = job.trend
    if isinstance(result, Status) and result.why:
        changes["why"] = _completed(result.why, job, name, request)
    if isinstance(result, Why) and job.last_good and isinstance(request, requests.Budgeted) and request.brief:
        is_own = job.last_good.job == job_id(job.record.id)
        changes["last_good"] = replace(job.last_good, job=name if is_own else f"{job.host}/{job.last_good.job}")
    return replace(result, **changes)
