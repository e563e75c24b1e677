"""`feed`: write exact bytes to a job's input, waiting only for its start and for room."""

import asyncio
from dataclasses import dataclass
from functools import partial

from prockeep.daemon.call import Call
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.keepers.connection import KeeperGone
from prockeep.daemon.keepers.handle import KeeperHandle
from prockeep.daemon.operations.refusals import check_taken, not_running
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.runtime.deadline import Deadline
from prockeep.keeper.protocol import MAX_QUEUED_INPUT
from prockeep.model import limits, requests
from prockeep.model.options import input_bytes
from prockeep.model.replies import OneJob
from prockeep.store.jobs import journal

_POLL_S = 0.01


@dataclass
class FeedOperation:
    jobs: JobTable
    store: Store

    async def __call__(self, call: Call, request: requests.Feed) -> OneJob:
        jobs, data = self.jobs, input_bytes(request.data)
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
