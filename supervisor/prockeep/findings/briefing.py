"""The briefing: how a workspace stands, for someone who has been away."""

import json
import sqlite3
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import Select, func, select

from prockeep.findings.postmortem import error_line
from prockeep.model import requests
from prockeep.model.jobs import State
from prockeep.model.results.briefing import Briefing, Failure, ServiceState
from prockeep.model.units import format_time
from prockeep.store.db.statements import Database, Statement, given, storable
from prockeep.store.db.tables import jobs
from prockeep.store.jobs import export_time, listings, records
from prockeep.text.printable import command_text

_REACH = 5000  # jobs
_OLDER_REACH = 500
_LISTED_FAILURES = 20

_COMMAND = func.json_extract(jobs.c.spec, "$.command", "$.cwd").label("command")
_COLUMNS = (jobs.c.id, jobs.c.workspace, jobs.c.name, jobs.c.state, jobs.c.failed, jobs.c.ended_at, _COMMAND)
_IS_SERVICE = func.json_extract(jobs.c.spec, "$.service").is_not(None).label("is_service")
_IS_RUN = func.json_extract(jobs.c.origin, "$.foreground").label("is_run")
_SURVEYED = select(*_COLUMNS, jobs.c.created_at, _IS_SERVICE, _IS_RUN)


class _ScopedStatement:
    """A query on one workspace, or with None on all."""

    def __init__(self, query: Select[*tuple[Any, ...]]) -> None:
        self._anywhere, self._here = Statement(query), Statement(query.where(jobs.c.workspace == given("workspace")))

    def rows(self, db: Database, workspace: str | None, **values: object) -> list[sqlite3.Row]:
        return (self._anywhere if workspace is None else self._here).rows(db, workspace=storable(workspace), **values)


_IS_OLDER = jobs.c.id + 0 < given("oldest")  # the sum keeps SQLite from walking through all older jobs
_NEWEST = _ScopedStatement(_SURVEYED.order_by(jobs.c.id.desc()).limit(_REACH))
_OLDER_ENDED_SINCE = _ScopedStatement(
    _SURVEYED.where(_IS_OLDER, jobs.c.ended_at >= given("since")).order_by(jobs.c.ended_at.desc()).limit(_OLDER_REACH)
)
_OLDER_LIVE = Statement(_SURVEYED.where(_IS_OLDER, records.IS_ACTIVE, jobs.c.ended_at.is_(None)))
_COUNT = _ScopedStatement(select(func.count()).select_from(jobs))


class _Survey(NamedTuple):
    services: dict[tuple[str, str], int]  # the newest job of each, by workspace and name
    unfixed: Counter[int]  # the newest failure of each command, with the number of its failures
    counts: Counter[str]


def briefing(
    db: Database, request: requests.BriefingQuery, workspace: str | None, declared: Sequence[str] | None = None
) -> Briefing:
    """Sum up a workspace. Without its `declared` services, those are the ones that have run."""
    listed, found = listings.ps(db, request, workspace), _survey(db, workspace)
    newest = {name: _job_of_service(db, workspace or "", name, found) for name in declared or ()}
    services = [
        _service(db, name, job) if job else service_without_job(workspace or "", name) for name, job in newest.items()
    ]
    for (_, name), job in reversed(found.services.items()):
        if declared is None or (name not in declared and records.get(db, job).active):
            services.append(_service(db, name, job))
    unfixed = [job for job in found.unfixed if job not in newest.values()]
    failures = [
        Failure(
            **vars(records.show(db, job)), times=found.unfixed[job], error_line=error_line(db, records.get(db, job))
        )
        for job in unfixed[:_LISTED_FAILURES]
    ]
    return Briefing(
        listed.jobs,
        elsewhere=listed.elsewhere,
        services=services,
        failures=failures,
        omitted_failures=len(unfixed) - len(failures),
        counts={name: found.counts[name] for name in ("passed", "fixed", "stopped", "older")},
        exported_at=format_time(moment) if (moment := export_time.load(db)) else None,
    )


def _survey(db: Database, workspace: str | None) -> _Survey:
    """Go back through the jobs. A failure is fixed by a later run of its name or its command that passed."""
    rows, found = _within_reach(db, workspace), _Survey({}, Counter(), Counter())
    found.counts["older"] = _COUNT.rows(db, workspace)[0][0] - len(rows)
    fixed: set[tuple[str, ...]] = set()
    latest: dict[tuple[str, ...], int] = {}
    as_typed = cache(_as_typed)
    for row in rows:
        command, name = (row["workspace"], *as_typed(row["command"])), (row["workspace"], row["name"])
        # Two names stay apart though their command is the same, as in a matrix of tests.
        identity, under_a_name = name if row["name"] else command, (*command, "named")
        if row["is_service"]:
            found.services.setdefault(name, row["id"])
        elif not row["failed"]:
            has_passed = row["state"] == State.EXITED
            if row["ended_at"] is not None:
                found.counts["passed" if has_passed else "stopped"] += 1
            if has_passed or not row["is_run"]:  # a server only has to be started again
                fixed.update((name, under_a_name) if row["name"] else (command,))
        elif row["ended_at"] is None:
            continue
        elif fixed.intersection((command, name if row["name"] else under_a_name)):
            found.counts["fixed"] += 1
        else:
            found.unfixed[latest.setdefault(identity, row["id"])] += 1
    return found


def _within_reach(db: Database, workspace: str | None) -> list[sqlite3.Row]:
    """List the newest jobs, and then any older one that was live beside them, as a server is."""
    rows = _NEWEST.rows(db, workspace)
    if len(rows) < _REACH:
        return rows
    oldest, since = rows[-1]["id"], rows[-1]["created_at"]
    live = [row for row in _OLDER_LIVE.rows(db, oldest=oldest) if storable(workspace) in (None, row["workspace"])]
    ended = _OLDER_ENDED_SINCE.rows(db, workspace, oldest=oldest, since=since)
    return rows + sorted(live + ended, key=lambda row: -row["id"])


def _as_typed(stored: str) -> tuple[str, str]:
    """Give a command's directory and text, which is the same for `make test` as a shell string and as words."""
    command, cwd = json.loads(stored)
    return cwd, command_text(command)


def _job_of_service(db: Database, workspace: str, name: str, found: _Survey) -> int | None:
    """Find a service's newest job. One that was started by hand under the same name is not the service."""
    job = records.newest_named(db, name, workspace)
    return job if job and records.get(db, job).spec.service else found.services.get((workspace, name))


def service_without_job(workspace: str, name: str) -> ServiceState:
    return ServiceState(name, "down", None, 0, None, workspace=workspace)


def _service(db: Database, name: str, job: int) -> ServiceState:
    record = records.get(db, job)
    is_broken = record.failed or (record.state is State.RUNNING and record.readiness and not record.ready)
    line = error_line(db, record) if is_broken else None
    shown, url = records.show(db, job), record.spec.service.url if record.spec.service else None
    return ServiceState(name, shown.state, url, record.crashes, shown, line, workspace=shown.workspace)
