"""Waiting until a service is ready, or saying why it is not."""

import time
from dataclasses import dataclass
from functools import partial

from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.waits.recheck import recheck
from prockeep.model.errors import ProckeepError
from prockeep.model.record import Check, Record
from prockeep.model.states import State
from prockeep.model.units import format_duration
from prockeep.store.output import postmortem

_SETTLE_S = 0.3  # a service with no readiness check must at least outlive this


def _has_failed(record: Record) -> bool:
    """Tell whether to give up on a service. One early ending may be bad luck; a crash loop is not."""
    return not record.live or (record.state is State.BACKOFF and record.crash_loop)


@dataclass
class Readiness:
    jobs: JobTable
    store: Store

    async def await_ready(self, job: int) -> None:
        waiters, record = self.jobs.waiters, partial(self.jobs.record, job)
        await self.jobs.until(job, lambda each: each.record.state is not State.QUEUED)
        if failure := await recheck(self.jobs, job):
            raise await self._refusal(job, "is no longer ready", failure)
        if check := record().readiness:
            await waiters.until(job, lambda: record().ready or _has_failed(record()), check.timeout)
            is_ready = record().ready
        else:
            is_ready = await self._settles(job) or (record().state is State.EXITED and record().exit_code == 0)
        if not is_ready:
            raise await self._not_ready(job, check)

    async def await_success(self, job: int) -> None:
        record = partial(self.jobs.record, job)
        await self.jobs.until(job, lambda each: not each.record.live or each.record.crash_loop)
        if record().exit_code != 0:
            raise await self._not_ready(job, None)

    async def _settles(self, job: int) -> bool:
        with self.jobs.waiters.watch(job) as bell:
            while not _has_failed(record := self.jobs.record(job)):
                attempt = self.jobs.attempt(job)
                if attempt and record.state is State.RUNNING and not attempt.has_ended:
                    age = abs(time.time() - attempt.keeper.report.get("started_at", 0))
                    if age >= _SETTLE_S:
                        return True
                    await bell.wait(_SETTLE_S - age)
                else:
                    await bell.wait()
        return False

    async def _not_ready(self, job: int, check: Check | None) -> ProckeepError:
        record = self.jobs.record(job)
        cause = record.error if record.live else None
        if check and record.state is State.RUNNING:
            awaited = {"a line that matches": check.pattern, "port": check.port, "an answer from": check.http}
            what = next((f"{kind} {value}" for kind, value in awaited.items() if value), "its check command to pass")
            cause = f"it still runs, after {format_duration(check.timeout)} of waiting for {what}"
            attempt = self.jobs.attempt(job)
            cause += f" ({attempt.why_not_ready})" if attempt and attempt.why_not_ready and not check.port else ""
        return await self._refusal(job, "did not become ready", cause)

    async def _refusal(self, job: int, problem: str, cause: str | None) -> ProckeepError:
        await self.jobs.store_resting([job])
        ending, tail = await self.store.read(partial(postmortem.ending, job=job))
        output = f"\nIts last output:\n{tail.rstrip()}" if tail.strip() else ""
        hint = f"see `prockeep why j{job}`; services that need it were not started"
        return ProckeepError("not_ready", f"{self.jobs.record(job).label} {problem}: {cause or ending}{output}", hint)
