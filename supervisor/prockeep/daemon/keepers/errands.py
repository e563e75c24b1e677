"""Having a keeper run a command that is no job, such as a service's check."""

import errno
import os
from contextlib import closing, suppress
from typing import NamedTuple

from prockeep.daemon.keepers.connection import KeeperGone
from prockeep.daemon.keepers.sources import KeeperSources
from prockeep.home import MARKER_VARIABLE
from prockeep.keeper.protocol import Program
from prockeep.model.caller import Inherited
from prockeep.text.clean import clean

_LONGEST_LAST_WORDS = 200
_SPAWN_TRIES = 3  # the spare keeper may have been killed


class Ran(NamedTuple):
    exit_code: int
    stdout: str  # its start
    stderr: str  # its end


async def command_failure(command: list[str], cwd: str, inherited: Inherited, keepers: KeeperSources) -> str | None:
    """Run a command without a job, and say how it fails."""
    try:
        ran = await run_command(command, cwd, inherited, keepers)
    except OSError as error:
        return f"its command cannot run: {error.strerror}"
    last_words = ran.stderr.strip().rpartition("\n")[2][-_LONGEST_LAST_WORDS:]
    failure = f"its command exited with code {ran.exit_code}" + (f": {last_words}" if last_words else "")
    return failure if ran.exit_code else None


async def run_command(
    command: list[str], cwd: str, inherited: Inherited, keepers: KeeperSources, stdout_bytes: int = 0
) -> Ran:
    """Run a command without a job. Raise OSError if it cannot start.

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
            result = await keeper.call("check", program=program, stdout_bytes=stdout_bytes)
            if "errno" in result:
                raise OSError(result["errno"], os.strerror(result["errno"]))
            return Ran(
                result["exit_code"], *(clean(result[name].encode("latin-1")) for name in ("stdout", "last_words"))
            )
    raise OSError(errno.EAGAIN, "no keeper process could be started")
