"""Running one port, HTTP or command check, in the context that the service has."""

import asyncio
import os
import re
import socket
import ssl
import string
from base64 import b64encode
from collections.abc import Awaitable, Callable
from functools import cache, partial
from urllib.parse import SplitResult, quote, unquote_to_bytes, urlsplit

from prockeep import __version__
from prockeep.daemon.jobs.attempt import LiveAttempt
from prockeep.daemon.jobs.runner import Runner
from prockeep.daemon.keepers.errands import command_failure
from prockeep.daemon.keepers.secrets import masking_finder
from prockeep.daemon.keepers.sources import KeeperSources
from prockeep.model.caller import Inherited
from prockeep.model.record import Check

READY_PROBE_LIMIT_S = 10.0


_STATUS_LINE = re.compile(rb"HTTP/[\d.]+ +(\d{3})")
_LOOPBACK = [(socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")]
_LONGEST_LINE = 1 << 20

OpenSocket = Callable[[int], Awaitable[socket.socket]]


async def failure_of(check: Check, runner: Runner, attempt: LiveAttempt, keepers: KeeperSources) -> str | None:
    """Say how a check fails. None if it passes. Its timeout covers all of it, and it shares no thread with another."""
    if check.any_port:
        return None if await attempt.listening_ports() else "it listens on no port"
    if check.port and not check.external:
        return None if check.port in await attempt.listening_ports() else f"nothing of it listens on port {check.port}"
    inherited = runner.inherited or Inherited(dict(os.environ), umask=0o077, open_files=1024)  # its file was deleted
    open_socket = partial(keepers.new_socket, inherited) if keepers.has_other_network(inherited) else open_own_socket
    try:
        async with asyncio.timeout(check.timeout):
            if check.port:
                return await port_failure(check.port, open_socket)
            if check.http:
                return f"{check.shown_url}{how}" if (how := await http_failure(check.http, open_socket)) else None
            failure = await command_failure(check.command or [], runner.record.spec.cwd, inherited, keepers)
            return failure and masking_finder(runner.record.spec, inherited).masked(failure)
    except TimeoutError:
        return "its command timed out" if check.command else f"{check.shown_url or f'port {check.port}'}: timed out"
    except OSError as error:
        return f"its command cannot run: {error.strerror}"


async def open_own_socket(family: int) -> socket.socket:
    return socket.socket(family)


async def port_failure(port: int, open_socket: OpenSocket) -> str | None:
    try:
        (await _connect("localhost", port, open_socket)).close()
    except OSError:
        return f"nothing listens on port {port}"
    return None


async def http_failure(url: str, open_socket: OpenSocket) -> str | None:
    """Fetch a URL's headers with no proxy and no redirects, so that only the named server is asked.

    A failure is worded to follow the URL.
    """
    address = urlsplit(url)
    host, tls = address.hostname or "", _tls() if address.scheme == "https" else None
    try:
        request = _request(address)
        connection = await _connect(host, address.port or (443 if tls else 80), open_socket)
        reader, writer = await asyncio.open_connection(
            sock=connection, ssl=tls, server_hostname=tls and host, limit=_LONGEST_LINE
        )
        try:
            writer.write(request)
            status = await _status(reader)
        finally:
            writer.transport.abort()
    except (OSError, ValueError) as error:
        return f": {error or type(error).__name__}"
    return None if status < 400 else f" answered {status}"


def _request(address: SplitResult) -> bytes:
    credentials, _, host = address.netloc.rpartition("@")
    target = quote((address.path or "/") + (f"?{address.query}" if address.query else ""), safe=string.punctuation)
    lines = [f"GET {target} HTTP/1.1", f"Host: {host.encode('idna').decode()}", f"User-Agent: prockeep/{__version__}"]
    lines += ["Accept: */*", "Connection: close"]  # without the first, Vite answers 404
    if credentials:
        pair = unquote_to_bytes(credentials if ":" in credentials else f"{credentials}:")
        lines.append(f"Authorization: Basic {b64encode(pair).decode()}")
    return "\r\n".join([*lines, "", ""]).encode()


async def _status(reader: asyncio.StreamReader) -> int:
    """Read to the end of the headers, and judge none of them: HTTP libraries refuse answers that curl accepts."""
    while True:
        if not (found := _STATUS_LINE.match(line := await reader.readline())):
            raise ValueError("its answer is not HTTP" if line else "it closed the connection without an answer")
        while (await reader.readline()).strip():
            pass
        if (status := int(found[1])) >= 200:
            return status


async def _connect(host: str, port: int, open_socket: OpenSocket) -> socket.socket:
    """Try each address of a host. Any name under localhost is this machine, whatever the resolver says."""
    loop, problems = asyncio.get_running_loop(), list[OSError]()
    if f".{host}".endswith(".localhost"):
        addresses: list[tuple[int, tuple[object, ...]]] = [(family, (each, port)) for family, each in _LOOPBACK]
    else:
        addresses = [(each[0], each[4]) for each in await loop.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
    for family, address in addresses:
        try:
            with await open_socket(family) as connection:
                connection.setblocking(False)
                await loop.sock_connect(connection, address)
                return connection.dup()
        except OSError as error:
            problems.append(error)
    raise problems[0]


@cache
def _tls() -> ssl.SSLContext:
    """Make a context that verifies nothing: development certificates are seldom signed, and a check trusts no reply."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context
