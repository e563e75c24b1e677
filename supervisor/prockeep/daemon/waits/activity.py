"""What a running job does just now: whether it computes, and if not, what it waits for."""

import asyncio
import time
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

from prockeep.daemon.jobs.attempt import LiveAttempt
from prockeep.daemon.keepers.connection import KeeperGone
from prockeep.daemon.runtime.deadline import Deadline
from prockeep.daemon.runtime.tasks import off_loop
from prockeep.daemon.waits.input_condition import waits_for_input
from prockeep.model.errors import ProckeepError
from prockeep.model.results.reports import Activity
from prockeep.store.db.statements import Database
from prockeep.store.output.assembly import Tip
from prockeep.store.output.log import Log
from prockeep.system.process import Blocker, ProcessInfo

_CPU_SAMPLE_S = 0.1
_CPU_RECENT_S = 5.0
_COMPUTING_PERCENT = 15  # timers and file watchers take less
_PROBE_LIMIT_S = 0.25  # its keeper may be frozen
_MOST_PROCESSES = 50
_FOR_A_CHILD = (Blocker.CHILD, Blocker.PIPE, Blocker.SIGNAL, Blocker.EVENT)  # if the process has one


class _CpuSample(NamedTuple):
    at: float = 0.0
    used_s: float = 0.0
    percent: float = 0.0


_samples: WeakKeyDictionary[LiveAttempt, _CpuSample] = WeakKeyDictionary()


async def look_at(db: Database, job: int, attempt: LiveAttempt | None) -> Activity | None:
    """Look at a job, if its main process still runs."""
    if not attempt or attempt.has_ended:
        return None
    wants_input = await waits_for_input(db, job, attempt, _PROBE_LIMIT_S)
    members, log = await off_loop(attempt.tree.members), Log.if_present(db, job)
    return await activity_of(attempt, log.tip, members, bool(wants_input)) if log and members else None


async def activity_of(attempt: LiveAttempt, tip: Tip, members: list[ProcessInfo], wants_input: bool) -> Activity:
    last_sign = max(tip.stdout_at, tip.stderr_at, attempt.keeper.report.get("started_at", 0))
    silent_s = 0 if attempt.output.backlog else max(0, int((time.time() - last_sign) * 10)) / 10
    percent, is_runnable = await _cpu_use(attempt, members)
    activity = Activity(silent_s, percent, percent >= _COMPUTING_PERCENT or is_runnable)
    if activity.is_computing or not members:
        return activity
    if wants_input:
        return replace(activity, waits_for=Blocker.INPUT.value)
    blockers = await _blockers(attempt, members[:_MOST_PROCESSES])
    process = _holding_up(members, blockers)
    main, *others = blockers.get(process.pid) or [None]
    return replace(
        activity,
        waits_for=main,
        # Every pool has idle threads, which wait on a lock.
        others_wait_for=[each for each in dict.fromkeys(others) if main and each and each not in (main, Blocker.LOCK)],
        child=None if process is members[0] else f"{process.name} (PID {process.pid})",
        is_paused=process.state in "tT",
    )


async def _blockers(attempt: LiveAttempt, members: list[ProcessInfo]) -> dict[int, list[str | None]]:
    """Ask the keeper what each thread sleeps on. One that is frozen, or of an earlier release, does not say."""
    pids = [each.pid for each in members]
    with suppress(KeeperGone, ProckeepError):
        if answer := await Deadline(0).or_none(attempt.keeper.ask("blockers", pids=pids), overtime=0):
            return dict(zip(pids, answer.get("blockers", ()), strict=False))
    return {}


def _holding_up(members: list[ProcessInfo], blockers: dict[int, list[str | None]]) -> ProcessInfo:
    """Go down from the first process while it waits for a child. In a pipeline, the other stages wait for one."""

    def main_blocker(process: ProcessInfo) -> str | None:
        return next(iter(blockers.get(process.pid, ())), None)

    process = members[0]
    while main_blocker(process) in _FOR_A_CHILD and (
        children := [each for each in members if each.parent == process.pid]
    ):
        process = max(reversed(children), key=lambda each: main_blocker(each) != Blocker.PIPE)
    return process


async def _cpu_use(attempt: LiveAttempt, members: list[ProcessInfo]) -> tuple[float, bool]:
    """Measure the CPU use of a job's tree, and tell whether it is only kept from more by a busy machine or a disk.

    The measure covers the time since the last look, if that was recent or the tree has slept since. Otherwise it
    takes a short sample.
    """
    then, before, percent = _samples.get(attempt, _CpuSample())
    now, used, is_runnable = time.monotonic(), sum(each.cpu_s for each in members), _is_runnable(members)
    if then and now - then < 2 * _CPU_SAMPLE_S:
        return percent, is_runnable
    is_asleep = used == before and not is_runnable
    is_in_doubt = is_runnable != (100 * (used - before) >= _COMPUTING_PERCENT * (now - then))
    if is_in_doubt or (now - then > _CPU_RECENT_S and not is_asleep):
        await asyncio.sleep(_CPU_SAMPLE_S)
        later = await off_loop(attempt.tree.members)
        then, before, now, used = now, used, time.monotonic(), sum(each.cpu_s for each in later)
        is_runnable &= _is_runnable(later)
    percent = round(max(0.0, 100 * (used - before) / (now - then)), 1)
    _samples[attempt] = _CpuSample(now, used, percent)
    return percent, is_runnable


def _is_runnable(members: list[ProcessInfo]) -> bool:
    return any(each.state in "RD" for each in members)
