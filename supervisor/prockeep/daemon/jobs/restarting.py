"""Starting a job's next attempt, whether the job is live or has ended."""

from prockeep.daemon.jobs.commit import Decide
from prockeep.daemon.jobs.table import JobTable
from prockeep.model.caller import Inherited


async def restart_job(table: JobTable, job: int, inherited: Inherited, decide: Decide) -> None:
    """Commit the change that queues the attempt. The caller has the turn."""
    if runner := table.runners.get(job):
        table.set_inherited(runner, inherited)
        if await runner.request(lambda record: decide(record) if record.active else None):
            return
        await runner.task
    await table.revive(job, inherited, decide)
