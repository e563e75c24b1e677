"""Having a keeper run a command that is no job, such as a service's check."""

import os
from contextlib import closing, suppress

from prockeep.daemon.keepers.connection import KeeperGone
from prockeep.daemon.keepers.sources import KeeperSources
from prockeep.home import MARKER_VARIABLE
from prockeep.keeper.protocol import Message, Program
from prockeep.model.caller import Inherited
from prockeep.text.clean import clean

_SPAWN_TRIES = 3  # the spare keeper may have been killed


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
