"""All that differs by operating system. `backend` is Linux's, or the portable one built on psutil."""

import os
import sys
from typing import TYPE_CHECKING

from prockeep.system.procfs import is_imitation

if sys.platform == "linux" and (
    TYPE_CHECKING or not (os.environ.get("PROCKEEP_SYSTEM") == "portable" or is_imitation())
):
    from prockeep.system import linux as backend
else:
    from prockeep.system import portable as backend

__all__ = ["backend"]
