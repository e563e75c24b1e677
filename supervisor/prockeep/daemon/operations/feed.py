"""`feed`: write exact bytes to a job's input, waiting only for room."""

import asyncio
from dataclasses import dataclass

from prockeep.daemon.call import Call
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.keepers.connection import KeeperGone
from prockeep.daemon.operations.refusals import check_taken, not_running
from prockeep.daemon.runtime.database import Store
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
        job = jobs.resolve(request.job, call.caller.workspace)
        limits.check_size("the data in bytes", len(data), MAX_QUEUED_INPUT, "send it in parts")
        await jobs.until(job, lambda each: each.record.attempt)
        runner = await jobs.settled(job, call.deadline)
        if journal.receipt(self.store.db, call.id) is None:
            if not (runner and (attempt := runner.attempt)) or request.attempt not in (None, runner.record.attempt):
                raise not_running(jobs.record(job))
            try:
                while (result := await attempt.keeper.put_input(call.id, data, request.eof)).get("refused") == "full":
                    while (await attempt.keeper.ask("sync"))["unread"] + len(data) > MAX_QUEUED_INPUT:
                        await asyncio.sleep(_POLL_S)
            except KeeperGone:
                raise not_running(jobs.record(job)) from None
            check_taken(result, runner.record)
        return OneJob(jobs.show(job))
