"""`daemon`: describe this supervisor, or tell it to leave."""

import os
from dataclasses import dataclass

from prockeep import __version__
from prockeep.daemon.call import Call
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.runtime.lifetime import ExitReason, Lifetime
from prockeep.home import Home
from prockeep.model import requests
from prockeep.model.replies import Daemon


@dataclass
class DaemonOperation:
    home: Home
    jobs: JobTable
    lifetime: Lifetime

    async def __call__(self, call: Call, request: requests.Request) -> Daemon:
        if isinstance(request, requests.DaemonStop):
            self.lifetime.end(ExitReason.STOPPED)
        elif isinstance(request, requests.DaemonYield):
            self.lifetime.end(ExitReason.YIELDED)
        return Daemon(
            True, os.getpid(), __version__, self.home.database_bytes(), self.home.path, len(self.jobs.runners)
        )
