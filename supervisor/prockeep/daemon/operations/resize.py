"""`resize`: change the size of a job's terminal."""

from dataclasses import dataclass

from prockeep.daemon.call import Call
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.keepers.connection import KeeperGone
from prockeep.daemon.operations.refusals import not_running
from prockeep.daemon.runtime.deadline import Deadline
from prockeep.model import requests
from prockeep.model.replies import OneJob
from prockeep.store.output import screens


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
