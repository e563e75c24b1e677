"""A supervisor whose schedules go by the time in a file. Its timers do not, as in a laptop that sleeps."""

import sys
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

from prockeep import supervisor
from prockeep.client.backends.autostart import await_lock
from prockeep.daemon.runtime.lifetime import ExitReason
from prockeep.home import Home
from prockeep.services.schedules import registry, task

home, clock = Home(sys.argv[1]), Path(sys.argv[2])
task.time = registry.time = SimpleNamespace(time=lambda: datetime.fromisoformat(clock.read_text()).timestamp())
task._LOOK_EVERY_S = 0.02
supervisor.run(home, await_lock(home, 30), lambda *_: None, lambda: print("serving", flush=True), ExitReason.STOPPED)
