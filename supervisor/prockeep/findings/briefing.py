"""The briefing: how a workspace stands, for someone who has been away."""

import math
import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache
from itertools import islice

from sqlalchemy import case, select

from prockeep.findings.baselines import git_state
from prockeep.findings.postmortem import error_line
from prockeep.findings.unfixed import COMMAND, REACH, Standing, is_harmless, survey
from prockeep.findings.verdicts import history, verdict
from prockeep.model import requests
from prockeep.model.jobs import State, number_of
from prockeep.model.record import Record
from prockeep.model.results.briefing import Briefing, Failure, ServiceState
from prockeep.model.results.listings import Jobs
from prockeep.model.units import format_time
from prockeep.present.live import quotation
from prockeep.store.db.statements import Database
from prockeep.store.db.tables import jobs
from prockeep.store.jobs import export_time, facts, journal, listings, records
from prockeep.store.jobs.facts import AttemptId
from prockeep.store.output.reads import tail_text
from prockeep.system import git

_SPARE_FAILURES = 20  # these are examined beyond the listed ones, since some turn out to be fixed
_LISTED_FILES = 5
_GIT_LIMIT_S = 1.0
_QUITS = re.compile(r"\bBdbQuit$|Quitting debugger", re.MULTILINE)
_QUIT_LINES = 3

_ROUTINE_FACTS = (jobs.c.id, jobs.c.failed, jobs.c.exit_code, jobs.c.command_key, jobs.c.has_run_tests)
_LAST_ENDED = records.ScopedStatement(
    select(
        *_ROUTINE_FACTS, records.IS_RECORDED.label("is_recorded"), case((jobs.c.failed == 1, COMMAND)).label("command")
    )
    .where(jobs.c.ended_at.is_not(None), jobs.c.active + 0 == 0)
    .order_by(jobs.c.ended_at.desc())
    .limit(REACH)
)


def briefing(
    db: Database, request: requests.BriefingQuery, workspace: str | None, declared: Sequence[str] | None = None
) -> Briefing:
    """Sum up a workspace. Without its `declared` services, those are the ones that have run."""
    listed, found = _listed_jobs(db, request, workspace), survey(db, workspace, request.failures > 0)
    newest = {name: _job_of_service(db, workspace or "", name, found) for name in declared or ()}
    services = [
        _service(db, name, job) if job else service_without_job(workspace or "", name) for name, job in newest.items()
    ]
    for (_, name), job in reversed(found.services.items()):
        if declared is None or (name not in declared and records.get(db, job).active):
            services.append(_service(db, name, job))
    failed = [job for job in found.unfixed if job not in newest.values()]
    unfixed = _still_real(db, failed, request.failures + _SPARE_FAILURES, found, workspace)
    active = (records.get(db, number_of(job)) for job in listed.jobs if job.live or job.leftovers)
    exported_at = export_time.load(db)
    state_now = cache(lambda root: None if exported_at else git.read(root, os.environ, time.time(), _GIT_LIMIT_S))
    failures = [_failure(db, job, found.unfixed[job], state_now) for job in unfixed[: request.failures]]
    return Briefing(
        listed.jobs,
        elsewhere=listed.elsewhere,
        services=services,
        failures=failures,
        omitted_failures=len(unfixed) - len(failures),
        counts={name: found.counts[name] for name in ("passed", "fixed", "stopped", "harmless", "older")}
        | ({"unknown": unknown} if (unknown := found.counts["unknown"]) else {}),
        open_errors=[errors for record in active if (errors := facts.open_errors(db, record))],
        exported_at=format_time(exported_at) if exported_at else None,
    )


def _listed_jobs(db: Database, request: requests.BriefingQuery, workspace: str | None) -> Jobs:
    if request.routine or request.all:
        return listings.ps(db, request, workspace)
    active = listings.ps(db, requests.Ps({}), workspace)
    recent = (records.show(db, job) for job in islice(_notable_ended(db, workspace), request.recent))
    return replace(active, jobs=sorted([*active.jobs, *recent], key=number_of))


def _notable_ended(db: Database, workspace: str | None) -> Iterator[int]:
    """Name the jobs that ended last. A recorded one counts only if it runs tests, or if its command has failed."""
    rows, harmless = _LAST_ENDED.rows(db, workspace), cache(is_harmless)
    failing = {row["command_key"] for row in rows if row["failed"] and not harmless(row["command"], row["exit_code"])}
    return (
        row["id"] for row in rows if not row["is_recorded"] or row["has_run_tests"] or row["command_key"] in failing
    )


def _still_real(db: Database, failed: list[int], examined: int, found: Standing, workspace: str | None) -> list[int]:
    """Take out of the newest failures those that were a debugger's end, or whose tests have passed since."""
    ended = [run for job in failed[:examined] if (run := verdict.last_run(db, records.get(db, job)))]
    put_right = history.put_right(db, ended, workspace)
    gone = {run.id.job: "fixed" for run in put_right}
    gone |= {run.id.job: "harmless" for run in ended if _QUITS.search(tail_text(run.log, run.bounds[0], _QUIT_LINES))}
    for job, count in gone.items():
        found.counts[count] += found.unfixed[job]
    return [job for job in failed if job not in gone]


def _failure(db: Database, job: int, times: int, state_now: Callable[[str], git.Reading | None]) -> Failure:
    """Describe a failure, with the files that have been edited since it ended."""
    record, edited = records.get(db, job), list[str]()
    then = git_state(db, AttemptId(job, record.attempt))
    if then and (now := state_now(then.root)) and (changes := git.changes(then, now.state)):
        edited = [path for path in changes.files if _written_at(f"{then.root}/{path}") > (record.ended_at or 0)]
    return Failure(
        **vars(records.show(db, job)),
        times=times,
        error_line=error_line(db, record),
        edited_since=edited[:_LISTED_FILES],
        edited_count=len(edited),
    )


def _written_at(path: str) -> float:
    try:
        return os.lstat(path).st_ctime
    except OSError:
        return math.inf


def _job_of_service(db: Database, workspace: str, name: str, found: Standing) -> int | None:
    """Find a service's newest job. One that was started by hand under the same name is not the service."""
    job = records.newest_named(db, name, workspace)
    return job if job and records.get(db, job).spec.service else found.services.get((workspace, name))


def service_without_job(workspace: str, name: str) -> ServiceState:
    return ServiceState(name, "down", None, 0, None, workspace=workspace)


def _service(db: Database, name: str, job: int) -> ServiceState:
    record = records.get(db, job)
    is_broken = record.failed or (record.state is State.RUNNING and record.is_not_ready)
    line = error_line(db, record) if is_broken else None
    if found := facts.open_errors(db, record):
        line = quotation(found.errors[-1])
    shown, is_overdue = records.show(db, job), _is_overdue(db, record)
    return ServiceState(
        name, shown.state, shown.url, record.crashes, shown, line, workspace=shown.workspace, is_overdue=is_overdue
    )


def _is_overdue(db: Database, record: Record) -> bool:
    if not (record.is_up and record.is_not_ready):
        return False
    began = datetime.fromisoformat(journal.last_attempts(db, record.id, 1)[0].started_at).timestamp()
    waited_s = (export_time.load(db) or time.time()) - began
    return record.has_closed_port or bool(record.readiness and waited_s >= record.readiness.timeout)
