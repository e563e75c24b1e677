"""Waiting until a service is ready, or saying why it is not."""

import time
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

from prockeep.daemon.jobs.origins import is_running
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.runtime.deadline import Deadline
from prockeep.daemon.waits.idleness import IdleWatch
from prockeep.daemon.waits.listeners import (
    CONFLICT_LOOK_S,
    CONFLICT_LOOKS,
    blamed_listener,
    listens_instead,
    local_port,
    other_listener,
)
from prockeep.findings import postmortem
from prockeep.model.caller import ProcessId
from prockeep.model.errors import ProckeepError
from prockeep.model.jobs import State
from prockeep.model.record import SETTLE_S, Check, Record
from prockeep.model.units import format_duration
from prockeep.services.addresses import Addresses
from prockeep.services.probes import recheck

_UNSEEN_SETTLE_S = 5.0  # for a process that the supervisor may not look at
_IDLE_ELSEWHERE_S = 5.0
_EXTERNAL = "if that one serves for it, as a container's daemon does, set external = true in its ready check"


def _has_failed(record: Record) -> bool:
    """Tell whether to give up on a service. One early ending may be bad luck; a crash loop is not."""
    return not (record.live or record.is_up) or (record.state is State.BACKOFF and record.crash_loop)


@dataclass
class Readiness:
    """Waits for the services of one `up`. Its methods raise `not_ready`, with the cause and what to do."""

    jobs: JobTable
    store: Store
    addresses: Addresses
    needed: Collection[str]  # the services that others are waiting for, in order to start

    async def await_ready(self, job: int) -> None:
        record = partial(self.jobs.record, job)
        await self.jobs.until(job, lambda each: each.record.state is not State.QUEUED)
        if failure := await recheck(self.jobs, self.addresses, job):
            raise await self._refusal(job, "is no longer ready", failure)
        began = time.monotonic()
        if check := record().readiness:
            await self._await_check(job, check)
            is_ready = record().ready
        else:
            is_ready = await self._settles(job) or (record().state is State.EXITED and record().exit_code == 0)
        if not is_ready:
            raise await self._not_ready(job, check, time.monotonic() - began)

    async def await_success(self, job: int) -> None:
        """Wait until a service that another comes `after` has exited 0."""
        record = partial(self.jobs.record, job)
        await self.jobs.until(job, lambda each: not each.record.live or each.record.crash_loop)
        if record().exit_code != 0:
            raise await self._not_ready(job, None)

    async def _await_check(self, job: int, check: Check) -> None:
        """Wait until the check passes, the service fails, or it is plain that another has its port."""
        deadline, record, conflicts = Deadline(check.timeout), partial(self.jobs.record, job), 0
        idle = IdleWatch(self.jobs, [job], _IDLE_ELSEWHERE_S)
        while conflicts < CONFLICT_LOOKS and not deadline.has_passed:
            pause = min(CONFLICT_LOOK_S, deadline.left)
            if await self.jobs.waiters.until(job, lambda: record().ready or _has_failed(record()), pause):
                return
            has_settled = check.port and check.port == record().port and await idle.is_met()
            if has_settled and (own := await self._ports_of(job)) and check.port not in own:
                return  # it pays no heed to $PORT
            conflicts = conflicts + 1 if await self._has_lost_port(record(), check) else 0

    async def _ports_of(self, job: int) -> list[int]:
        return await attempt.listening_ports() if (attempt := self.jobs.attempt(job)) else []

    async def _has_lost_port(self, record: Record, check: Check) -> bool:
        """Tell whether another process holds the checked port, and cannot be serving for this service."""
        port = None if check.external else local_port(check)
        if not (port and (listener := await other_listener(self.jobs, port, record.id))):
            return False
        return listener.is_from_outside(record.spec.workspace) or bool(check.port and await self._ports_of(record.id))

    async def _settles(self, job: int) -> bool:
        """Wait until a service with no check has run for a moment. Return False if it ends or loops first."""
        with self.jobs.waiters.watch(job) as bell:
            while (record := self.jobs.record(job)).live and not _has_failed(record):
                attempt = self.jobs.attempt(job)
                if attempt and record.state is State.RUNNING and not attempt.has_ended:
                    age = abs(time.time() - attempt.keeper.report.get("started_at", 0))
                    # On a busy machine, its keeper may be late with the news of an ending.
                    is_seen = (main := attempt.keeper.report.get("main")) and is_running(ProcessId(*main))
                    if (left := (SETTLE_S if is_seen else _UNSEEN_SETTLE_S) - age) <= 0:
                        return True
                    await bell.wait(left)
                else:
                    await bell.wait()
        return False

    async def _not_ready(self, job: int, check: Check | None, waited_s: float = 0) -> ProckeepError:
        record = self.jobs.record(job)
        cause = record.error if record.live else None
        if check and record.is_up:
            awaited = {"a line that matches": check.pattern, "port": check.port, "an answer from": check.shown_url}
            named = (f"{kind} {value}" for kind, value in awaited.items() if value)
            what = next(named, "any port" if check.any_port else "its check command to pass")
            how = "it still runs" if record.live else "it exited 0 and left processes running"
            cause = f"{how}, after {format_duration(min(waited_s, check.timeout))} of waiting for {what}"
            attempt = self.jobs.attempt(job)
            if attempt and attempt.why_not_ready and (check.http or check.command):
                cause += f" ({attempt.why_not_ready})"
        return await self._refusal(job, "did not become ready", cause)

    async def _refusal(self, job: int, problem: str, cause: str | None) -> ProckeepError:
        await self.jobs.store_resting([job])
        ending, tail = await self.store.read(partial(postmortem.ending, job=job))
        record, cause = self.jobs.record(job), cause or ending
        facts, advice = await self._about_ports(record, tail)
        story = "; ".join([cause, *(fact for fact in facts if fact not in cause)])
        output = f"\nIts last output:\n{tail.rstrip()}" if tail.strip() else ""
        advice.append(f"see `prockeep why j{job}`")
        if record.spec.name in self.needed:
            advice.append("services that need it were not started")
        return ProckeepError("not_ready", f"{record.label} {problem}: {story}{output}", "; ".join(advice))

    async def _about_ports(self, record: Record, output: str) -> tuple[list[str], list[str]]:
        """Name who holds the port that a service needs, and which it has opened instead. Then say what to do."""
        check = record.readiness
        port = local_port(check) if check else None
        listener = await other_listener(self.jobs, port, record.id) if port and check and not check.external else None
        blamed = await blamed_listener(self.jobs, record, output)
        own = await self._ports_of(record.id) if port else []
        facts = [str(holder)] if (holder := blamed or listener) else []
        if has_moved := own and port not in own:
            facts.append(listens_instead(own))
        if (holder or has_moved) and record.port:
            advice = ["run up again, to move it to a free port" if holder else "have it listen on $PORT"]
        else:
            advice = ['set port = "auto", and have it listen on $PORT'] if holder else []
        is_its_helper = listener and not (blamed or has_moved or listener.is_from_outside(record.spec.workspace))
        return facts, [_EXTERNAL] if is_its_helper else advice
