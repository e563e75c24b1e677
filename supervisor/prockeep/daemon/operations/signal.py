"""`signal`: send a signal to a job's tree, or to its main process."""

from dataclasses import dataclass

from prockeep.daemon.call import Call
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.keepers.connection import KeeperGone
from prockeep.daemon.keepers.handle import KeeperUnreachable
from prockeep.daemon.operations.refusals import check_workspaces, not_running
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.runtime.threads import off_loop
from prockeep.model import requests
from prockeep.model.replies import OneJob
from prockeep.store.jobs import journal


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
