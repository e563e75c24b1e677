"""Adding word of schedules to the operations that know only of jobs."""

from dataclasses import dataclass
from typing import Any

from prockeep.daemon.call import Call, Operation
from prockeep.daemon.operations.query import QueryOperation
from prockeep.daemon.services.briefing import BriefingOperation
from prockeep.daemon.services.schedules import Schedules
from prockeep.daemon.services.stop import StopServicesOperation
from prockeep.model import requests
from prockeep.model.errors import ProckeepError, quoted
from prockeep.model.replies import Briefing, Jobs, ScheduleState
from prockeep.model.units import format_time
from prockeep.model.values import replace
from prockeep.model.wire import to_json
from prockeep.store.jobs.records import no_such_job


@dataclass
class WithSchedules:
    """Wraps `stop` and `status`, so that their answers also tell of schedules."""

    query: QueryOperation
    stop_jobs: StopServicesOperation
    brief: BriefingOperation
    schedules: Schedules

    async def stop(self, call: Call, request: requests.Stop) -> Jobs:
        before = self.schedules.running(call.caller.workspace) if request.all else []
        result = await self.stop_jobs(call, request)
        going_on = filter(None, (self.schedules.find(job.workspace, job.name or "") for job in result.jobs))
        states = [ScheduleState(each.name, None) for each in before] or [each.state for each in going_on]
        return replace(result, schedules=states)

    async def status(self, call: Call, request: requests.StatusQuery) -> Any:
        status = to_json(await self.query(call, request))
        scheduled = self.schedules.find(status["job"]["workspace"], status["job"]["name"])
        return status | {"next_run": format_time(scheduled.due_at)} if scheduled else status

    async def briefing(self, call: Call, request: requests.BriefingQuery) -> Briefing:
        """Add a note on each run that could not be created, since no job stands for it."""
        briefing = await self.brief(call, request)
        failures = (
            f"{each.name}: {each.failure}" for each in self.schedules.running(call.caller.workspace) if each.failure
        )
        return replace(briefing, note="; ".join(filter(None, [briefing.note, *failures])) or None)

    def explaining(self, operation: Operation) -> Operation:
        """Wrap an operation, so that a scheduled service with no run yet is not simply unknown to it."""

        async def explained(call: Call, request: Any) -> Any:
            try:
                return await operation(call, request)
            except ProckeepError as error:
                due = self.schedules.running(call.workspace) if error.code == "not_found" else []
                for each in due:
                    if error.message == no_such_job(quoted(each.name)).message:
                        message = f"{each.name} has no run yet; its next is at {format_time(each.due_at)}"
                        message += f"; {each.failure}" if each.failure else ""
                        raise ProckeepError("not_found", message, f"`down {each.name}` ends its schedule") from None
                raise

        return explained
