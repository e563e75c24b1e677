"""The fork server: forks a keeper for each socket that the supervisor passes it on stdin.

All is imported before the first fork, so an upgrade on disk cannot break a running keeper.
"""

import gc
import os
import signal
import socket
import sys

from prockeep.home import Home
from prockeep.keeper.faults import log_fault
from prockeep.keeper.keeper import keep
from prockeep.keeper.rehearsal import rehearse
from prockeep.system import backend
from prockeep.system.process import ProcessRole


def _restore_signal_defaults() -> None:
    """Ignored signals are inherited, from whoever started the supervisor down to every job."""
    signal.set_wakeup_fd(-1)
    backend.restore_reserved_signals()
    for number in signal.valid_signals() - {signal.SIGPIPE, signal.SIGXFSZ}:  # `execute` restores these
        if signal.getsignal(number) not in (signal.SIG_DFL, None):
            signal.signal(number, signal.SIG_DFL)


def serve(home: Home) -> None:
    backend.take_role(ProcessRole.FORK_SERVER)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    if backend.ADOPTS_ORPHANS:  # elsewhere each round would scan every process
        rehearse(home)
    _restore_signal_defaults()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the kernel reaps the keepers
    control = socket.SocketType(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    gc.freeze()  # a collection would touch, and so copy, pages that the keepers share
    room = socket.CMSG_LEN(4)
    while passed := control.recvmsg(1, room)[1]:  # `recv_fds` would touch more
        link = int.from_bytes(passed[0][2], sys.byteorder)
        try:
            is_keeper = os.fork() == 0
        except OSError:
            is_keeper = False  # the supervisor sees the link close, and says so
        if is_keeper:
            try:
                control.close()
                keep(home, link)
            except Exception as error:
                log_fault(home, "a keeper", error)
            finally:
                os._exit(0)
        os.close(link)


if __name__ == "__main__":
    try:
        serve(Home(sys.argv[1]))
    except Exception as error:
        log_fault(Home(sys.argv[1]), "the fork server", error)
