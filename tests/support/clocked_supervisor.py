"""A supervisor whose schedules go by the time in a file. Its timers do not, as in a laptop that sleeps."""

import sys
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

from prockeep.client.transport.autostart import await_lock
from prockeep.daemon import startup
from prockeep.daemon.background import scheduling
from prockeep.daemon.runtime.lifetime import ExitReason
from prockeep.daemon.services import schedules
from prockeep.home import Home

home, clock = Home(sys.argv[1]), Path(sys.argv[2])
scheduling.time = schedules.time = SimpleNamespace(time=lambda: datetime.fromisoformat(clock.read_text()).timestamp())
scheduling._LOOK_EVERY_S = 0.02
startup.run(home, await_lock(home, 30), lambda *_: None, lambda: print("serving", flush=True), ExitReason.STOPPED)
