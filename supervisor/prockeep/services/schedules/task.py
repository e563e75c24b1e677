"""Starting each scheduled service's runs when they are due."""

import math
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial

from prockeep.daemon.jobs import origins
from prockeep.daemon.jobs.control import make_way
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.runtime.tasks import log_failure
from prockeep.model.errors import ProckeepError
from prockeep.model.events import Skipped, Warned
from prockeep.model.record import Origin, StopOrder
from prockeep.model.units import format_time
from prockeep.services.schedules import timetable
from prockeep.services.schedules.registry import ScheduledService, Schedules
from prockeep.store.db.connections import explain
from prockeep.store.jobs import records

_LOOK_EVERY_S = 1.0  # timers stand still while a laptop sleeps, so the wall clock is read this often


class SchedulingTask:
    """Watches the wall clock, and starts or skips each run that is due."""

    def __init__(self, schedules: Schedules, jobs: JobTable, store: Store) -> None:
        self._schedules = schedules
        self._jobs = jobs
        self._store = store

    @property
    def is_busy(self) -> bool:
        return bool(self._schedules.running())

    async def run(self) -> None:
        last_look = math.inf  # the clock may have gone back while no supervisor ran
        while True:
            now = time.time()
            for service in self._schedules.running():
                self._jobs.keepers.own.keep_spare()  # with no job live, only that would revive a killed supervisor
                if not origins.has_folder(service.spec.workspace):
                    self._schedules.remove(service.spec.workspace, service.name)
                elif service.due_at <= now:
                    await self._jobs.in_turn(partial(self._take_due, service))
                elif service not in self._schedules.running():
                    continue  # it has changed while another had its turn
                elif now < last_look:
                    due_at = timetable.after_setback(service.schedule, service.due_at, now)
                    self._schedules.update(replace(service, due_at=due_at))
                else:
                    self._schedules.mend(service)
            last_look = now
            await self._schedules.bell.wait(self._pause(now))

    def _pause(self, last_look: float) -> float:
        ahead = [each.due_at - time.time() for each in self._schedules.running() if each.due_at > last_look]
        return min([_LOOK_EVERY_S, *ahead]) if self.is_busy else math.inf

    async def _take_due(self, service: ScheduledService) -> None:
        """Start or skip the run that is due, and move the schedule on. The caller has the turn."""
        if service not in self._schedules.running():
            return
        now = time.time()
        schedule = service.schedule
        request = f"schedule.{service.key}.{service.due_at}"
        holder, failure = self._jobs.name_holder(service.spec), service.failure
        try:
            if records.made_by(self._store.db, request):
                pass  # the last supervisor died between that and the step below
            elif holder and schedule.catch_up:
                return
            elif holder:
                await self._skip(service, f"j{holder.id} was still running")
            elif schedule.catch_up or timetable.is_on_time(schedule, service.due_at, now):
                failure = await self._try_start(service, request)
            else:
                await self._skip(service, "the machine slept or prockeep was stopped; catch_up would make up for it")
        except (ProckeepError, OSError) as error:
            log_failure(f"the scheduled run of {service.name}", error)
        due_at = timetable.next_run(schedule, now, service.due_at)
        self._schedules.update(replace(service, due_at=due_at, failure=failure))

    async def _try_start(self, service: ScheduledService, request: str) -> str | None:
        """Start a run, or else return why it could not be created. The first failure in a row also gives a notice."""
        try:
            await self._start(service, request)
        except (ProckeepError, OSError) as error:
            problem = explain(error, self._store.path) or error
            log_failure(f"the scheduled run of {service.name}", problem)
            failure = f"the run of {format_time(service.due_at)} could not start: {problem}"
            if not service.failure and (last := self._last_run(service)):
                with suppress(ProckeepError):  # a full disk may be the cause; `status` still tells of the failure
                    await self._jobs.note(Warned(last, failure))
            return failure
        return None

    async def _start(self, service: ScheduledService, request: str) -> None:
        assert service.inherited
        earlier = [each.id for each in self._jobs.active_named(service.spec.workspace, service.name)]
        await make_way(self._jobs, earlier, StopOrder("its schedule, for the next run"))  # what they left running
        await self._jobs.create(service.spec, service.inherited, Origin(), request)

    async def _skip(self, service: ScheduledService, reason: str) -> None:
        if last := self._last_run(service):
            await self._jobs.note(Skipped(last, f"the run of {format_time(service.due_at)}", reason))

    def _last_run(self, service: ScheduledService) -> int | None:
        return records.newest_named(self._store.db, service.name, service.spec.workspace)
