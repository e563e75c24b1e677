"""The supervisor's socket. A connection carries one call: a JSON line in, JSON lines out, and any confirmation."""

import asyncio
import json
import logging
import os
import select
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

from prockeep import builds
from prockeep.builds import is_uninstalled, uninstalled
from prockeep.daemon.call import Answered, Call, Choices
from prockeep.daemon.dispatch import Dispatcher
from prockeep.daemon.keepers.sources import KeeperSources
from prockeep.daemon.runtime.deadline import Bell, Deadline
from prockeep.daemon.runtime.lifetime import ExitReason, Lifetime
from prockeep.daemon.runtime.tasks import Tasks
from prockeep.home import Home, listen_at
from prockeep.model import limits, protocol, requests
from prockeep.model.caller import Caller, Context, sandboxed
from prockeep.model.errors import ProckeepError, bad_argument, quoted
from prockeep.model.protocol import Envelope
from prockeep.store.db.connections import explain
from prockeep.store.output import screening
from prockeep.system import backend, contexts
from prockeep.system.process import MOUNTS, PIDS, ROOT

_PROGRESS_EVERY_S = 0.1
_REQUEST_LIMIT_S = 60.0
_FOR_EVERY_BUILD = (requests.DaemonStatus.op, requests.DaemonStop.op, requests.DaemonYield.op)

log = logging.getLogger("prockeep")


class NeedsForkServer(Exception):
    """Only a descendant of the caller can give its context. So the caller starts one, and repeats the call."""

    def __init__(self, key: str) -> None:
        self.key = key


@dataclass
class Placement:
    """Compares a caller's context with the supervisor's own."""

    keepers: KeeperSources
    may_make_way: bool  # a supervisor in the foreground is where its user wants it

    def is_outdone_by(self, envelope: Envelope, peer: int | None) -> bool:
        """Tell whether a supervisor that this caller started would be freer than we are."""
        own, theirs = self.keepers.context, _context(envelope.caller)
        if not (theirs and envelope.may_take_over and self.may_make_way):
            return False
        if PIDS in contexts.other_isolation(own, theirs):
            return peer == 0  # it may take over only if it sees us
        return contexts.handicap(theirs) < contexts.handicap(own) and set(theirs.confinements) <= set(own.confinements)

    def place(self, caller: Caller, peer: int | None) -> Caller:
        """Note in the caller's inheritance which fork server its jobs come from."""
        if not (caller.inherited and (context := _context(caller))):
            return caller
        key, root = self.keepers.own.key, ""
        if lacking := self.keepers.out_of_reach(context):
            root = f"/proc/{peer}/root" if MOUNTS in lacking or ROOT in lacking else ""
            if peer == 0 or (root and not os.path.isdir(root)):
                raise sandboxed("the supervisor runs in another sandbox, from which it cannot see into yours")
            if not self.keepers.is_serving(key := contexts.key(context)):
                raise NeedsForkServer(key)
        return replace(caller, root=root, inherited=replace(caller.inherited, fork_server=key))


def _context(caller: Caller) -> Context | None:
    return caller.inherited.context if caller.inherited else None


class Server:
    """Listens on the home's socket, and holds what its connections share."""

    def __init__(
        self,
        home: Home,
        dispatch: Dispatcher,
        placement: Placement,
        lifetime: Lifetime,
        tasks: Tasks,
    ) -> None:
        self.home = home
        self.dispatch = dispatch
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
            self.finish(protocol.answer_message(self._refusal(error)))

    def _refusal(self, error: Exception) -> ProckeepError:
        """Turn any exception into an error for the client."""
        home = self._server.home
        if isinstance(error, ProckeepError):
            return error
        if problem := uninstalled() if is_uninstalled() else explain(error, home.database):
            return problem
        log.error("a call failed", exc_info=error)
        return ProckeepError("internal", f"prockeep met a fault: {error!r}", f"please report it, with {home.log}")

    async def _answer(self) -> None:
        limits.check_size("the request in bytes", len(self._received), limits.MAX_REQUEST_BYTES, "send less at once")
        received, self._received = protocol.ReceivedCall(self._received), bytearray()
        peer = backend.peer_pid(self._transport.get_extra_info("socket"))
        if received.op not in _FOR_EVERY_BUILD and self._must_make_way(received, peer):
            return self.finish({"replaced": True})
        envelope = received.envelope
        if not (kind := requests.BY_OP.get(envelope.op)):
            raise bad_argument(f"{quoted(envelope.op)} is not an operation", "use prockeep's own client")
        request = kind.from_wire(envelope.arguments)
        max_wait = getattr(request, "max_wait", None)
        spent = envelope.elapsed + time.monotonic() - self._began
        deadline = Deadline(None if max_wait is None else max_wait - spent)
        caller = self._server.placement.place(envelope.caller, peer)
        choices = Choices(envelope.choices, self._tell_choice)
        call = Call(envelope.id, caller, envelope.elapsed, self._progress, deadline, choices)
        if self._server.confirming:
            await asyncio.wait(self._server.confirming, timeout=protocol.HEARTBEAT_S)
        with screening.screened(self._server.dispatch.screening_for(call)):
            await self._respond(call, request, envelope.is_read)
        return self._transport.close()

    def _must_make_way(self, received: protocol.ReceivedCall, peer: int | None) -> bool:
        """Leave if another supervisor would serve this caller better. The caller then starts that one."""
        lifetime = self._server.lifetime
        lifetime.end_if_files_are_gone()
        is_hook = received.op == requests.ShellHook.op  # it has no time to find out its own build
        if not lifetime.reason.done() and (
            builds.own_build().is_stale if is_hook else builds.must_give_way(received.build)
        ):
            lifetime.end(ExitReason.REPLACED)
        if not lifetime.reason.done() and self._server.placement.is_outdone_by(received.envelope, peer):
            lifetime.end(ExitReason.OUTDONE)
        return lifetime.reason.done()

    async def _respond(self, call: Call, request: requests.Request, is_read: bool) -> None:
        readers = self._server.dispatch.jobs.extensions.readers
        if readers and is_read:
            return await readers.deliver(call, request, partial(self._outcome, call, request), self._send)
        if readers and call.caller.reader:  # it may start a job, and die before it reads anything
            await readers.check_in(call)
        await self._send((await self._outcome(call, request)).result, confirm=False)
        return None

    async def _outcome(self, call: Call, request: requests.Request) -> Answered:
        """Run the operation. An error takes the place of its result."""
        lifetime = self._server.lifetime
        try:
            return await self._server.dispatch(call, request)
        except Exception as error:
            lifetime.end_if_files_are_gone()
            if not isinstance(error, ProckeepError) or error.code == "upgraded":
                lifetime.end_if_upgraded()
            if lifetime.reason.done():  # that may be the cause, so the next supervisor gets the call
                await asyncio.Future()
            return Answered(self._refusal(error))

    async def _send(self, outcome: object, confirm: bool) -> bool:
        message = protocol.answer_message(await self._server.dispatch.screened(outcome))
        if not confirm:
            self.finish(message)
            return False
        self._write(json.dumps(message | {"confirm": bool(getattr(outcome, "notices", None))}).encode())
        self._confirmation = Bell()
        return await self._confirmation.wait(protocol.SILENCE_LIMIT_S)
