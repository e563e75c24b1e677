"""The jobs, services and failures of the front page."""

import hashlib
import json
import os
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from prockeep.client.client import Client
from prockeep.model.errors import ProckeepError
from prockeep.model.jobs import Attempt, Job
from prockeep.model.results.briefing import Briefing, Failure, ServiceState
from prockeep.model.units import format_time
from prockeep.model.wire import to_json
from prockeep.present import phrases
from prockeep.present.live import error_count
from prockeep.web import explanations
from prockeep.web.explanations import Clue, Explanation
from prockeep.web.jobs import AT_ONCE, described, is_active
from prockeep.web.source import Source

_RECENT_JOBS = 200  # by their end, so that a server which has just crashed is among them
_CRASHED_JOBS = 100
_CRASHED_WITHIN = "1h"
_BRIEFED_WORKSPACES = 50  # each takes a query
_CONVERSATIONS = 3
_CLUES = 4  # of each job
_SCANNED_LINES = 100_000
_LONGEST_NAMES = 120
_RENEWED_EVERY_S = 300  # for what no stamp shows, such as output that retention has taken
_FLEET_RENEWED_EVERY_S = 30  # a job's output may arrive after its end


class _Standing(NamedTuple):
    """What a source has to show."""

    jobs: list[Job]
    services: list[ServiceState]
    troubled: list[Job]
    summary: dict[str, Any]


class FrontPage:
    """Makes the page's data. It keeps the last explanations, since each takes a pass through a log."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._explanations: dict[object, Explanation | None] = {}

    def unless_known(self, client: Client, known: str | None, failures: int) -> dict[str, Any]:
        """Give the page with a stamp. If the browser has that one already, say only how its clocks have moved."""
        if self._source.kind != "home":
            period = _FLEET_RENEWED_EVERY_S if self._source.kind == "fleet" else _RENEWED_EVERY_S
            return self._whole(client, failures, epoch=time.monotonic() // period)
        present = client.status(everywhere=True, recent=0, failures=0)
        folders = _workspaces(client, present)[:_BRIEFED_WORKSPACES]
        briefings = [present, *(client.status(workspace=each, recent=0, failures=0) for each in folders)]
        # `redact` causes no event, but it ends the supervisor. Without one, nothing counts as known.
        epoch = client.daemon().pid or time.monotonic()
        facts = [
            epoch,
            time.monotonic() // _RENEWED_EVERY_S,
            failures,
            client.events(everywhere=True, limit=1),
            briefings,
        ]
        stamp = hashlib.sha256(json.dumps(_without_counters(to_json(facts))).encode()).hexdigest()
        if stamp != known:
            return self._whole(client, failures, epoch) | {"stamp": stamp}
        return {"now": format_time(time.time()), "durations": {job.id: job.duration_s for job in present.jobs}}

    def _whole(self, client: Client, failures: int, epoch: object) -> dict[str, Any]:
        kind = self._source.kind
        found = _of_fleet(client, failures) if kind == "fleet" else _of_database(client, failures, kind == "home")
        keys = [(epoch, job.id, job.attempt, job.state, job.ended_at) for job in found.troubled]
        with ThreadPoolExecutor(AT_ONCE) as threads:
            explained = list(threads.map(partial(self._explanation, client), keys, found.troubled))
        self._explanations = dict(zip(keys, explained, strict=True))
        services = {each.job.id: each for each in found.services if each.job}
        return found.summary | {
            "name": self._source.name,
            "now": format_time(time.time()),
            "jobs": [described(job, _attempts(client, job)) for job in found.jobs],
            "services": [to_json(each) | {"job": each.job and each.job.id} for each in found.services],
            "failures": [
                _failure(job, explanation or Explanation([]), services.get(job.id))
                for job, explanation in zip(found.troubled, explained, strict=True)
            ],
        }

    def _explanation(self, client: Client, key: object, job: Job) -> Explanation | None:
        if known := self._explanations.get(key):
            return known
        if not (job.failed or job.crash_loop or isinstance(job, Failure)):
            return None
        with suppress(ProckeepError):  # the next look tries again, and its Why tab gives the error
            if job.lines <= _SCANNED_LINES:
                return explanations.of_failure(client.why(job.id, causes=_CLUES))
            status = client.status(job.id)  # it reads only the end, from which no cause can be counted
            return explanations.of_failure(replace(status.why, verdict=status.verdict)) if status.why else None
        return None


def _without_counters(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_counters(each) for name, each in value.items() if name not in ("duration_s", "lines")}
    return list(map(_without_counters, value)) if isinstance(value, list) else value


def _failure(job: Job, explanation: Explanation, service: ServiceState | None) -> dict[str, Any]:
    """Describe a job in trouble. One that has printed no error is explained by whatever else is known."""
    text = job.error or (job.error_line if isinstance(job, Failure) else service and service.error_line)
    shown: dict[str, Any] = to_json(explanation) | ({"clues": [Clue(text)]} if text and not explanation.clues else {})
    if not isinstance(job, Failure):
        return shown | {"job": job.id, "times": 1}
    edits = phrases.file_names(job.edited_since, job.edited_count, _LONGEST_NAMES)
    shown |= {} if job.failed else {"remark": phrases.HIDDEN_FAILURE}
    return shown | {"job": job.id, "times": job.times, "edits": f"edited since{edits}" if job.edited_count else None}


def _of_database(client: Client, most_failures: int, is_home: bool) -> _Standing:
    briefing = client.status(everywhere=True, recent=_RECENT_JOBS, routine=False, failures=most_failures)
    folders = _workspaces(client, briefing) if is_home and not briefing.stale else []
    # Only a workspace's own briefing has the services that its file declares and that have never run.
    # It also reaches further back, past the jobs of busier workspaces.
    wanted = most_failures if briefing.counts["older"] else 0
    own = {each: client.status(workspace=each, recent=0, failures=wanted) for each in folders[:_BRIEFED_WORKSPACES]}
    unfixed = _distinct(briefing.failures, *(each.failures for each in own.values()))
    omitted = max(len(each.failures) + each.omitted_failures for each in (briefing, *own.values())) - len(unfixed)
    services = _services(briefing, own)
    broken = (each.job for each in services if each.job and (each.job.failed or each.is_overdue))
    crashing = (job for job in briefing.jobs if job.live and (job.failed or job.crash_loop))
    troubled = _distinct(unfixed, broken, crashing)
    crashed = (job for job in _crashed(client) if not job.recorded)
    jobs = _distinct(briefing.jobs, (each.job for each in services if each.job), crashed, troubled)
    summary = {
        "omitted_failures": max(0, omitted),
        "open_errors": {
            each.job: to_json(explanations.of_open_errors(each, _CLUES)) | {"counts": error_count(each)}
            for each in briefing.open_errors
        },
        "counts": briefing.counts,
        "conversations": client.conversations(everywhere=True, limit=_CONVERSATIONS),
        "notes": {workspace: each.note for workspace, each in own.items() if each.note},
        "workspace": client.workspace if is_home else None,
        "unread_workspaces": len(folders) - len(own),
        "exported_at": briefing.exported_at,
        "stale": briefing.stale,
    }
    return _Standing(jobs, services, troubled, summary)


def _of_fleet(client: Client, most_failures: int) -> _Standing:
    """The fleet has no briefing, so its failures are simply the latest."""
    jobs = _distinct(client.ps(recent=_RECENT_JOBS).jobs, _crashed(client))
    failed = [job for job in jobs if job.failed or job.crash_loop]
    failed.sort(key=lambda job: (job.live, job.ended_at or ""), reverse=True)
    summary = {"omitted_failures": len(failed[most_failures:]), "fleet": client.fleet_hosts()}
    return _Standing(jobs, [], failed[:most_failures], summary)


def _crashed(client: Client) -> list[Job]:
    """List the newest jobs that crashed, and also old ones that did so lately."""
    pages = (
        client.history(everywhere=True, crashed=True, since=age, limit=_CRASHED_JOBS) for age in (None, _CRASHED_WITHIN)
    )
    return [job for page in pages for job in page.jobs]


def _distinct(*lists: Iterable[Job]) -> list[Job]:
    jobs: dict[str, Job] = {}
    for each in lists:
        for job in each:
            jobs.setdefault(job.id, job)
    return list(jobs.values())


def _attempts(client: Client, job: Job) -> list[Attempt]:
    """A job's own fields describe its attempt, unless it has had several, or waits for the next."""
    if job.attempt > 1 or (job.attempt and job.state in ("backoff", "queued")):
        with suppress(ProckeepError):  # it has just been removed
            return client.attempts(job.id).attempts
    return []


def _workspaces(client: Client, everywhere: Briefing) -> list[str]:
    """List the workspaces that may declare services: those in use, and then their other worktrees."""
    with_services = [each.workspace for each in reversed(everywhere.services)]
    with_live_jobs = [job.workspace for job in reversed(everywhere.jobs) if job.live]
    in_use = list(filter(os.path.isdir, dict.fromkeys([client.workspace, *with_services, *with_live_jobs])))
    worktrees: list[str] = []
    for each in in_use[:_BRIEFED_WORKSPACES]:
        worktrees += [] if each in worktrees else client.worktrees(workspace=each)
    return list(dict.fromkeys(in_use + worktrees))


def _services(everywhere: Briefing, own: dict[str, Briefing]) -> list[ServiceState]:
    def still_matters(service: ServiceState) -> bool:
        return bool(
            everywhere.exported_at or (service.job and is_active(service.job)) or os.path.isdir(service.workspace)
        )

    others = [each for each in everywhere.services if each.workspace not in own and still_matters(each)]
    return [service for each in own.values() for service in each.services] + sorted(others, key=lambda each: each.name)
