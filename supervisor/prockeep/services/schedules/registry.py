"""The schedules that `up` has set. Each has a file beside the live jobs', so a killed supervisor is revived for it."""

import hashlib
import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from prockeep.daemon.extensions import PlannedJob
from prockeep.daemon.jobs.events import ServicesDismissed
from prockeep.daemon.runtime.deadline import Bell
from prockeep.daemon.runtime.feed import EventFeed
from prockeep.daemon.runtime.lifetime import BOOT_ID
from prockeep.daemon.runtime.private_files import read_value, remove_file, write_value
from prockeep.home import Home
from prockeep.model.caller import Inherited
from prockeep.model.options import input_bytes
from prockeep.model.record import Schedule, Spec
from prockeep.model.results.listings import ScheduleState
from prockeep.model.units import format_time
from prockeep.services.schedules import timetable


@dataclass(frozen=True)
class ScheduledService:
    """A service with a schedule, as it is stored in JSON: add fields, never change one."""

    spec: Spec
    schedule: Schedule  # in its caller's zone, unless it names one
    inherited: Inherited | None  # None after a reboot, when it rests until `up` or `daemon start --resume`
    boot_id: str
    due_at: float
    failure: str | None = None  # why its last run could not be created; a run that is created clears this

    @property
    def name(self) -> str:
        return self.spec.name or ""

    @property
    def state(self) -> ScheduleState:
        return ScheduleState(self.name, format_time(self.due_at))

    @property
    def key(self) -> str:
        return _key(self.spec.workspace, self.name)


class Schedules:
    """Keeps the schedules of all workspaces, in memory and in their files."""

    def __init__(self, home: Home, owns_home: Callable[[], bool], feed: EventFeed) -> None:
        self.bell = Bell()  # rings when one is set
        self._folder = home.live
        self._owns_home = owns_home
        self._all: dict[str, ScheduledService] = {}
        for path in Path(home.live).glob("schedule-*.json"):
            if found := read_value(str(path), ScheduledService):
                self._all[found.key] = found
            if found and found.inherited and found.boot_id != BOOT_ID:
                self.update(replace(found, inherited=None))
        feed.subscribe(ServicesDismissed, self._dismiss)

    def running(self, workspace: str | None = None) -> list[ScheduledService]:
        return [each for each in self._all.values() if each.inherited and workspace in (None, each.spec.workspace)]

    def planned(self, workspace: str | None) -> list[PlannedJob]:
        return [
            PlannedJob(each.spec.workspace, each.name, due_at=each.due_at, failure=each.failure)
            for each in self.running(workspace)
        ]

    def workspaces(self) -> list[str]:
        return [each.spec.workspace for each in self.running()]

    def resting(self) -> list[ScheduledService]:
        """List the schedules from before a reboot, which start nothing until they are set again."""
        return [each for each in self._all.values() if not each.inherited]

    def find(self, workspace: str, name: str) -> ScheduledService | None:
        return next((each for each in self.running(workspace) if each.name == name), None)

    def set(self, spec: Spec, schedule: Schedule, inherited: Inherited) -> None:
        """Set a service's schedule. One that was set before, for the same times, stays due when it was."""
        schedule = timetable.in_callers_zone(schedule, inherited.environment)
        before = self._all.get(_key(spec.workspace, spec.name or ""))
        due_at = before.due_at if before and before.schedule == schedule else timetable.next_run(schedule, time.time())
        service = ScheduledService(spec, schedule, inherited, BOOT_ID, due_at)
        self._write(service)
        self._all[service.key] = service
        self.bell.ring()

    def update(self, service: ScheduledService) -> None:
        """Note a change. On a full disk it holds for as long as this supervisor does."""
        if service.key in self._all:
            self._all[service.key] = service
            with suppress(OSError):
                self._write(service)

    def mend(self, service: ScheduledService) -> None:
        """Write a file again that a cleaner of old files has taken."""
        if os.path.isdir(self._folder) and not os.path.exists(self._path(service.key)):
            self.update(service)

    def remove(self, workspace: str, name: str) -> None:
        if self._all.pop(key := _key(workspace, name), None) and self._owns_home():
            remove_file(self._path(key))

    def _dismiss(self, event: ServicesDismissed) -> None:
        for each in [each for each in self._all.values() if event.covers(each.spec)]:
            self.remove(each.spec.workspace, each.name)

    def _write(self, service: ScheduledService) -> None:
        if self._owns_home():
            write_value(self._path(service.key), service)

    def _path(self, key: str) -> str:
        return f"{self._folder}/schedule-{key}.json"


def _key(workspace: str, name: str) -> str:
    return hashlib.sha256(input_bytes(f"{workspace}\0{name}")).hexdigest()[:24]
