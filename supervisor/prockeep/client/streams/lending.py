"""Lending a caller's descriptors to each attempt of its foreground run.

The caller listens on a socket, and each attempt's keeper comes for them itself. So the bytes pass neither the
supervisor nor the database, and nothing that happens to those can change them.
"""

import errno
import os
import select
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from queue import SimpleQueue
from typing import NamedTuple

from prockeep.client.backends.autostart import listen_in_home
from prockeep.client.streams.inputs import CallerInput, InputRelay, inputs_among
from prockeep.client.streams.keeper_line import AttemptOver, KeeperLine
from prockeep.client.streams.outputs import Destination
from prockeep.home import Home
from prockeep.keeper.protocol import Loan
from prockeep.model.callbacks import Checkpoint
from prockeep.system import backend

_LEFTOVERS_S = 1.0  # in all, for the output of a `tee` that outlives the main process; a daemon must not hold the run
_CHECK_EVERY_S = 0.1
_ENDED_KEEPER_S, _LIVE_KEEPER_S = 10.0, 1.0  # for the last bytes from one that may be frozen


class Descriptors(NamedTuple):
    """All that a caller has for its job."""

    stdin: CallerInput | None
    relay: InputRelay | None  # if the job does not read `stdin` itself
    destinations: Sequence[Destination]
    others: Sequence[CallerInput]
    closed: Sequence[int]
    is_for_terminal: bool

    @property
    def has_any(self) -> bool:
        return bool(self.stdin or self.destinations or self.others or self.closed)

    @property
    def inputs(self) -> list[CallerInput]:
        return [*([self.stdin] if self.stdin and self.stdin.is_input else []), *inputs_among(self.others)]

    @property
    def input_name(self) -> str:
        """Name what the job may read from its caller. A descriptor above 2 goes first, as it is surely meant."""
        if others := inputs_among(self.others):
            return f"{others[0].name} on descriptor {others[0].descriptor}"
        return self.stdin.name if self.stdin and not self.stdin.is_empty else ""

    @property
    def is_merged(self) -> bool:
        return len(self.destinations) == 2 and self.destinations[0].keeps_order_with(self.destinations[1])

    def loan(self) -> tuple[Loan, list[int], list[Destination]]:
        """Describe the next attempt's loan. Also list the descriptors that it gives, and the streams that it copies."""
        given = {each.descriptor: each.descriptor for each in self.others}
        if self.stdin and not self.relay:
            given[0] = self.stdin.descriptor
        for each in () if self.is_for_terminal else self.destinations:
            if each.descriptor is not None and each.has_lost_reader:  # so the first write fails, as it would alone
                given[each.number] = each.descriptor
        copied = [each for each in self.destinations if not (each.has_failed or each.number in given)]
        is_merged = len(copied) == 2 and self.is_merged
        copied = copied[:1] if is_merged else copied
        has_stdin_data = (self.stdin and self.stdin.has_data) or (self.relay and self.relay.has_taken)
        loan = Loan(
            given=list(given),
            copied=[each.number for each in copied],
            closed=list(self.closed),
            is_merged=is_merged,
            is_relayed=self.relay is not None,
            input=self.input_name,
            has_input=bool(has_stdin_data or inputs_among(self.others)),
        )
        return loan, list(given.values()), copied


class _Attempt(NamedTuple):
    number: int
    keeper: KeeperLine
    pipes: dict[int, Destination]
    seal: int


class Lender:
    """Serves keepers on one thread, and passes their output on from another. A third relays any input."""

    def __init__(self, home: Home, descriptors: Descriptors, on_attempt: Callable[[int], object]) -> None:
        self.key = os.urandom(8).hex()
        self.delivered: set[int] = set()  # the attempts whose output has all come
        self.has_left_early = False  # while some process could still print
        self.failure: BaseException | None = None  # of `on_attempt`
        self._descriptors = descriptors
        self._on_attempt = on_attempt
        self._path = home.caller_socket(self.key)
        self._listener = listen_in_home(home, self._path)
        self._finished, self._finish = os.pipe()  # readable once the run's wait is over
        self._may_deliver = threading.Event()
        self._attempts = SimpleQueue[_Attempt | None]()
        self._latest: KeeperLine | None = None
        self._relaying: threading.Thread | None = None
        self._linger_s, self._patience_s = 0.0, 0.0
        self._is_abandoned = False
        self._serving, self._delivering = _in_thread(self._serve), _in_thread(self._deliver)

    def begin_delivery(self) -> None:
        self._may_deliver.set()

    def finish(self, has_ended: bool, checkpoint: Checkpoint) -> None:
        """Pass on the rest of the output, however long its reader takes."""
        self._linger_s, self._patience_s = (_LEFTOVERS_S, _ENDED_KEEPER_S) if has_ended else (0.0, _LIVE_KEEPER_S)
        self._stop_serving()
        while self._delivering.is_alive():
            checkpoint()
            self._delivering.join(_CHECK_EVERY_S)

    def close(self) -> None:
        """Let go at once. A thread that is stuck in a write to the caller's reader is left behind."""
        self._is_abandoned = True
        self._stop_serving()
        if self._latest:
            self._latest.leave()
            self._let_go_of(self._latest, _LIVE_KEEPER_S)

    def _let_go_of(self, keeper: KeeperLine, patience_s: float | None) -> None:
        """Close the connection to a keeper, once the relay has heard how much of the input was read."""
        if self._relaying:
            self._relaying.join(patience_s)
        keeper.close()

    def _stop_serving(self) -> None:
        if self._listener.fileno() < 0:
            return
        os.write(self._finish, b".")  # closing it would not do, if this process has forked meanwhile
        os.close(self._finish)
        self._serving.join(_LIVE_KEEPER_S + self._patience_s)
        self._listener.close()
        with suppress(OSError):
            os.unlink(self._path)
        self._attempts.put(None)
        self._may_deliver.set()

    def _serve(self) -> None:
        poller = select.poll()
        for descriptor in (self._listener.fileno(), self._finished):
            poller.register(descriptor, select.POLLIN)
        while self._listener.fileno() in dict(poller.poll()):
            with suppress(AttemptOver), ExitStack() as undo:
                connection = undo.enter_context(self._listener.accept()[0])
                connection.setblocking(True)
                if backend.peer_uid(connection) == os.getuid():
                    self._lend(KeeperLine(connection), undo)

    def _lend(self, keeper: KeeperLine, undo: ExitStack) -> None:
        number, relay = keeper.receive()["attempt"], self._descriptors.relay
        if refusal := self._prepare():
            keeper.send({"refusal": refusal})
            return
        loan, descriptors, copied = self._descriptors.loan()
        ours = []
        with ExitStack() as lent:  # they stay open until the keeper has them, or macOS may flush them
            for _ in range(len(copied) + 1):
                reading, writing = os.pipe()
                undo.callback(os.close, reading)
                lent.callback(os.close, writing)
                ours.append(reading)
                descriptors.append(writing)
            keeper.send(dict(loan), descriptors)
            keeper.receive()
        undo.pop_all()
        self._latest = keeper
        self._relaying = _in_thread(lambda: relay.feed(keeper)) if relay else None
        self._attempts.put(_Attempt(number, keeper, dict(zip(ours, copied, strict=False)), seal=ours[-1]))

    def _prepare(self) -> str | None:
        """Put the input back for a later attempt, or else say why there can be none."""
        if not self._latest:
            return None
        self._let_go_of(self._latest, None)
        own = self._descriptors
        for destination in own.destinations:
            if destination.has_lost_reader:
                destination.write_error = BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE))
        if any(each.is_broken for each in own.destinations):
            return "its caller's output is closed"
        if own.stdin and not (own.relay or own.stdin).rewind():
            return f"its input was {own.stdin.name}, which cannot be read a second time; give it a file"
        for each in own.others:
            each.rewind()
        spent = [each.descriptor for each in inputs_among(own.others) if each.state]
        return f"its descriptor {spent[0]} was a pipe, which cannot be read a second time" if spent else None

    def _deliver(self) -> None:
        self._may_deliver.wait()
        while attempt := self._attempts.get():
            try:
                if not self._is_abandoned:
                    self._on_attempt(attempt.number)
                    self._copy(attempt)
            except BaseException as error:
                self.failure = error
            for pipe in (*attempt.pipes, attempt.seal):
                os.close(pipe)
        os.close(self._finished)

    def _copy(self, attempt: _Attempt) -> None:
        """Pass an attempt's output on until it is sealed. Once the run is over, the keeper is asked to end it."""
        poller, pipes, seal = select.poll(), attempt.pipes, None
        for descriptor in (*pipes, attempt.seal, self._finished):
            poller.register(descriptor, select.POLLIN)
        linger_s: float | None = None
        while (pipes or seal is None) and not self._is_abandoned:
            if has_left := linger_s is not None and linger_s <= 0:
                self.has_left_early = True
                attempt.keeper.leave()
            limit_s, began = self._patience_s if has_left else linger_s, time.monotonic()
            ready = dict(poller.poll(None if limit_s is None else limit_s * 1000))
            if has_left and not ready:
                return
            if linger_s is not None:
                linger_s -= time.monotonic() - began
            elif self._finished in ready:
                poller.unregister(self._finished)
                linger_s = self._linger_s
            if attempt.seal in ready:
                poller.unregister(attempt.seal)
                seal = os.read(attempt.seal, 1)
            for pipe in [each for each in pipes if each in ready and not pipes[each].take_from(each)]:
                if (destination := pipes.pop(pipe)).is_broken:
                    attempt.keeper.send({"op": "break", "stream": destination.number})
                poller.unregister(pipe)
                os.close(pipe)
        if seal:
            self.delivered.add(attempt.number)


def _in_thread(work: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread
