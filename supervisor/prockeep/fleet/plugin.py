"""Plugging the fleet into the supervisor: its shippers, `fleet status` and `fleet flush`."""

import asyncio
import time
from contextlib import suppress
from functools import partial

from prockeep.config.settings import SettingsFile
from prockeep.daemon.call import Call
from prockeep.daemon.core import Core
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.runtime.feed import EventFeed
from prockeep.daemon.runtime.lifetime import Lifetime
from prockeep.fleet import shipments
from prockeep.fleet.access import with_variables_of
from prockeep.fleet.failures import check_libraries
from prockeep.fleet.settings import FLEET_TABLE, OPENSEARCH, OTLP
from prockeep.fleet.shipments import HighWater
from prockeep.fleet.shipper import Shipper
from prockeep.model import requests
from prockeep.model.errors import ProckeepError
from prockeep.model.results.admin import FleetStatus, SinkStatus
from prockeep.model.units import format_size, format_time

_PATIENCE_S = 60.0  # without progress, for a flush that has no max_wait
_STORING_S = 10.0
_LOOK_EVERY_S = 1.0


def install(core: Core) -> None:
    core.settings.add_table(FLEET_TABLE)
    shipping = Shipping(core.jobs, core.store, core.settings, core.lifetime, core.feed)
    core.background += shipping.shippers
    core.before_exit.append(shipping.close)
    core.extensions.before_removal.append(shipments.note_removal)
    core.operations[requests.FleetStatusRequest] = shipping.status
    core.operations[requests.FleetFlush] = shipping.flush


class Shipping:
    """Owns one shipper for each sink, and answers the calls about them."""

    def __init__(
        self, jobs: JobTable, store: Store, settings: SettingsFile, lifetime: Lifetime, feed: EventFeed
    ) -> None:
        self.shippers = [Shipper(sink, store, settings, feed, lifetime.end_if_upgraded) for sink in (OTLP, OPENSEARCH)]
        self._jobs = jobs
        self._store = store
        self._settings = settings

    def close(self) -> None:
        for shipper in self.shippers:
            shipper.close()

    async def status(self, call: Call, request: requests.Request) -> FleetStatus:
        sinks = [await self._status_of(each) for each in self._in_use()]
        settings = self._settings.current.of(FLEET_TABLE)
        return FleetStatus(settings.host_name, settings.output, sinks)

    async def flush(self, call: Call, request: requests.FleetFlush) -> FleetStatus:
        """Wait until every sink has all that had happened when the call came."""
        shippers = self._in_use()
        await call.deadline.or_none(self._jobs.until_recorded(self._jobs.runners))
        await self._store_live_output(min(_STORING_S, call.deadline.allowance()))
        mark = await self._store.read(shipments.high_water)
        problems = await asyncio.gather(*(self._deliver(each, mark, call, request) for each in shippers))
        if problem := next(filter(None, problems), None):
            message = "; ".join(each.message for each in problems if each)
            raise ProckeepError("not_delivered", message, problem.hint)
        return await self.status(call, request)

    def _in_use(self) -> list[Shipper]:
        if not (shippers := [each for each in self.shippers if each.is_on]):
            hint = "set `otlp` or `opensearch` under [fleet] in the settings; `otlp = true` uses OTLP's variables"
            raise ProckeepError("fleet_off", "this home sends nothing to a fleet", hint)
        for shipper in shippers:
            check_libraries(shipper.sink)
        return shippers

    async def _store_live_output(self, seconds: float) -> None:
        attempts = filter(None, map(self._jobs.attempt, self._jobs.runners))
        with suppress(TimeoutError):  # a keeper may be frozen
            async with asyncio.timeout(seconds):
                await asyncio.gather(*(each.output.catch_up(in_full=True) for each in attempts), return_exceptions=True)

    async def _deliver(
        self, shipper: Shipper, mark: HighWater, call: Call, request: requests.FleetFlush
    ) -> ProckeepError | None:
        """Flush one sink, and return the error to report if something has not arrived."""
        shipper.variables = with_variables_of(call.inherited.environment, shipper.variables)
        shipper.waiting_flushes += 1
        try:
            shipper.hurry()
            has_arrived = await self._await_arrival(shipper, mark, call, has_max_wait=request.max_wait is not None)
        finally:
            shipper.waiting_flushes -= 1
        if not has_arrived:
            return await self._undelivered(shipper)
        await call.deadline.or_none(shipper.publish())
        if rejected := await self._store.writer.commit(partial(shipments.take_unreported, sink=shipper.sink)):
            reason = f": {shipper.last_error[0]}" if shipper.last_error else ""
            message = f"{shipper.sink} has rejected {rejected:,} records for good{reason}"
            return ProckeepError("not_delivered", message, "check the address, and see the server's log")
        return None

    async def _await_arrival(self, shipper: Shipper, mark: HighWater, call: Call, has_max_wait: bool) -> bool:
        began, output = time.monotonic(), self._settings.current.of(FLEET_TABLE).output
        while not await self._store.read(partial(shipments.has_reached, sink=shipper.sink, output=output, mark=mark)):
            is_stuck = not has_max_wait and time.monotonic() - max(began, shipper.progress_at) > _PATIENCE_S
            if is_stuck or shipper.is_refused or call.deadline.has_passed or not shipper.is_on:
                return False
            call.progress("delivering", 0, 0)
            await shipper.next_step(min(_LOOK_EVERY_S, call.deadline.left))
        return True

    async def _undelivered(self, shipper: Shipper) -> ProckeepError:
        status, failure = await self._status_of(shipper), shipper.failure
        waiting = f"{status.pending_events:,} events and {format_size(status.pending_bytes)} of output"
        message = f"{shipper.sink} still lacks {waiting}" + (f": {failure.message}" if failure else "")
        return ProckeepError(
            "not_delivered", message, failure.hint if failure else "the server is slow or silent; flush again"
        )

    async def _status_of(self, shipper: Shipper) -> SinkStatus:
        settings, sink = self._settings.current.of(FLEET_TABLE), shipper.sink
        backlog = await self._store.read(partial(shipments.backlog, sink=sink, output=settings.output))
        state = "refused" if shipper.is_refused else "retrying" if shipper.failure else "sending"
        error, error_at = shipper.last_error or (None, None)
        return SinkStatus(
            name=sink,
            address=settings.shown_address(sink),
            state=state if backlog.events or backlog.jobs else "delivered",
            lag_s=round(max(0.0, time.time() - backlog.since), 3) if backlog.since else 0.0,
            pending_events=backlog.events,
            pending_jobs=backlog.jobs,
            pending_bytes=backlog.bytes,
            last_error=str(shipper.failure) if shipper.failure else error,
            last_error_at=format_time(error_at) if error_at else None,
            **shipments.losses(self._store.db, sink)._asdict(),
        )
