"""Reporting an exception in a keeper or in the fork server, neither of which has a stderr."""

import os
import sys
import time
from contextlib import redirect_stderr, suppress

from prockeep.home import Home, open_private


def log_fault(home: Home, who: str, error: BaseException) -> str:
    """Append the traceback to the supervisor's log, and return a sentence that names the fault."""
    with suppress(OSError), open(home.log, "a", errors="replace", opener=open_private) as log, redirect_stderr(log):
        print(time.strftime("%Y-%m-%d %H:%M:%S"), f"ERROR {who} (PID {os.getpid()}) met a fault", file=log)
        sys.__excepthook__(type(error), error, error.__traceback__)  # `traceback` would cost each keeper memory
    return f"{who} met a fault ({type(error).__name__}: {str(error)[:200]}; the traceback is in {home.log[:300]})"
