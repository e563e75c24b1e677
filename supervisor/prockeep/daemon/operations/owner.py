"""`owner`: find the job whose process tree holds a PID."""

import asyncio
from dataclasses import dataclass

from prockeep.daemon.call import Call
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.runtime.deadline import Deadline
from prockeep.daemon.runtime.threads import off_loop
from prockeep.model import requests
from prockeep.model.errors import ProckeepError
from prockeep.model.replies import OneJob
from prockeep.system.tree import snapshot


@dataclass
class OwnerOperation:
    jobs: JobTable

    async def __call__(self, call: Call, request: requests.Owner) -> OneJob:
        await asyncio.gather(*(self.jobs.settled(job, Deadline(0)) for job in self.jobs.runners))
        trees = {job: runner.attempt.tree for job, runner in self.jobs.runners.items() if runner.attempt}

        def find() -> int | None:
            everyone = snapshot()
            pids = ((job, each.pid) for job, tree in trees.items() for each in tree.among(everyone))
            return next((job for job, pid in pids if pid == request.pid), None)

        if (job := await off_loop(find)) is None:
            raise ProckeepError(
                "not_found", f"process {request.pid} is in no job's tree", "`prockeep ps` lists the jobs"
            )
        return OneJob(self.jobs.show(job))
