"""The `prockeep` command."""

import gc
import os
import sys


def main() -> None:
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if stream is None:  # it is closed, and a socket must not take its number
            os.open(os.devnull, os.O_RDONLY)
    gc.disable()  # imports leave no garbage, and frozen objects are not gone through at exit
    from prockeep.cli.running import run

    gc.freeze()
    gc.enable()
    sys.exit(run(sys.argv[1:]))
