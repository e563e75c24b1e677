"""A worker process of the pool. It imports little, since each task's own module loads when the task arrives."""

import multiprocessing
import os
import signal
import threading
import traceback
from multiprocessing.connection import Connection

from prockeep.system import backend
from prockeep.system.process import ProcessRole

_LOWEST_PRIORITY = 19


def serve(connection: Connection, in_background: bool) -> None:
    """Run the tasks that come over `connection`. Each is answered with a pair: its result, and its exception."""
    backend.take_role(ProcessRole.WORKER)
    threading.Thread(target=_exit_with_supervisor, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C to a supervisor in the foreground reaches us too
    if in_background:
        os.nice(_LOWEST_PRIORITY)
    while True:
        try:
            connection.send((connection.recv()(), None))
        except Exception as error:
            error.add_note(f"In the worker: {traceback.format_exc()}")
            connection.send((None, error))


def _exit_with_supervisor() -> None:
    """End the process when its parent dies. On Linux the kernel does so first, even while a task holds the GIL."""
    if supervisor := multiprocessing.parent_process():
        supervisor.join()
        os._exit(0)
