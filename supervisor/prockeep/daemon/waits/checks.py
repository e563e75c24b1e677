"""Running one port, HTTP or command check."""

import asyncio
import os
import signal
import ssl
import string
import subprocess
import tempfile
from contextlib import suppress
from functools import cache
from typing import IO, Any
from urllib.parse import quote, urlsplit

from prockeep.daemon.jobs.attempt import LiveAttempt
from prockeep.daemon.jobs.runner import Runner
from prockeep.daemon.waits.conditions import listens_on
from prockeep.model.record import Check
from prockeep.system.tree import Tree
from prockeep.text.clean import clean

READY_PROBE_LIMIT_S = 10.0

_LAST_WORDS_BYTES = 200
_READ_BYTES = 16 << 10
_GUARD = ("/bin/sh", "-c", "read -r _; kill -KILL 0")


async def failure_of(check: Check, runner: Runner, attempt: LiveAttempt, scratch_folder: str) -> str | None:
    """Say how a check fails. None if it passes. Its timeout covers all of it, and it shares no thread with another."""
    if check.port:
        return None if await listens_on(attempt, check.port) else f"nothing of it listens on port {check.port}"
    environment = runner.inherited.environment if runner.inherited else None
    try:
        async with asyncio.timeout(check.timeout):
            if check.http:
                return await _http_failure(check.http)
            with tempfile.TemporaryFile(dir=scratch_folder) as output:  # a pipe would wait for the command's children
                return await _command_failure(check, runner.record.spec.cwd, environment, output)
    except TimeoutError:
        return f"{check.http}: timed out" if check.http else "its command timed out"
    except OSError as error:
        return f"its command cannot run: {error.strerror}"


async def _http_failure(url: str) -> str | None:
    """Fetch a URL's headers with no proxy and no redirects, so that only the named server is asked."""
    import h11

    address, exchange = urlsplit(url), h11.Connection(h11.CLIENT)
    is_secure = address.scheme == "https"
    try:
        target = quote(address._replace(scheme="", netloc="", fragment="").geturl() or "/", safe=string.punctuation)
        headers = [(b"Host", address.netloc.rpartition("@")[2].encode("idna")), (b"Connection", b"close")]
        request = exchange.send(h11.Request(method="GET", target=target, headers=headers))
        port = address.port or (443 if is_secure else 80)
        reader, writer = await asyncio.open_connection(address.hostname, port, ssl=_tls() if is_secure else None)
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


@cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()


async def _command_failure(check: Check, cwd: str, environment: dict[str, str] | None, output: IO[bytes]) -> str | None:
    """The command joins the process group of a guard, which ends that group with us, even if we are killed."""
    guard = await asyncio.create_subprocess_exec(*_GUARD, stdin=subprocess.PIPE, process_group=0)
    streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": output}
    try:
        probe = await asyncio.create_subprocess_exec(
            *check.command or (), cwd=cwd, env=environment, process_group=guard.pid, **streams
        )
        try:
            code = await probe.wait()
        finally:
            if probe.returncode is None:
                Tree(probe.pid, f"check {probe.pid}", None).signal(signal.SIGKILL)  # some may have left the group
                with suppress(ProcessLookupError):
                    os.killpg(probe.pid, signal.SIGKILL)  # it has made a group of its own, as `timeout` does
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(guard.pid, signal.SIGKILL)
    if not code:
        return None
    output.seek(max(0, os.fstat(output.fileno()).st_size - _LAST_WORDS_BYTES))
    last_words = clean(output.read(_LAST_WORDS_BYTES)).strip().rpartition("\n")[2]
    return f"its command exited with code {code}" + (f": {last_words}" if last_words else "")
