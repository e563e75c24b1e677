"""Running one port, HTTP or command check, in the context that the service has."""

import asyncio
import os
import socket
import ssl
import string
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from functools import cache, partial
from urllib.parse import quote, urlsplit

from prockeep.daemon.jobs.attempt import LiveAttempt
from prockeep.daemon.jobs.runner import Runner
from prockeep.daemon.keepers.connection import KeeperGone
from prockeep.daemon.keepers.sources import KeeperSources
from prockeep.daemon.waits.conditions import listens_on
from prockeep.keeper.protocol import Message, Program
from prockeep.model.caller import Inherited
from prockeep.model.record import Check
from prockeep.system.process import MARKER_VARIABLE
from prockeep.text.clean import clean

READY_PROBE_LIMIT_S = 10.0

_READ_BYTES = 16 << 10
_SPAWN_TRIES = 3  # the spare keeper may have been killed

_OpenSocket = Callable[[int], Awaitable[socket.socket]]


async def failure_of(check: Check, runner: Runner, attempt: LiveAttempt, keepers: KeeperSources) -> str | None:
    """Say how a check fails. None if it passes. Its timeout covers all of it, and it shares no thread with another."""
    if check.port:
        return None if await listens_on(attempt, check.port) else f"nothing of it listens on port {check.port}"
    inherited = runner.inherited or Inherited(dict(os.environ), umask=0o077, open_files=1024)  # its file was deleted
    try:
        async with asyncio.timeout(check.timeout):
            if check.http:
                is_apart = keepers.has_other_network(inherited)
                return await _http_failure(check.http, partial(keepers.new_socket, inherited) if is_apart else None)
            return await _command_failure(check, runner.record.spec.cwd, inherited, keepers)
    except TimeoutError:
        return f"{check.http}: timed out" if check.http else "its command timed out"
    except OSError as error:
        return f"its command cannot run: {error.strerror}"


async def _http_failure(url: str, open_socket: _OpenSocket | None) -> str | None:
    """Fetch a URL's headers with no proxy and no redirects, so that only the named server is asked."""
    import h11

    address, exchange = urlsplit(url), h11.Connection(h11.CLIENT)
    is_secure = address.scheme == "https"
    try:
        target = quote(address._replace(scheme="", netloc="", fragment="").geturl() or "/", safe=string.punctuation)
        headers = [(b"Host", address.netloc.rpartition("@")[2].encode("idna")), (b"Connection", b"close")]
        request = exchange.send(h11.Request(method="GET", target=target, headers=headers))
        port = address.port or (443 if is_secure else 80)
        host, tls = address.hostname or "", _tls() if is_secure else None
        if open_socket:
            connection = await _connect(host, port, open_socket)
            reader, writer = await asyncio.open_connection(sock=connection, ssl=tls, server_hostname=tls and host)
        else:
            reader, writer = await asyncio.open_connection(host, port, ssl=tls)
        try:
            writer.write(request)
            while not isinstance(response := exchange.next_event(), h11.Response):
                if response is h11.NEED_DATA:
                    if not (data := await reader.read(_READ_BYTES)):
                        return f"{url} closed the connection without an answer"
                    exchange.receive_data(data)
        finally:
            writer.transport.abort()
    except (OSError, ValueError, h11.ProtocolError) as error:
        return f"{url}: {error or type(error).__name__}"
    return None if response.status_code < 400 else f"{url} answered {response.status_code}"


async def _connect(host: str, port: int, open_socket: _OpenSocket) -> socket.socket:
    """Try each address of a host, on sockets that are made elsewhere."""
    loop, problem = asyncio.get_running_loop(), OSError(f"{host} has no address")
    for family, *_, address in await loop.getaddrinfo(host, port, type=socket.SOCK_STREAM):
        try:
            with await open_socket(family) as connection:
                connection.setblocking(False)
                await loop.sock_connect(connection, address)
                return connection.dup()
        except OSError as error:
            problem = error
    raise problem


@cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()


async def _command_failure(check: Check, cwd: str, inherited: Inherited, keepers: KeeperSources) -> str | None:
    """A keeper runs the command, and ends its whole tree when we hang up, even if that is because we were killed."""
    marker = f"check.{os.urandom(8).hex()}"
    program = Program(
        marker=marker,
        command=check.command or [],
        cwd=cwd,
        environment=inherited.environment | {MARKER_VARIABLE: marker},
        umask=inherited.umask,
        open_files=inherited.open_files,
        resources=keepers.resources_to_set(inherited.context),
        size=None,
    )
    for _ in range(_SPAWN_TRIES):
        with suppress(KeeperGone), closing(await keepers.take(inherited)) as keeper:
            return _verdict(await keeper.call("check", program=program))
    return "its command cannot run: no keeper process could be started"


def _verdict(result: Message) -> str | None:
    if "errno" in result:
        return f"its command cannot run: {os.strerror(result['errno'])}"
    last_words = clean(result["last_words"].encode("latin-1")).strip().rpartition("\n")[2]
    failure = f"its command exited with code {result['exit_code']}" + (f": {last_words}" if last_words else "")
    return failure if result["exit_code"] else None
