"""The release that is on disk, which an upgrade can change under a running process."""

import os
import runpy
import sys

import prockeep
from prockeep.model.errors import ProckeepError
from prockeep.model.protocol import is_newer


def is_upgraded() -> bool:
    """Tell whether a newer release than the running one has been installed in its place."""
    try:
        return is_newer(runpy.run_path(prockeep.__file__)["__version__"], prockeep.__version__)
    except OSError:
        return False


def is_uninstalled() -> bool:
    """Tell whether the files that this process runs from are gone, so that it can load and start nothing more."""
    return not (os.path.exists(sys.executable) and os.path.exists(prockeep.__file__))


def uninstalled() -> ProckeepError:
    message = f"the supervisor runs from {sys.prefix}, which has been deleted"
    return ProckeepError("uninstalled", message, "install prockeep again: its first call takes the jobs over")
