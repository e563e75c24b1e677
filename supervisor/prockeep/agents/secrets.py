"""The values that a workspace's env files have had. A hook comes too late for a command that changes or deletes one."""

import math
import threading
import time

from prockeep.config.secrets import env_files_in, variables_in
from prockeep.secrets.discovery import Variable

_SEARCH_EVERY_S = 10.0
_MOST_VARIABLES = 2000


class KnownVariables:
    """Remembers them for one workspace, in memory alone."""

    def __init__(self, workspace: str) -> None:
        self._workspace = workspace
        self._files: list[str] = []
        self._searched_at = -math.inf
        self._variables: dict[Variable, None] = {}  # the least lately seen first
        self._lock = threading.Lock()

    def refreshed(self) -> list[Variable]:
        with self._lock:
            if time.monotonic() > self._searched_at + _SEARCH_EVERY_S:
                self._files, self._searched_at = env_files_in(self._workspace), time.monotonic()
            now = dict.fromkeys(
                each for path in {*self._files, f"{self._workspace}/.env"} for each in variables_in(path)
            )
            older = [each for each in self._variables if each not in now]
            self._variables = dict.fromkeys(older[-_MOST_VARIABLES:]) | now
            return list(self._variables)
