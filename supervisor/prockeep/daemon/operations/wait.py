"""`wait`: answer once a job meets a condition, or ends."""

from dataclasses import dataclass

from prockeep.daemon.call import Call
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.waits.reply import ReplyBuilder
from prockeep.daemon.waits.starts import start_of_wait
from prockeep.daemon.waits.wait import JobWait, implied_input_rule
from prockeep.model import requests
from prockeep.model.replies import Reply


@dataclass
class WaitOperation:
    jobs: JobTable
    store: Store
    replies: ReplyBuilder

    async def __call__(self, call: Call, request: requests.Wait) -> Reply:
        job, deadline = self.jobs.choose(call, request.job), call.deadline
        start = await start_of_wait(self.jobs, self.store.db, call, request, job)
        wait = JobWait(
            self.jobs, self.store, request, start, deadline, implied_input_rule(request, self.jobs.record(job))
        )
        return await self.replies.build(wait, await wait.reason())
