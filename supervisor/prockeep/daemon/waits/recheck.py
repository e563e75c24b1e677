"""Checking again that a ready service still is. One that reloads its code can break, and keep its process."""

import asyncio
import time
from dataclasses import replace
from functools import partial

from prockeep.daemon.jobs import transitions
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.waits.checks import READY_PROBE_LIMIT_S, failure_of
from prockeep.daemon.waits.idleness import LOOK_EVERY_S, IdleWatch

_GIVEN_UP_AFTER_S = 3.0  # of idleness: until then, it may be reloading


async def recheck(jobs: JobTable, job: int) -> str | None:
    """Say how a service that has been ready fails its check now. None if it passes, or has no check to repeat."""
    runner, attempt = jobs.runners.get(job), jobs.attempt(job)
    check = runner.record.readiness if runner else None
    if not (runner and attempt and check and not check.pattern and (runner.record.ready or attempt.has_lapsed)):
        return None
    number, give_up_at = runner.record.attempt, time.monotonic() + check.timeout
    probe = replace(check, timeout=min(check.timeout, READY_PROBE_LIMIT_S))
    idle = IdleWatch(jobs, [job], _GIVEN_UP_AFTER_S)
    await idle.is_met()  # its first look, from which a check that hangs is measured
    while True:
        failure = await failure_of(probe, runner, attempt, jobs.keepers)
        if attempt.has_ended and not runner.record.is_up:
            return None
        if not failure or time.monotonic() >= give_up_at or await idle.is_met():
            break
        await asyncio.sleep(LOOK_EVERY_S)
    if failure or not runner.record.ready:
        attempt.has_lapsed, attempt.why_not_ready = True, failure
        await jobs.request(runner, partial(transitions.not_ready if failure else transitions.ready, attempt=number))
    return failure
