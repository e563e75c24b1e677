"""Jobs as the page shows them: one by one, and together on the front page."""

import hashlib
import json
import os
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

from prockeep.client.client import Client
from prockeep.model.errors import ProckeepError
from prockeep.model.jobs import Attempt, Job, has_failed
from prockeep.model.results.briefing import Briefing, Failure, ServiceState
from prockeep.model.units import format_time
from prockeep.model.wire import to_json
from prockeep.present import states
from prockeep.text.printable import command_text, shortened
from prockeep.web.source import Source

_LONGEST_COMMAND = 2000
_CARD_SAMPLES = 60
_AT_ONCE = 4  # the status of a busy job takes 0.1 s, to measure its CPU
_VITALS = ("cpu_percent", "rss_bytes", "ports", "waiting_for_input", "warnings")

_RECENT_JOBS = 200  # by their end, so that a server which has just crashed is among them
_CRASHED_JOBS = 100
_CRASHED_WITHIN = "1h"
_BRIEFED_WORKSPACES = 20  # each takes a query
_FLEET_FAILURES = 20
_RENEWED_EVERY_S = 300  # for what no stamp shows, such as output that retention has taken


def is_active(job: Job) -> bool:
    return job.live or job.leftovers > 0


def described(job: Job) -> dict[str, Any]:
    command = shortened(command_text(job.command), _LONGEST_COMMAND)
    return {
        **to_json(job),
        "command": command,
        "active": is_active(job),
        "remarks": [each._asdict() for each in states.remarks(job)],
        "has_hidden_crashes": states.has_hidden_crashes(job),
        **_standing(job),
    }


def described_attempts(attempts: list[Attempt]) -> list[dict[str, Any]]:
    return [to_json(each) | _standing(each) for each in attempts]


def _standing(run: Job | Attempt) -> dict[str, Any]:
    return {"failed": has_failed(run.state, run.exit_code), "words": states.in_short(run), "tone": states.tone(run)}


def with_attempts(client: Client, job: str) -> dict[str, Any]:
    return described(client.job(job)) | {"attempts": described_attempts(client.attempts(job).attempts)}


def vitals(client: Client, job: str | None) -> dict[str, Any]:
    """Say what the processes of one job, or of all, are doing now. A job that has none is left out."""
    ids = [job] if job else [each.id for each in client.ps(everywhere=True).jobs]
    with ThreadPoolExecutor(_AT_ONCE) as threads:
        return {
            each: found for each, found in zip(ids, threads.map(partial(_vitals_of, client), ids), strict=True) if found
        }


def _vitals_of(client: Client, job: str) -> dict[str, Any] | None:
    try:
        status, samples = client.status(job), client.usage(job).samples[-_CARD_SAMPLES:]
    except ProckeepError as error:
        if error.code == "not_found":  # it has just been removed
            return None
        raise
    found = {name: getattr(status, name) for name in _VITALS}
    return found | {"attempt": status.job.attempt, "samples": samples} if status.processes else None


def front_page_unless_known(client: Client, source: Source, known: str | None) -> dict[str, Any]:
    """Give the front page with a stamp. If the page has that one already, say only how its clocks have moved."""
    if source.kind != "home":
        return _front_page(client, source)
    present = client.status(everywhere=True, recent=0, failures=False)
    briefings = [present, *_workspace_briefings(client, present, failures=False).values()]
    supervisor = client.daemon().pid  # `redact` causes no event, but it ends the supervisor
    facts = [supervisor, client.events(everywhere=True, limit=1), briefings, time.monotonic() // _RENEWED_EVERY_S]
    stamp = hashlib.sha256(json.dumps(_without_counters(to_json(facts))).encode()).hexdigest()
    if stamp != known or not supervisor:
        return _front_page(client, source) | {"stamp": stamp}
    return {"now": format_time(time.time()), "durations": {job.id: job.duration_s for job in present.jobs}}


def _without_counters(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_counters(each) for name, each in value.items() if name not in ("duration_s", "lines")}
    return list(map(_without_counters, value)) if isinstance(value, list) else value


def _front_page(client: Client, source: Source) -> dict[str, Any]:
    if source.kind == "fleet":
        jobs = _distinct(client.ps(recent=_RECENT_JOBS).jobs, _crashed(client))
        summary = _fleet_summary(client, jobs)
    else:
        briefing = client.status(everywhere=True, recent=_RECENT_JOBS)
        own = _workspace_briefings(client, briefing) if source.kind == "home" and not briefing.stale else {}
        services, failures = _services(briefing, own), _failures(briefing, own)
        jobs = _distinct(briefing.jobs, (each.job for each in services if each.job), _crashed(client), failures)
        summary = _summary(briefing, services, failures) | {
            "notes": {workspace: each.note for workspace, each in own.items() if each.note},
            "workspace": client.workspace if source.kind == "home" else None,
        }
    listed = [described(job) | {"attempts": _attempts(client, job)} for job in jobs]
    return {"name": source.name, "now": format_time(time.time()), "jobs": listed, **summary}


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


def _attempts(client: Client, job: Job) -> list[dict[str, Any]]:
    """A job's own fields describe its attempt, unless it has had several, or waits for the next."""
    if job.attempt > 1 or (job.attempt and job.state in ("backoff", "queued")):
        with suppress(ProckeepError):  # it has just been removed
            return described_attempts(client.attempts(job.id).attempts)
    return []


def _workspace_briefings(client: Client, everywhere: Briefing, failures: bool = True) -> dict[str, Briefing]:
    """Only a workspace's own briefing has the services that its file declares and that have never run."""
    with_services = [each.workspace for each in reversed(everywhere.services)]
    with_live_jobs = [job.workspace for job in reversed(everywhere.jobs) if job.live]
    folders = list(filter(os.path.isdir, dict.fromkeys([client.workspace, *with_services, *with_live_jobs])))
    return {each: client.status(workspace=each, recent=0, failures=failures) for each in folders[:_BRIEFED_WORKSPACES]}


def _services(everywhere: Briefing, own: dict[str, Briefing]) -> list[ServiceState]:
    def still_matters(service: ServiceState) -> bool:
        return bool(
            everywhere.exported_at or (service.job and is_active(service.job)) or os.path.isdir(service.workspace)
        )

    others = [each for each in everywhere.services if each.workspace not in own and still_matters(each)]
    return [service for each in own.values() for service in each.services] + others


def _failures(everywhere: Briefing, own: dict[str, Briefing]) -> list[Failure]:
    return list({failure.id: failure for each in (everywhere, *own.values()) for failure in each.failures}.values())


def _summary(everywhere: Briefing, services: list[ServiceState], failures: list[Failure]) -> dict[str, Any]:
    return {
        "services": [to_json(each) | {"job": each.job and each.job.id} for each in services],
        "failures": [{"job": each.id, "times": each.times, "error_line": each.error_line} for each in failures],
        "omitted_failures": max(0, len(everywhere.failures) + everywhere.omitted_failures - len(failures)),
        "counts": everywhere.counts,
        "exported_at": everywhere.exported_at,
        "stale": everywhere.stale,
    }


def _fleet_summary(client: Client, jobs: list[Job]) -> dict[str, Any]:
    """The fleet has no briefing, so its failures are simply the latest."""
    failed = sorted(
        (job for job in jobs if job.failed and job.ended_at), key=lambda job: job.ended_at or "", reverse=True
    )
    return {
        "services": [],
        "failures": [{"job": job.id, "times": 1} for job in failed[:_FLEET_FAILURES]],
        "omitted_failures": max(0, len(failed) - _FLEET_FAILURES),
        "fleet": client.fleet_hosts(),
    }
