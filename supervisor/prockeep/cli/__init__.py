"""The `prockeep` command."""

import atexit
import gc
import os
import sys

from prockeep.own_python import ignore_job_settings


def main() -> None:
    ignore_job_settings()
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if stream is None:  # it is closed, and a socket must not take its number
            os.open(os.devnull, os.O_RDONLY)
    if len(sys.argv) == 3 and sys.argv[1] == "hook" and not sys.argv[2].startswith("-"):
        from prockeep.cli.hook import run_hook

        run_hook(sys.argv[2])
    statuses: list[int] = []
    atexit.register(_leave, statuses)  # the first to be registered runs last
    gc.disable()  # imports leave no garbage
    from prockeep.cli.app import run

    gc.freeze()
    gc.enable()
    statuses.append(run(sys.argv[1:]))
    sys.exit(statuses[0])


def _leave(statuses: list[int]) -> None:
    """Skip taking every module apart, which would be a tenth of a command's time. All output has been written."""
    if statuses:
        os._exit(statuses[0])
