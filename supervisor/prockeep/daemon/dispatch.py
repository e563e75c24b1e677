"""Handing each request to its operation, which has until the call's deadline."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from prockeep.config.settings import SettingsFile
from prockeep.daemon.call import Call, Operation
from prockeep.daemon.jobs.table import JobTable
from prockeep.model import requests
from prockeep.model.errors import ProckeepError

_MOST_OVERTIME_S = 8.0  # operations answer sooner by themselves, unless the disk or the machine stalls

_NEEDS_NO_SETTINGS = requests.DaemonStatus | requests.DaemonStop | requests.DaemonYield


@dataclass
class Dispatcher:
    """Runs the operation for a request, and fails a call that is long overdue."""

    operations: Mapping[type[requests.Request], Operation]  # each also serves the subclasses of its request
    settings: SettingsFile
    jobs: JobTable

    async def __call__(self, call: Call, request: requests.Request) -> Any:
        self._check_settings(request)
        operation = next(self.operations[kind] for kind in type(request).__mro__ if kind in self.operations)
        try:
            async with call.deadline.timeout(_MOST_OVERTIME_S) as backstop:
                return await operation(call, request)
        except TimeoutError:
            if not backstop.expired():
                raise
        hint = "any change that it began goes on: see `status`, and run `prockeep doctor` if this recurs"
        raise ProckeepError("overdue", f"the call had no answer {_MOST_OVERTIME_S:.0f} s after its max_wait", hint)

    def _check_settings(self, request: requests.Request) -> None:
        """Report a mistake in the settings at once, unless that would stand between a user and a live job."""
        self.settings.refresh()
        if not self.settings.problem or isinstance(request, _NEEDS_NO_SETTINGS):
            return
        needs_them = request.inherits or isinstance(request, requests.Prune | requests.DaemonStart)
        if needs_them or not (
            self.jobs.runners or isinstance(request, requests.AboutJob | requests.WaitForMany | requests.Changes)
        ):
            raise self.settings.problem.with_traceback(None)
