"""The supervisor's socket. A connection carries one call: a JSON line in, JSON lines out, and any confirmation."""

import asyncio
import json
import logging
import os
import select
import sys
import time
from contextlib import suppress
from typing import Any, cast

from prockeep import __version__
from prockeep.daemon.call import Call, Choices
from prockeep.daemon.dispatch import Dispatcher
from prockeep.daemon.placement import NeedsForkServer, Placement
from prockeep.daemon.readers.delivery import Deliveries
from prockeep.daemon.runtime.bell import Bell
from prockeep.daemon.runtime.deadline import Deadline
from prockeep.daemon.runtime.lifetime import ExitReason, Lifetime
from prockeep.daemon.runtime.tasks import Tasks, log_failure
from prockeep.home import Home, listen_at
from prockeep.installation import is_uninstalled, uninstalled
from prockeep.model import limits, protocol, requests
from prockeep.model.errors import ProckeepError, bad_argument, quoted
from prockeep.model.wire import to_json
from prockeep.store.db.connections import explain
from prockeep.store.output import screening
from prockeep.system import backend

_PROGRESS_EVERY_S = 0.1
_REQUEST_LIMIT_S = 60.0

log = logging.getLogger("prockeep")


class Server:
    """Listens on the home's socket, and holds what its connections share."""

    def __init__(
        self,
        home: Home,
        dispatch: Dispatcher,
        deliveries: Deliveries,
        placement: Placement,
        lifetime: Lifetime,
        tasks: Tasks,
    ) -> None:
        self.home = home
        self.dispatch = dispatch
        self.deliveries = deliveries
        self.placement = placement
        self.lifetime = lifetime
        self.tasks = tasks
        self.connections: set[_Connection] = set()
        self.confirming: set[asyncio.Task[None]] = set()  # the calls that are storing their readers' places
        self.last_call_at = 0.0
        self._server: asyncio.Server | None = None

    async def listen(self) -> None:
        """Bind the socket, or bind it again once it has been deleted."""
        if self._server:
            self._server.close()
        with suppress(FileNotFoundError):
            os.unlink(self.home.socket)
        listener = listen_at(self.home.socket)
        loop = asyncio.get_running_loop()
        self._server = await loop.create_unix_server(lambda: _Connection(self), sock=listener, backlog=1024)

    async def stop(self, why: ExitReason) -> None:
        """Stop listening. Calls that are cut off go on with the next supervisor, unless there is to be none."""
        if self._server:
            self._server.close()
        await asyncio.sleep(0)  # the call that asked for this is answered first
        for connection in list(self.connections):
            if not why.has_successor:
                connection.finish(protocol.daemon_stopped(why.value).to_json())
            elif why is ExitReason.OUTDONE:
                connection.finish({"stand_back": True})  # or this caller might start the next supervisor


class _Connection(asyncio.Protocol):
    """Reads one request, sends heartbeats while it is served, and writes the answer."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._received = bytearray()
        self._task: asyncio.Task[None] | None = None
        self._confirmation: Bell | None = None
        self._began = self._progress_at = time.monotonic()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._server.connections.add(self)
        self._timer = asyncio.get_running_loop().call_later(protocol.HEARTBEAT_S, self._beat)
        if backend.peer_uid(transport.get_extra_info("socket")) != os.getuid():
            hint = "each user has a home of their own; check PROCKEEP_HOME"
            self.finish(ProckeepError("forbidden", "this supervisor is another user's", hint).to_json())

    def data_received(self, data: bytes) -> None:
        if self._task:
            if self._confirmation and data == protocol.CONFIRMATION:
                self._server.confirming.add(self._task)
                self._task.add_done_callback(self._server.confirming.discard)
                self._confirmation.ring()
            return
        self._received += data
        if b"\n" in data or len(self._received) > limits.MAX_REQUEST_BYTES:
            if self._is_abandoned():
                self._transport.abort()
            else:
                self._task = self._server.tasks.spawn(self._serve())

    def connection_lost(self, error: Exception | None) -> None:
        self._server.connections.discard(self)
        self._server.last_call_at = time.monotonic()
        self._timer.cancel()
        if self._task and self._task not in self._server.confirming:
            self._task.cancel()

    def finish(self, message: dict[str, Any]) -> None:
        self._write(json.dumps(message).encode())
        self._transport.close()

    def _write(self, line: bytes) -> None:
        if not self._transport.is_closing():
            self._transport.write(line + b"\n")

    def _beat(self) -> None:
        """Send a heartbeat, by which a client tells a long wait from a frozen supervisor."""
        if not self._task and time.monotonic() - self._began > _REQUEST_LIMIT_S:
            self._transport.abort()
        elif not self._transport.get_write_buffer_size():
            self._write(b"")
        self._timer = asyncio.get_running_loop().call_later(protocol.HEARTBEAT_S, self._beat)

    def _progress(self, what: str, done: int, total: int) -> None:
        if time.monotonic() - self._progress_at >= _PROGRESS_EVERY_S:
            self._progress_at = time.monotonic()
            self._write(json.dumps({"progress": [what, done, total]}).encode())

    def _tell_choice(self, reference: str, job: str) -> None:
        self._write(json.dumps({"choices": {reference: job}}).encode())

    def _is_abandoned(self) -> bool:
        """Tell whether the client has hung up. It has then reported a failure, so its call must not run late."""
        poller = select.poll()
        poller.register(self._transport.get_extra_info("socket"), select.POLLHUP)  # macOS reports it only if asked
        return any(events & select.POLLHUP for _, events in poller.poll(0))

    async def _serve(self) -> None:
        try:
            await self._answer()
        except NeedsForkServer as need:
            self.finish({"needs_fork_server": need.key})
        except Exception as error:
            self.finish(self._refusal(error))

    def _refusal(self, error: Exception) -> dict[str, Any]:
        """Turn any exception into the JSON of an error for the client."""
        home = self._server.home
        if isinstance(error, ProckeepError):
            return error.to_json()
        if not (problem := uninstalled() if is_uninstalled() else explain(error, home.database)):
            log.error("a call failed", exc_info=error)
            problem = ProckeepError(
                "internal", f"prockeep met a fault: {error!r}", f"please report it, with {home.log}"
            )
        return problem.to_json()

    async def _answer(self) -> None:
        limits.check_size("the request in bytes", len(self._received), limits.MAX_REQUEST_BYTES, "send less at once")
        envelope = protocol.Envelope.parse(self._received)
        self._received = bytearray()
        kind = requests.BY_OP.get(envelope.op)
        is_about_us = kind in (requests.DaemonStatus, requests.DaemonStop, requests.DaemonYield)
        peer = backend.peer_pid(self._transport.get_extra_info("socket"))
        if not is_about_us and self._must_make_way(envelope, peer):
            return self.finish({"replaced": True})
        if kind is None:
            raise bad_argument(f"{quoted(envelope.op)} is not an operation", "use prockeep's own client")
        request = kind(envelope.arguments)
        max_wait = getattr(request, "max_wait", None)
        spent = envelope.elapsed + time.monotonic() - self._began
        deadline = Deadline(None if max_wait is None else max_wait - spent)
        choices = Choices() if envelope.choices is None else Choices(envelope.choices, self._tell_choice)
        caller = self._server.placement.place(envelope.caller, peer)
        call = Call(envelope.id, caller, envelope.elapsed, self._progress, deadline, choices)
        if self._server.confirming:
            await asyncio.wait(self._server.confirming, timeout=protocol.HEARTBEAT_S)
        with screening.screened(self._server.dispatch.screening_for(call)):
            if envelope.is_read:
                return await self._deliver(call, request)
            if call.caller.reader:  # it may start a job, and die before it reads anything
                await self._server.deliveries.check_in(call)
            return self.finish(await self._server.dispatch.screened(await self._outcome(call, request)))

    def _must_make_way(self, envelope: protocol.Envelope, peer: int | None) -> bool:
        """Leave if another supervisor would serve this caller better. The caller then starts that one."""
        lifetime = self._server.lifetime
        lifetime.end_if_files_are_gone()
        if protocol.is_newer(envelope.version, __version__):
            lifetime.end(ExitReason.REPLACED)
        elif envelope.python not in ("", sys.executable) and is_uninstalled() and os.path.exists(envelope.python):
            lifetime.end(ExitReason.UNINSTALLED)
        elif self._server.placement.is_outdone_by(envelope, peer):
            lifetime.end(ExitReason.OUTDONE)
        return lifetime.reason.done()

    async def _outcome(self, call: Call, request: requests.Request) -> dict[str, Any]:
        try:
            return {"result": to_json(await self._server.dispatch(call, request))}
        except Exception as error:
            self._server.lifetime.end_if_files_are_gone()
            if self._server.lifetime.reason.done():  # that may be the cause, so the next supervisor gets the call
                await asyncio.Future()
            return self._refusal(error)

    async def _deliver(self, call: Call, request: requests.Request) -> None:
        """Answer a reader. Its places move only when it confirms the answer, and the connection closes after that."""
        deliveries = self._server.deliveries
        async with deliveries.begin(call, request) as delivery:
            message = await self._outcome(call, request)
            try:
                message["notices"] = to_json(await deliveries.notices_for(delivery, message.get("result")))
            except Exception as error:  # the answer matters more, and the notices stay pending
                log_failure("finding notices", explain(error, self._server.home.database) or error)
                delivery.moves.clear()
            message = await self._server.dispatch.screened(message)
            if not delivery.moves:
                return self.finish(message)
            self._write(json.dumps(message | {"confirm": True}).encode())
            self._confirmation = Bell()
            if await self._confirmation.wait(protocol.SILENCE_LIMIT_S):
                await deliveries.confirm(delivery)
        return self._transport.close()
