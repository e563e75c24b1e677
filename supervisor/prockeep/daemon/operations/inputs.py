"""`feed`, `resize` and `signal`, which pass something to a running job and wait for no answer."""

import asyncio
from dataclasses import dataclass
from functools import partial

from prockeep.daemon.call import Call
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.keepers.connection import KeeperGone
from prockeep.daemon.keepers.handle import KeeperHandle, KeeperUnreachable
from prockeep.daemon.operations.refusals import check_taken, check_workspaces, not_running
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.runtime.deadline import Deadline
from prockeep.daemon.runtime.tasks import off_loop
from prockeep.keeper.protocol import MAX_QUEUED_INPUT
from prockeep.model import limits, requests
from prockeep.model.results.replies import OneJob
from prockeep.store.jobs import journal
from prockeep.store.output import screens

_POLL_S = 0.01


@dataclass
class FeedOperation:
    jobs: JobTable
    store: Store

    async def __call__(self, call: Call, request: requests.Feed) -> OneJob:
        jobs, data = self.jobs, request.data
        job = jobs.choose(call, request.job)
        limits.check_size("the data in bytes", len(data), MAX_QUEUED_INPUT, "send it in parts")
        await jobs.until(job, lambda each: each.record.attempt, call.deadline.allowance())
        runner = await jobs.settled(job, call.deadline)
        if journal.receipt(self.store.db, call.id) is None:
            attempt = runner.attempt if runner else None
            if not (runner and attempt) or request.attempt not in (None, runner.record.attempt):
                raise not_running(jobs.record(job))
            try:
                put = partial(attempt.keeper.put_input, call.id, call.deadline, data, request.eof)
                while (result := await put()).get("refused") == "full" and not call.deadline.has_passed:
                    await _until_room(attempt.keeper, len(data), call.deadline)
            except KeeperGone:
                raise not_running(jobs.record(job)) from None
            check_taken(result, runner.record)
        return OneJob(jobs.show(job))


async def _until_room(keeper: KeeperHandle, size: int, deadline: Deadline) -> None:
    while (await keeper.ask("sync", deadline))["unread"] + size > MAX_QUEUED_INPUT and not deadline.has_passed:
        await asyncio.sleep(_POLL_S)


@dataclass
class ResizeOperation:
    jobs: JobTable

    async def __call__(self, call: Call, request: requests.Resize) -> OneJob:
        job = self.jobs.choose(call, request.job)
        if not (record := self.jobs.record(job)).spec.pty:
            raise screens.no_terminal(record)
        runner = await self.jobs.settled(job, call.deadline)
        if not (runner and runner.record.live and (attempt := runner.attempt) and attempt.output.terminal):
            raise not_running(self.jobs.record(job))
        view = attempt.output.terminal.view()
        try:
            await attempt.keeper.ask("resize", rows=request.rows or view.rows, cols=request.cols or view.cols)
        except KeeperGone:
            raise not_running(self.jobs.record(job)) from None
        await Deadline(0).or_none(attempt.output.catch_up(sync=False, in_full=True))  # a flood may be ahead of it
        return OneJob(self.jobs.show(job))


@dataclass
class SignalOperation:
    jobs: JobTable
    store: Store

    async def __call__(self, call: Call, request: requests.Signal) -> OneJob:
        job = self.jobs.choose(call, request.job)
        note = check_workspaces(call, [self.jobs.record(job)])
        runner = await self.jobs.settled(job, call.deadline)
        if journal.receipt(self.store.db, call.id) is None:
            if not (runner and (attempt := runner.attempt)):
                raise not_running(self.jobs.record(job))
            try:
                await attempt.keeper.ask("signal", id=call.id, signal=request.signal, main_only=request.main)
            except KeeperUnreachable:
                if request.main:
                    raise
                await off_loop(lambda: attempt.tree.signal(request.signal))
            except KeeperGone:
                if not attempt.processes.leftovers:
                    raise not_running(self.jobs.record(job)) from None
                await off_loop(lambda: attempt.tree.signal(request.signal))
        return OneJob(self.jobs.show(job), note)
