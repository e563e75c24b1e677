"""Running one port, HTTP or command check, in the context that the service has."""

import asyncio
import os
from contextlib import closing, suppress
from functools import partial

from prockeep.daemon.jobs.attempt import LiveAttempt
from prockeep.daemon.jobs.runner import Runner
from prockeep.daemon.keepers.connection import KeeperGone
from prockeep.daemon.keepers.secrets import masking_finder
from prockeep.daemon.keepers.sources import KeeperSources
from prockeep.daemon.waits.network_checks import http_failure, open_own_socket, port_failure
from prockeep.keeper.protocol import Message, Program
from prockeep.model.caller import Inherited
from prockeep.model.services import Check
from prockeep.system.process import MARKER_VARIABLE
from prockeep.text.clean import clean

READY_PROBE_LIMIT_S = 10.0

_SPAWN_TRIES = 3  # the spare keeper may have been killed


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


async def command_failure(command: list[str], cwd: str, inherited: Inherited, keepers: KeeperSources) -> str | None:
    """Run a command without a job, and say how it fails.

    A keeper runs it, and ends its whole tree when we hang up, even if that is because we were killed.
    """
    marker = f"check.{os.urandom(8).hex()}"
    program = Program(
        marker=marker,
        command=command,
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
