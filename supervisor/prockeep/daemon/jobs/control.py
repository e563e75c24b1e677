"""Stopping and restarting jobs, for every operation and feature that needs to."""

import asyncio
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from prockeep.daemon.jobs import transitions
from prockeep.daemon.jobs.attempt import AttemptProcesses
from prockeep.daemon.jobs.runner import Decide, Runner
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.keepers.connection import KeeperGone
from prockeep.daemon.runtime.tasks import off_loop
from prockeep.model.caller import Inherited
from prockeep.model.errors import ProckeepError
from prockeep.model.lifecycle import Wanted
from prockeep.model.record import Record, StopOrder
from prockeep.model.results.base import joined_notes
from prockeep.store.db.statements import Database
from prockeep.store.jobs import journal
from prockeep.text.printable import one_line

CALLED_OFF = "down"  # the receipt by which a `down` or a `stop` keeps a planned job from starting

_SURVIVOR_S = 3.0  # after KILL
_RECORDING_S = 1.0  # for the last output to be stored, so that the next call usually sees the ending too
_NAMED_LEFTOVERS = 5
_LOOK_EVERY_S = 0.05  # a runner that is busy storing does not announce that its processes have gone


async def stop_jobs(table: JobTable, choose: Callable[[], list[int]], order: StopOrder) -> list[Record]:
    """Stop the jobs that are chosen in this call's turn. Once their trees are gone, return each as the stop left it."""

    async def request() -> list[Record | Runner]:
        for job in (jobs := choose()):
            table.dismiss(job)
        chosen = [table.runners.get(job) or table.record(job) for job in jobs]
        decide = partial(transitions.stop_requested, order=order)
        await _request_all([each for each in chosen if isinstance(each, Runner)], decide)
        return chosen

    chosen = await table.in_turn(request)
    endings = await asyncio.gather(*(_ending(table, each, order) for each in chosen), return_exceptions=True)
    for each in endings:
        if isinstance(each, BaseException):
            raise each
    return [each for each in endings if isinstance(each, Record)]


def note_on_commands(stopped: list[Record]) -> str | None:
    """Name the jobs whose stop command has not done its work."""
    notes = (f"{each.label}: {each.stop.fallback_note}" for each in stopped if each.stop and each.stop.command_failure)
    return joined_notes(*notes)


def note_on_leftovers(table: JobTable, job: int, names_job: bool) -> str | None:
    """Say what a stop is about to end, if the job itself has ended already. Its state will not show that."""
    runner = table.runners.get(job)
    if not runner or runner.record.live or not runner.record.leftovers:
        return None
    members = runner.processes.tree.members() if runner.processes else []
    count = len(members) or runner.record.leftovers
    named = [f"{one_line(each.name)} (PID {each.pid})" for each in members[:_NAMED_LEFTOVERS]]
    names = ", ".join(named + [f"{count - len(named)} more"] * (count > len(named) > 0))
    whose = runner.record.label if names_job else "it"
    return f"stopped {count} process{'es' * (count > 1)} that {whose} had left running{f': {names}' if names else ''}"


async def make_way(table: JobTable, jobs: list[int], order: StopOrder) -> None:
    """Begin to stop jobs whose name a new one takes. The caller has the turn."""
    await _request_all([table.runners[job] for job in jobs], partial(transitions.replaced, order=order))


async def _request_all(runners: list[Runner], decide: Decide) -> None:
    """Send a request to several runners. Held jobs are told first, or they would take the freed slots."""
    await asyncio.gather(*(each.request(decide) for each in sorted(runners, key=lambda each: not each.hold)))


async def _ending(table: JobTable, runner: Runner | Record, order: StopOrder) -> Record:
    """Wait for the processes that a stop has met. A restart may follow them, or their output may take long to store."""
    if isinstance(runner, Record):
        return runner
    grace = order.applied_to(runner.record.spec).grace
    with table.waiters.watch(runner.record.id) as bell:
        while runner.record.active and (runner.record.awaits_attempt or not runner.processes):  # a spawn or adoption
            runner.check_progress()
            await bell.wait(_LOOK_EVERY_S)
        record = runner.record
        processes = runner.processes if record.stop else None  # or they are those of a restart that came after it
        check_at = time.monotonic() + grace + _SURVIVOR_S
        while processes and not processes.are_gone:
            if time.monotonic() >= check_at:
                await _check_for_survivors(record, processes, time.monotonic() - check_at)
            await bell.wait(_LOOK_EVERY_S)

    def is_through() -> bool:
        return runner.task.done() or (runner.record.wanted is not Wanted.STOP and runner.processes is not processes)

    await table.waiters.until(record.id, is_through, _RECORDING_S)
    if processes and (runner.record.active or runner.record.attempt > record.attempt):
        return transitions.as_stopped(replace(record, stop=runner.record.stop), processes.outcome(record))
    return runner.record


async def _check_for_survivors(record: Record, processes: AttemptProcesses, overdue_s: float) -> None:
    """Raise an error that names the processes which have outlived KILL, if there are any."""
    survivors = await off_loop(processes.tree.fresh_members)
    if not survivors and overdue_s < _SURVIVOR_S:
        return
    with suppress(KeeperGone):
        await processes.keeper.ask("sync")  # a keeper that hangs has sent no signal, and this names it
    if not processes.are_gone:
        names = ", ".join(f"{each.pid} ({each.name})" for each in survivors[:20]) or "some that cannot be seen"
        hint = "they are another user's, or stuck in the kernel; prockeep goes on trying"
        raise ProckeepError("survivors", f"these processes of {record.label} outlived KILL: {names}", hint)


async def restart_job(table: JobTable, job: int, inherited: Inherited, decide: Decide) -> None:
    """Commit the change that queues the attempt. The caller has the turn."""
    if runner := table.runners.get(job):
        table.set_inherited(runner, inherited)
        if await runner.request(lambda record: decide(record) if record.active else None):
            return
        await runner.task
    await table.revive(job, inherited, decide)


def call_off(db: Database, starts: Iterable[str]) -> None:
    for start in starts:
        journal.add_receipt(db, None, start, CALLED_OFF)


def note_on_called_off(names: Collection[str]) -> str | None:
    return f"{', '.join(sorted(names))} had yet to start, and will not" if names else None
