"""A supervisor that kills itself at its Nth step, followed by one that does not.

Each line on stdin is an N. The answer "armed" comes once that supervisor serves; an empty line then asks
whether it crashed. A step is the moment before or after anything that reaches the disk or a keeper.
"""

import contextlib
import os
import signal
import sys
import threading
from itertools import count

from prockeep import supervisor
from prockeep.client.backends.autostart import await_lock
from prockeep.daemon.jobs.files import JobFiles
from prockeep.daemon.keepers.connection import KeeperConnection
from prockeep.daemon.runtime.lifetime import ExitReason
from prockeep.home import Home
from prockeep.store.db.writer import Writer

STEPS = {Writer: ["_commit"], KeeperConnection: ["send"], JobFiles: ["write", "make_folder", "remove_folder", "remove"]}


def arm(fatal_step):
    steps = count(1)

    def step():
        if next(steps) == fatal_step:
            os.kill(os.getpid(), signal.SIGKILL)

    def stepped(function):
        return lambda *arguments: [step(), function(*arguments), step()][1]

    for kind, names in STEPS.items():
        for name in names:
            setattr(kind, name, stepped(getattr(kind, name)))


def fork_supervisor(on_ready):
    return os.fork() or supervisor.run(home, lock, lambda *_: None, on_ready, ExitReason.STOPPED)


def supervise(fatal_step, pids):
    pids.append(fork_supervisor(lambda: (arm(fatal_step), os.write(1, b"armed\n"))))
    if os.waitpid(pids[0], 0)[1] == signal.SIGKILL:
        pids.append(fork_supervisor(lambda: None))
        os.waitpid(pids[1], 0)


home = Home(sys.argv[1])
lock = await_lock(home, 30)  # held throughout, so that no client starts a supervisor of its own
while line := sys.stdin.readline():
    pids = []
    watcher = threading.Thread(target=supervise, args=(int(line), pids))
    watcher.start()
    sys.stdin.readline()
    while watcher.is_alive():
        with contextlib.suppress(ProcessLookupError):
            os.kill(pids[-1], signal.SIGTERM)
        watcher.join(0.5)
    print("crashed" if len(pids) > 1 else "survived", flush=True)
