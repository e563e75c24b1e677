"""Handing each request to its operation, which has until the call's deadline."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from prockeep.config.settings import SettingsFile
from prockeep.daemon.call import Call, Operation
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.runtime.database import Store
from prockeep.model import requests
from prockeep.model.errors import ProckeepError
from prockeep.store.output import screening
from prockeep.store.output.screening import Screening

_MOST_OVERTIME_S = 8.0  # operations answer sooner by themselves, unless the disk or the machine stalls

_OWN_ENVIRONMENT = dict(os.environ)  # that of whoever started the supervisor
_NEEDS_NO_SETTINGS = requests.DaemonStatus | requests.DaemonStop | requests.DaemonYield


@dataclass
class Dispatcher:
    """Runs the operation for a request, and fails a call that is long overdue."""

    operations: Mapping[type[requests.Request], Operation]  # each also serves the subclasses of its request
    settings: SettingsFile
    jobs: JobTable
    store: Store

    def screening_for(self, call: Call) -> Screening | None:
        """Prepare to search for secrets in the unmasked history that a model may be about to get."""
        caller = call.caller
        self.settings.refresh()
        if not ((caller.for_model or caller.brief) and self.settings.current.mask):
            return None
        environment = caller.inherited.environment if caller.inherited else caller.environment
        return Screening(_OWN_ENVIRONMENT | environment, self.jobs.unmasked_environments())

    async def screened(self, message: dict[str, Any]) -> dict[str, Any]:
        """Finish the screening of a call, on the whole message that answers it."""
        screen = screening.current.get()
        if screen and (unmasked := screen.those_in_need(self.store.db, screening.jobs_named_in(message))):
            return await self.store.read(partial(screen.answer, value=message, chosen=unmasked))
        return message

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
