"""The keeper's side of a foreground run: what it borrows from the caller, and what it gives back."""

import json
import os
import select
import signal
import socket
from contextlib import suppress

from prockeep.home import connect_to
from prockeep.keeper.child import Child, Plumbing
from prockeep.keeper.inputs import PipeInput
from prockeep.keeper.link import Link
from prockeep.keeper.protocol import MAX_LENT, Loan, Message, Order, encode
from prockeep.keeper.pump import Outlet, OutputPump
from prockeep.keeper.spool import RecordKind
from prockeep.system import backend
from prockeep.system.pipes import buffered, pipe_state
from prockeep.system.process import InputWait
from prockeep.system.tree import Tree

_PATIENCE_S = 2.0  # less than a supervisor waits for a keeper that is starting


class AttemptRefused(Exception):
    """The attempt must not run. The argument says why."""


class CallerAsleep(Exception):
    """The caller lives, and does not answer, as after Ctrl-Z."""


class Borrowed:
    """A loan as it has arrived, before the child is spawned."""

    def __init__(self, link: Link, loan: Loan, descriptors: list[int]) -> None:
        self.link = link
        self.loan = loan
        *descriptors, self.seal = descriptors
        given = dict(zip(loan["given"], descriptors, strict=False))
        self.plumbing = Plumbing(given, loan["closed"], loan["is_merged"], keeps_reader=loan["is_relayed"])
        self.outlets = dict(zip(map(RecordKind, loan["copied"]), map(Outlet, descriptors[len(given) :]), strict=True))
        self.stdin = given.get(0)
        self.stdin_state = None if self.stdin is None else pipe_state(self.stdin)
        self.has_input = loan["has_input"]
        self._watch: int | None = None
        if self.stdin is not None and not self.has_input:  # the child may read each write before we could see it
            signal.signal(signal.SIGIO, self._on_write)
            self._watch = backend.signal_writes(self.stdin)

    def let_go_of_stdin(self) -> None:
        self._stop_watching()
        if self.stdin is not None:
            os.close(self.stdin)
        self.stdin = None

    def _on_write(self, *_: object) -> None:
        self.has_input = True
        self._stop_watching()

    def _stop_watching(self) -> None:
        watch, self._watch = self._watch, None
        if watch is not None:
            os.close(watch)


def borrow(order: Order) -> Borrowed | None:
    """Ask the job's caller for its descriptors. None if there is no caller, and the attempt can do without one."""
    if "lender" not in order:
        return None
    line, descriptors = b"", list[int]()
    try:
        with connect_to(order["lender"], _PATIENCE_S) as connection:
            connection.sendall(encode({"attempt": order["attempt"]}))
            line, descriptors, _, _ = socket.recv_fds(connection, 64 << 10, MAX_LENT)
            link = Link(connection.detach())
    except (TimeoutError, BlockingIOError):
        raise CallerAsleep from None
    except OSError:
        pass
    if not line:
        if "needs_input" in order:
            raise AttemptRefused(f"its input was {order['needs_input']}, and the caller that had it has gone")
        return None
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    if "refusal" in (loan := json.loads(line)):
        raise AttemptRefused(loan["refusal"])
    return Borrowed(link, loan, descriptors)


class CallerLink:
    """Serves the caller while the attempt runs. When the caller goes, the attempt carries on without it."""

    def __init__(self, borrowed: Borrowed, child: Child, stdin: PipeInput, output: OutputPump, tree: Tree) -> None:
        self._link = borrowed.link
        self._borrowed = borrowed
        self._child = child
        self._stdin = stdin
        self._output = output
        self._tree = tree
        self._offered = 0
        self._is_sealed = False
        self._has_ended = False
        output.outlets = borrowed.outlets
        for descriptor in borrowed.plumbing.given.values():
            if descriptor != borrowed.stdin:  # that one is watched for signs of input
                os.close(descriptor)
        self._link.send({"has_begun": True})

    def interests(self) -> dict[int, int]:
        wanted = {each.descriptor: select.POLLOUT for each in self._output.outlets.values() if each.is_full}
        if self._link.is_open:
            wanted[self._link.descriptor] = select.POLLIN | (select.POLLOUT if self._link.unsent else 0)
        return wanted

    def step(self, ready: dict[int, int]) -> None:
        for outlet in self._output.outlets.values():
            if outlet.is_full and outlet.descriptor in ready:
                outlet.flush()
        if not (self._link.is_open and self._link.descriptor in ready):
            return
        if self._link.unsent:
            self._link.flush()
        for request in self._link.receive():
            self._serve(request)
        if not self._link.is_open:
            for outlet in self._output.outlets.values():
                outlet.end()

    def input_name(self) -> str | None:
        """Name the caller's input. That is empty until there is a sign of some, and None if it has no input to lend."""
        borrowed = self._borrowed
        if not (name := borrowed.loan["input"]):
            return None
        stdin, before = borrowed.stdin, borrowed.stdin_state
        if not borrowed.has_input and stdin is not None and before and not before.has_stayed_empty(stdin):
            borrowed.has_input = True
        return name if borrowed.has_input else ""

    def note_ending(self) -> None:
        """Tell the caller how much input was read, and let go of its stdin."""
        self.input_name()
        self._has_ended = True
        if self._borrowed.loan["is_relayed"]:
            self._link.send({"taken": self._taken(), "has_ended": True})
        self._borrowed.let_go_of_stdin()

    def seal(self) -> None:
        """Tell the caller once the outlets have had everything. Their end alone could also be our death."""
        if not (self._is_sealed or any(each.is_open or each.is_full for each in self._output.outlets.values())):
            self._is_sealed = True
            with suppress(OSError):
                os.write(self._borrowed.seal, b".")

    def finish(self) -> None:
        """Deliver the last output, for as long as the caller's reader takes."""
        for outlet in self._output.outlets.values():
            outlet.end()
        while any(each.is_full for each in self._output.outlets.values()):
            poller = select.poll()
            for descriptor, events in self.interests().items():
                poller.register(descriptor, events)
            self.step(dict(poller.poll()))
        self.seal()
        self._link.close()

    def _serve(self, request: Message) -> None:
        if request["op"] == "break":
            self._break(RecordKind(request["stream"]))
        elif self._has_ended:
            pass
        elif request["op"] == "input":
            data = request["data"].encode("latin-1")
            self._offered += len(data)
            self._borrowed.has_input |= bool(data)
            if self._stdin.accepting:
                self._stdin.add(data, request["eof"])
            self._link.send({"taken": self._taken()})
        elif request["op"] == "probe":
            # A program that has put its terminal in raw mode wants keys, even if it only polls for them.
            is_wanted = (
                not self._stdin.modes()["canonical"] or self._stdin.wait(self._tree.members()) is not InputWait.NONE
            )
            self._link.send({"is_wanted": is_wanted})

    def _taken(self) -> int:
        assert self._child.reader is not None
        with suppress(OSError):  # a terminal that has been hung up
            return self._offered - self._stdin.queued - buffered(self._child.reader)
        return self._offered

    def _break(self, kind: RecordKind) -> None:
        """Let the child learn, as it would have alone, that nobody reads a stream any more."""
        if self._child.is_on_terminal:
            self._tree.signal(signal.SIGPIPE)
        else:
            self._output.close(kind)
