"""A job as the page shows it, with what its processes are doing now."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from prockeep.client.client import Client
from prockeep.model.errors import ProckeepError
from prockeep.model.jobs import Attempt, Job, has_failed
from prockeep.model.wire import to_json
from prockeep.present import states
from prockeep.text.printable import command_text, shortened

AT_ONCE = 4  # calls about several jobs; the status of a busy one takes 0.1 s, to measure its CPU
_LONGEST_COMMAND = 2000
_CARD_SAMPLES = 60
_VITALS = ("cpu_percent", "rss_bytes", "ports", "waiting_for_input", "warnings")


def is_active(job: Job) -> bool:
    return job.live or job.leftovers > 0


def described(job: Job, attempts: list[Attempt] | None = None) -> dict[str, Any]:
    return {
        **to_json(job),
        "command": shortened(command_text(job.command), _LONGEST_COMMAND),
        "active": is_active(job),
        "remarks": [each._asdict() for each in states.remarks(job)],
        "has_hidden_crashes": states.has_hidden_crashes(job),
        "attempts": [to_json(each) | _standing(each) for each in attempts or ()],
        **_standing(job),
    }


def _standing(run: Job | Attempt) -> dict[str, Any]:
    return {"failed": has_failed(run.state, run.exit_code), "words": states.in_short(run), "tone": states.tone(run)}


def with_attempts(client: Client, job: str) -> dict[str, Any]:
    found = client.attempts(job)
    return described(found.job, found.attempts)


def vitals(client: Client, job: str | None) -> dict[str, Any]:
    """Say what the processes of one job, or of all, are doing now. A job that has none is left out."""
    ids = [job] if job else [each.id for each in client.ps(everywhere=True).jobs]
    with ThreadPoolExecutor(AT_ONCE) as threads:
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
