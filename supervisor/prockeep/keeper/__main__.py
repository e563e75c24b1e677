"""The fork server: forks a keeper for each socket that a supervisor gives it.

`-m prockeep.keeper HOME KEY` takes the sockets from its supervisor, on stdin. Stdout is a socket on which it also
listens, and it stays for as long as jobs need its context. With no socket on stdin, a caller has started it for a
context that the supervisor cannot give.

All is imported before the first fork, so an upgrade on disk cannot break a running keeper.
"""

import gc
import os
import select
import signal
import socket
import stat
import sys
from collections.abc import Iterator

from prockeep.home import Home
from prockeep.keeper.faults import log_fault
from prockeep.keeper.keeper import keep
from prockeep.keeper.listening import LOOK_EVERY_S, ForkServerSocket
from prockeep.keeper.protocol import RECEIPT
from prockeep.secrets.finder import SecretFinder
from prockeep.system import backend, resources
from prockeep.system.process import ProcessRole

_ONE_DESCRIPTOR_BYTES = socket.CMSG_LEN(4)


def _restore_signal_defaults() -> None:
    """Reset all signals. Ignored ones are inherited, from whoever started the supervisor down to every job."""
    backend.restore_reserved_signals()
    for number in signal.valid_signals() - {signal.SIGPIPE, signal.SIGXFSZ}:  # `execute` restores these
        if signal.getsignal(number) not in (signal.SIG_DFL, None):
            signal.signal(number, signal.SIG_DFL)


def _compile_token_patterns() -> None:
    """Use them once, so that no keeper has to compile them. That would make a short job take half as long again."""
    finder = SecretFinder({})
    finder.spans(b"word")
    finder.start_of_unfinished(b"word")


def serve(home: Home, key: str) -> None:
    backend.take_role(ProcessRole.FORK_SERVER)
    caller = None if _is_socket(0) else (os.getppid(), backend.start_time(os.getppid()))
    if caller:
        if os.fork():  # as a supervisor does, it leaves its caller's tree
            os._exit(0)
        resources.lift_own()
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    _restore_signal_defaults()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the kernel reaps the keepers
    control = None if caller else socket.SocketType(fileno=os.dup(0))
    own = ForkServerSocket(home, key, socket.socket(fileno=os.dup(1)) if _is_socket(1) else None, caller)
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1):
        os.dup2(nowhere, descriptor)
    _compile_token_patterns()
    gc.freeze()  # a collection would touch, and so copy, pages that the keepers share
    for link in _links(control, own):
        try:
            is_keeper = os.fork() == 0
        except OSError:
            is_keeper = False  # the supervisor sees the link close, and says so
        if is_keeper:
            try:
                if control:
                    control.close()
                if own.listener:
                    os.close(own.listener.fileno())
                keep(home, link)
            except Exception as error:
                log_fault(home, "a keeper", error)
            finally:
                os._exit(0)
        os.close(link)


def _is_socket(descriptor: int) -> bool:
    return stat.S_ISSOCK(os.fstat(descriptor).st_mode)


def _links(control: socket.SocketType | None, own: ForkServerSocket) -> Iterator[int]:
    """Yield a descriptor for each keeper that is asked for."""
    if control:
        yield from _links_while_supervised(control, own)
        control.close()
    while own.is_wanted():
        is_asked = select.select([own.listener] if own.listener else [], [], [], LOOK_EVERY_S)[0]
        if is_asked and (link := own.accept()) is not None:
            yield link


def _links_while_supervised(control: socket.SocketType, own: ForkServerSocket) -> Iterator[int]:
    """Yield each socket that the supervisor passes or that connects, until the supervisor hangs up.

    Each fork makes all pages shared again, so a round touches few objects: no `suppress`, and no `recv_fds`.
    """
    descriptor, poller = control.fileno(), select.poll()
    poller.register(descriptor, select.POLLIN)
    if own.listener:
        poller.register(own.listener, select.POLLIN)
    while True:
        if poller.poll()[0][0] != descriptor:
            if (link := own.accept()) is not None:
                yield link
            continue
        try:
            word, passed, _, _ = control.recvmsg(1, _ONE_DESCRIPTOR_BYTES)
            if word == RECEIPT:
                control.send(RECEIPT)
        except ConnectionError:
            return
        if not passed:
            return
        yield int.from_bytes(passed[0][2], sys.byteorder)


if __name__ == "__main__":
    try:
        serve(Home(sys.argv[1]), sys.argv[2])
    except Exception as error:
        log_fault(Home(sys.argv[1]), "the fork server", error)
