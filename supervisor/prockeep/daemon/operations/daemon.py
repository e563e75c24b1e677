"""`daemon`: describe this supervisor, or tell it to leave."""

import os
from dataclasses import dataclass

from prockeep import __version__
from prockeep.daemon.call import Call
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.runtime.lifetime import ExitReason, Lifetime
from prockeep.home import Home
from prockeep.model import requests
from prockeep.model.errors import ProckeepError
from prockeep.model.results.admin import Daemon


@dataclass
class DaemonOperation:
    home: Home
    jobs: JobTable
    lifetime: Lifetime
    is_in_foreground: bool

    async def __call__(self, call: Call, request: requests.Request) -> Daemon:
        if isinstance(request, requests.DaemonStop):
            self.lifetime.end(ExitReason.STOPPED)
        elif isinstance(request, requests.DaemonYield):
            if self.is_in_foreground:  # it may be a container's first process, whose end would end every job
                hint = "run `prockeep daemon stop`, repeat this, and then start it again"
                raise ProckeepError(
                    "already_running", "this needs the supervisor gone, and it runs in the foreground", hint
                )
            self.lifetime.end(ExitReason.YIELDED)
        return Daemon(
            True, os.getpid(), __version__, self.home.database_bytes(), self.home.path, len(self.jobs.runners)
        )
