"""Having a stale server start itself again in place, with the same PID and connections.

The next build reads what this one hands over. So the variable below and its two kinds of value must never change.
"""

import os
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import NoReturn

from prockeep.builds import own_build, stamp_on_disk
from prockeep.client.place import current_directory

_VARIABLE = "PROCKEEP_HANDOVER"  # holds a descriptor's number, or else:
_TRIAL = "trial"
_TRIAL_LIMIT_S = 20
_RETRY_S = 5  # a dependency of the new build may be installed a little after it

_handover = os.environ.pop(_VARIABLE, None)
# These are noted on import, since a server goes on to change its directory and its environment.
_COMMAND, _FOLDER, _ENVIRONMENT = [sys.executable, *sys.orig_argv[1:]], current_directory(), dict(os.environ)


def handed_over() -> int | None:
    """Return the descriptor that an earlier build has left, if any. A server calls this when it is about to serve."""
    if _handover == _TRIAL:
        sys.exit(0)
    return None if _handover is None else int(_handover)


class Successor:
    """The build that has been installed over this process's own."""

    def __init__(self) -> None:
        self._failed_stamp: str | None = None
        self._retry_at = 0.0

    def is_ready(self) -> bool:
        """Tell whether there is one, and it can start. It may be half installed, or broken."""
        if not own_build().is_stale:
            return False
        stamp, nowhere = stamp_on_disk()[0], subprocess.DEVNULL
        if stamp == self._failed_stamp and time.monotonic() < self._retry_at:
            return False
        with suppress(OSError, subprocess.SubprocessError):
            subprocess.run(
                _COMMAND,
                stdin=nowhere,
                stdout=nowhere,
                stderr=nowhere,
                cwd=_FOLDER,
                env=_ENVIRONMENT | {_VARIABLE: _TRIAL},
                timeout=_TRIAL_LIMIT_S,
                check=True,
            )
            return stamp_on_disk()[0] == stamp
        self._failed_stamp, self._retry_at = stamp, time.monotonic() + _RETRY_S
        return False

    def take_over(self, descriptor: int, variables: Mapping[str, str]) -> NoReturn:
        os.set_inheritable(descriptor, True)
        os.chdir(_FOLDER)
        os.execve(sys.executable, _COMMAND, {**_ENVIRONMENT, **variables, _VARIABLE: str(descriptor)})
