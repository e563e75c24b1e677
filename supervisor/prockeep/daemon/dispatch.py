"""Handing each request to its operation, which has until the call's deadline."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from prockeep.config.settings import SettingsFile
from prockeep.daemon.call import Answered, Call, Operation
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.runtime.database import Store
from prockeep.model import requests
from prockeep.model.errors import ProckeepError
from prockeep.model.units import format_time
from prockeep.store.output import screening
from prockeep.store.output.screening import Screening

T = TypeVar("T")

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

    async def screened(self, outcome: T) -> T:
        """Finish the screening of a call, on its whole result or error."""
        screen = screening.current.get()
        if screen and (unmasked := screen.those_in_need(self.store.db, screening.jobs_named_in(outcome))):
            return await self.store.read(partial(screen.answer, value=outcome, chosen=unmasked))
        return outcome

    async def __call__(self, call: Call, request: requests.Request) -> Answered:
        self._check_settings(request)
        operation = next(self.operations[kind] for kind in type(request).__mro__ if kind in self.operations)
        try:
            async with call.deadline.timeout(_MOST_OVERTIME_S) as backstop:
                outcome = await operation(call, request)
            return outcome if isinstance(outcome, Answered) else Answered(outcome)
        except ProckeepError as error:
            raise self._not_yet_started(call, error) or error from None
        except TimeoutError:
            if not backstop.expired():
                raise
        hint = "any change that it began goes on: see `status`, and run `prockeep doctor` if this recurs"
        raise ProckeepError("overdue", f"the call had no answer {_MOST_OVERTIME_S:.0f} s after its max_wait", hint)

    def _not_yet_started(self, call: Call, error: ProckeepError) -> ProckeepError | None:
        """Say more of a job that was not found, if it is yet to come."""
        planned = self.jobs.planned(call.workspace) if error.code == "not_found" else []
        if not (job := next((each for each in planned if each.name == error.subject), None)):
            return None
        if job.due_at is None:
            message = f"{job.name} has not started yet; it waits for the services that it needs"
            return error.changed(message=message, hint="`prockeep up` waits until it is ready")
        due = format_time(job.due_at)
        message = f"{job.name} has no run yet; its next is at {due}" + (f"; {job.failure}" if job.failure else "")
        return error.changed(message=message, hint=f"`down {job.name}` ends its schedule", time=due)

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
