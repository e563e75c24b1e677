"""Jobs as the page shows them."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from prockeep.client.client import Client
from prockeep.model.errors import ProckeepError
from prockeep.model.jobs import Attempt, Job
from prockeep.model.states import has_failed
from prockeep.model.wire import to_json
from prockeep.text.printable import command_text, shortened

_LONGEST_COMMAND = 2000
_CARD_SAMPLES = 60
_AT_ONCE = 4  # the status of a busy job takes 0.1 s, to measure its CPU
_VITALS = ("cpu_percent", "rss_bytes", "ports", "waiting_for_input", "warnings")


def is_active(job: Job) -> bool:
    return job.live or job.leftovers > 0


def described(job: Job) -> dict[str, Any]:
    command = shortened(command_text(job.command), _LONGEST_COMMAND)
    return {**to_json(job), "command": command, "failed": job.failed, "active": is_active(job)}


def described_attempts(attempts: list[Attempt]) -> list[dict[str, Any]]:
    return [to_json(each) | {"failed": has_failed(each.state, each.exit_code)} for each in attempts]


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
