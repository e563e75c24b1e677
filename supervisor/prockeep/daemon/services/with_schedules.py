"""`status` and `stop`, with word of the schedules that their jobs belong to."""

from dataclasses import dataclass
from typing import Any

from prockeep.daemon.call import Call
from prockeep.daemon.operations.query import QueryOperation
from prockeep.daemon.operations.stop import StopOperation
from prockeep.daemon.services.schedules import Schedules
from prockeep.model import requests
from prockeep.model.errors import ProckeepError
from prockeep.model.replies import Jobs, ScheduleState
from prockeep.model.units import format_time
from prockeep.model.values import replace
from prockeep.model.wire import to_json


@dataclass
class WithSchedules:
    query: QueryOperation
    stop_jobs: StopOperation
    schedules: Schedules

    async def stop(self, call: Call, request: requests.Stop) -> Jobs:
        before = self.schedules.running(call.caller.workspace) if request.all else []
        result = await self.stop_jobs(call, request)
        going_on = filter(None, (self.schedules.find(job.workspace, job.name or "") for job in result.jobs))
        states = [ScheduleState(each.name, None) for each in before] or [each.state for each in going_on]
        return replace(result, schedules=states)

    async def status(self, call: Call, request: requests.StatusQuery) -> Any:
        try:
            status = to_json(await self.query(call, request))
        except ProckeepError as error:
            if error.code != "not_found" or not (first := self.schedules.find(call.workspace, request.job)):
                raise
            message = f"{first.name} has no run yet; its next is at {format_time(first.due_at)}"
            raise ProckeepError("not_found", message, "`status` with no job lists the schedules") from None
        scheduled = self.schedules.find(status["job"]["workspace"], status["job"]["name"])
        return status | {"next_run": format_time(scheduled.due_at)} if scheduled else status
