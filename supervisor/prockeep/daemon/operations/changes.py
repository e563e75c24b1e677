"""`changes`: answer once a job's state or output has changed, for clients that follow."""

from dataclasses import dataclass

from prockeep.daemon.call import Call
from prockeep.daemon.jobs.table import JobTable
from prockeep.model import requests
from prockeep.model.jobs import job_id
from prockeep.model.transfers import Changed


@dataclass
class ChangesOperation:
    jobs: JobTable

    async def __call__(self, call: Call, request: requests.Changes) -> Changed:
        waiters, deadline = self.jobs.waiters, call.deadline
        job = self.jobs.resolve(request.job, call.caller.workspace) if request.job else None
        with waiters.follow(job), waiters.watch(job) as bell:
            while True:
                changed = waiters.since(request.after)
                if changed is None:  # any job may have changed
                    return Changed(waiters.token, None)
                has_news = job in changed if job else bool(changed)
                if has_news or deadline.has_passed:
                    return Changed(waiters.token, list(map(job_id, changed)))
                await bell.wait(deadline.left)
