"""`status` of one job, with the next run of its service's schedule."""

from dataclasses import dataclass
from typing import Any

from prockeep.daemon.call import Call
from prockeep.daemon.operations.query import QueryOperation
from prockeep.daemon.services.schedules import Schedules
from prockeep.model import requests
from prockeep.model.errors import ProckeepError
from prockeep.model.units import format_time
from prockeep.model.wire import to_json


@dataclass
class StatusOperation:
    query: QueryOperation
    schedules: Schedules

    async def __call__(self, call: Call, request: requests.StatusQuery) -> Any:
        try:
            status = to_json(await self.query(call, request))
        except ProckeepError as error:
            if error.code != "not_found" or not (first := self.schedules.find(call.workspace, request.job)):
                raise
            message = f"{first.name} has no run yet; its next is at {format_time(first.due_at)}"
            raise ProckeepError("not_found", message, "`status` with no job lists the schedules") from None
        scheduled = self.schedules.find(status["job"]["workspace"], status["job"]["name"])
        return status | {"next_run": format_time(scheduled.due_at)} if scheduled else status
