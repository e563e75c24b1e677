"""The keeper's order of work: claim, borrow, spawn, pump, reap, drain, record."""

import errno
import os
import select
import signal
import socket
import time
from contextlib import suppress

from prockeep.home import Home
from prockeep.keeper import revival
from prockeep.keeper.caller import AttemptRefused, Borrowed, CallerAsleep, CallerLink, borrow
from prockeep.keeper.child import Child, Plumbing, spawn
from prockeep.keeper.claim import Claim
from prockeep.keeper.errands import run_errand
from prockeep.keeper.faults import log_fault
from prockeep.keeper.inputs import PipeInput
from prockeep.keeper.keyboard import Keyboard
from prockeep.keeper.link import Link
from prockeep.keeper.protocol import Ending, Message, Order
from prockeep.keeper.pump import OutputPump
from prockeep.keeper.reaper import Reaper
from prockeep.keeper.requests import Requests
from prockeep.keeper.spool import Mark, SpoolWriter
from prockeep.secrets.finder import SecretFinder
from prockeep.system import backend
from prockeep.system.process import ProcessRole

_PATIENCE_S = 10.0  # a supervisor that stores nothing for this long no longer holds the child back
_HANDOVER_S = 5.0
_LONGEST_POLL_S = 86400.0
_BATCH_BYTES = 256 << 10
# Storing a flood takes both cores of a small machine. One that goes into the caller's pipeline gets a head start.
_FLOOD_BYTES, _HEAD_START_S = 4 << 20, 2.0
_BYTES_PER_STEP = 4096
_GULP_S = 0.03
_HANDLED_SIGNALS = (signal.SIGCHLD, signal.SIGHUP, signal.SIGINT, signal.SIGTERM)


def keep(home: Home, connection: int) -> None:
    """Become a keeper, wait for an order or an errand, and carry it out. It is forked ahead of need."""
    backend.take_role(ProcessRole.KEEPER)
    os.setsid()
    os.set_inheritable(connection, False)
    wakeups = _handle_signals()
    link = Link(connection)
    orders: list[Message] = []
    poller = select.poll()
    poller.register(link.descriptor, select.POLLIN)
    while link.is_open and not orders:
        poller.poll()
        orders = link.receive()
    if orders and "order" in orders[0]:
        _carry_out(home, orders[0]["order"], link, wakeups, orders[1:])
    elif orders and "op" in orders[0]:
        run_errand(orders[0], link, wakeups)
    elif not orders:
        revival.revive(home)


def _carry_out(home: Home, order: Order, link: Link, wakeups: int, early_requests: list[Message]) -> None:
    try:
        claim = Claim(home, order["folder"])
    except OSError as error:  # another keeper has this attempt, or there is no room
        link.send({"unclaimed": error.errno})
        return
    try:
        claim.listen()
        borrowed = borrow(order)
        claim.report["started_at"], began = time.time(), time.monotonic()
        with suppress(OSError):  # the spawn names a directory that is missing
            claim.report["folder"] = os.stat(order["cwd"]).st_ino
        child = spawn(order, _plumbing(order, borrowed))
    except CallerAsleep:
        claim.withdraw()
        link.send({"unclaimed": errno.ETIMEDOUT})
        return
    except (OSError, ValueError, AttemptRefused) as error:
        culprit = os.fsdecode(getattr(error, "filename", None) or "")[:200]
        failure = Ending(errno=getattr(error, "errno", 0) or errno.EINVAL, culprit=culprit, time=time.time())
        if isinstance(error, AttemptRefused):
            failure["refusal"] = str(error)
        claim.report.update({"ending": failure, "done": True})
        claim.save()
        link.send({"news": claim.report})
        return
    try:
        Keeper(home, order, claim, child, link, began, borrowed).run(wakeups, early_requests)
    except Exception as error:
        claim.report["fault"] = log_fault(home, "its keeper", error)
        claim.save()


def _plumbing(order: Order, borrowed: Borrowed | None) -> Plumbing:
    """A child with no input gets /dev/null. Some programs, such as ripgrep, take an empty pipe for their input."""
    plumbing = borrowed.plumbing if borrowed else Plumbing()
    if order["stdin"] or order["stdin_open"] or order["size"] or 0 in plumbing.given:
        return plumbing
    return plumbing._replace(given={0: os.open(os.devnull, os.O_RDONLY), **plumbing.given})


def _handle_signals() -> int:
    """Catch the signals that must not end a keeper, and return a descriptor that is readable after each.

    Handlers, unlike ignored signals, are not passed on to the child.
    """
    wakeups, notify = os.pipe()
    os.set_blocking(notify, False)
    signal.set_wakeup_fd(notify, warn_on_full_buffer=False)
    for number in _HANDLED_SIGNALS:
        signal.signal(number, lambda *_: None)
    return wakeups


class Keeper:
    """The event loop of a keeper whose child has been spawned."""

    def __init__(
        self, home: Home, order: Order, claim: Claim, child: Child, link: Link, began: float, borrowed: Borrowed | None
    ) -> None:
        self._home = home
        self._claim = claim
        self._link = link
        self._bound = order["spool_bound"]
        self._spool = SpoolWriter(order["spool_limit"], self._save, claim.mend)
        self._reaper = Reaper(order, child.pid, began)
        finder = SecretFinder.from_message(order) if "secrets" in order else None
        self._output = OutputPump(child.outputs, self._spool, max(4096, self._bound // 4), finder)
        if "labels" in order:
            self._output.labels.learn(order["labels"])
        self._claim.report["masks_echo"] = finder is not None
        self._stdin = (
            Keyboard(child.input, child.reader, self._reaper.tree, self._output.last_line)
            if child.is_on_terminal and child.reader
            else PipeInput(child.input)
        )
        has_other_stdin = borrowed is not None and 0 in (*borrowed.loan["given"], *borrowed.loan["closed"])
        self._stdin.add(order["stdin"].encode("latin-1"), eof=has_other_stdin or not order["stdin_open"])
        self._caller = borrowed and CallerLink(borrowed, child, self._stdin, self._output, self._reaper.tree)
        self._requests = Requests(self._reaper, self._stdin, self._output, self._spool)
        self._may_announce = True  # output is announced once, until the supervisor has stored some
        self._may_announce_pressing = True  # and once more if it cannot wait
        self._claim.report["batch_bytes"] = min(_BATCH_BYTES, self._bound // 2)
        self._is_drained = True
        self._give_up_at: float | None = None
        self._revive_at: float | None = None
        self._leave_at: float | None = None
        self._may_get_head_start = True
        self._head_start_ends_at: float | None = None

    def run(self, wakeups: int, early_requests: list[Message]) -> None:
        self._claim.report["main"] = self._reaper.main
        self._publish()
        for request in early_requests:
            self._serve(request)
        while not self._claim.report.get("done"):
            self._step(wakeups)
        self._hand_over_labels(wakeups)
        # A dead supervisor made the last news fail. One that hangs up after that has finished, and removes our folder.
        if not self._link.is_open:
            self._mend()
        self._claim.listener.close()
        must_revive = not self._link.is_open and self._claim.is_in_place()
        if must_revive or self._caller:
            self._claim.release()
        if self._caller:
            self._caller.finish()
        if must_revive:
            revival.revive(self._home)  # a retry or a queued job may be next

    def _hand_over_labels(self, wakeups: int) -> None:
        """Wait a moment for a supervisor that lacks our labels. They are on no disk, so they would go with us."""
        self._leave_at = time.monotonic() + _HANDOVER_S
        while self._output.labels and (self._link.unsent or not self._link.is_open):
            if time.monotonic() >= self._leave_at or os.path.exists(self._home.stopped_marker):
                return
            self._step(wakeups)

    def _step(self, wakeups: int) -> None:
        ready = self._wait(wakeups)
        for descriptor in [each for each in self._output.open if ready.get(each, 0) & ~select.POLLOUT]:
            self._output.pump(descriptor)
        if self._stdin.has_work:
            self._stdin.flush()
        if self._caller:
            self._caller.step(ready)
        if self._link.is_open and self._link.descriptor in ready:
            if self._link.unsent:
                self._link.flush()
            for request in self._link.receive():
                self._serve(request)
        if self._claim.listener.fileno() in ready:
            self._accept()
        if wakeups in ready:
            os.read(wakeups, 4096)
            self._reaper.reap()
        self._tick(time.monotonic())
        self._announce()
        if self._caller:
            self._caller.seal()

    def _wait(self, wakeups: int) -> dict[int, int]:
        """Wait for work, and return the descriptors that are ready.

        Output that only has to be spooled is handled here, since a whole step for each line would cost more.
        """
        poller, output, spool = select.poll(), self._output, self._spool
        for descriptor, events in (interests := {wakeups: select.POLLIN, **self._interests()}).items():
            poller.register(descriptor, events)
        wake_at = time.monotonic() + _LONGEST_POLL_S
        for deadline in self._deadlines():
            if deadline is not None and deadline < wake_at:
                wake_at = deadline
        is_routine = not (self._may_announce or self._stdin.has_work)
        routine_end, query_end = spool.end + _BYTES_PER_STEP, output.query_end
        while True:
            output.let_gather()
            left = wake_at - time.monotonic()
            if is_routine and left > 0 and (trickling := output.trickling) is not None and trickling in interests:
                # A wake-up for each line would cost most of our time. The other stream still ends the pause at once.
                poller.unregister(trickling)
                others = poller.poll(min(left, _GULP_S) * 1000)
                poller.register(trickling, interests[trickling])
                if others:
                    output.pump(trickling)
                    return dict(others)
                left = wake_at - time.monotonic()
            ready = poller.poll(left * 1000 if left > 0 else 0)
            if not (is_routine and left > 0 and len(ready) == 1 and ready[0][0] in output.open):
                return dict(ready)
            is_routine = output.pump(ready[0][0]) > 0 and spool.end < routine_end
            if not (is_routine and output.may_read(ready[0][0])) or output.release_at or output.query_end > query_end:
                return {}

    def _interests(self) -> dict[int, int]:
        """Map each descriptor to the events that are waited for."""
        wanted = {self._claim.listener.fileno(): select.POLLIN}
        if self._link.is_open:
            wanted[self._link.descriptor] = select.POLLIN | (select.POLLOUT if self._link.unsent else 0)
        if not self._holds_child_back():
            wanted.update(dict.fromkeys(filter(self._output.may_read, self._output.open), select.POLLIN))
        if self._caller:
            wanted.update(self._caller.interests())
        if self._stdin.has_work and self._stdin.retry_at is None:
            wanted[self._stdin.descriptor] = wanted.get(self._stdin.descriptor, 0) | select.POLLOUT
        return wanted

    def _deadlines(self) -> list[float | None]:
        own = [
            self._output.release_at,
            self._stdin.retry_at,
            self._give_up_at,
            self._revive_at,
            self._leave_at,
            self._head_start_ends_at,
        ]
        return [*self._reaper.deadlines(), *own]

    def _holds_child_back(self) -> bool:
        return self._link.is_open and self._is_drained and self._spool.backlog >= self._bound

    def _tick(self, now: float) -> None:
        """Do what is due by the clock: the limits, held output, the spool's bound, and reviving a supervisor."""
        self._reaper.tick(now)
        self._output.release_held(due_by=now)
        if self._may_get_head_start and self._output.outlets and self._spool.backlog > _FLOOD_BYTES:
            self._may_get_head_start, self._head_start_ends_at = False, now + _HEAD_START_S
        if self._head_start_ends_at and (now >= self._head_start_ends_at or self._holds_child_back()):
            self._head_start_ends_at = None
        if not self._holds_child_back():
            self._give_up_at = None
        elif self._give_up_at is None:
            self._give_up_at = now + _PATIENCE_S
        elif now >= self._give_up_at:
            self._is_drained, self._give_up_at = False, None
        if not (self._link.is_open and self._is_drained):
            self._spool.trim()
        if self._link.is_open:
            self._revive_at = None
        elif self._revive_at is None:
            self._revive_at = now + revival.FIRST_TRY_S
            self._mend()
        elif now >= self._revive_at:
            self._revive_at = now + revival.RECHECK_S
            self._mend()
            if self._claim.is_in_place():
                revival.try_revival(self._home)

    def _mend(self) -> None:
        """Make our files again if a cleaner of old files has taken them, since the next supervisor needs them."""
        self._claim.mend()
        self._spool.mend()

    def _accept(self) -> None:
        """Take a new supervisor's connection in place of the old one."""
        with suppress(OSError), socket.socket(fileno=os.dup(self._claim.listener.fileno())) as listener:
            connection, _ = listener.accept()
            if backend.peer_uid(connection) != os.getuid():
                connection.close()
                return
            self._link.close()
            self._link = Link(connection.detach())
            self._is_drained = True
            if self._output.labels:
                self._link.send({"labels": self._output.labels.as_message()})
            self._send_news()
            self._may_announce = self._may_announce_pressing = True

    def _serve(self, request: Message) -> None:
        if request["op"] == "stored":
            self._spool.release(Mark(*request["mark"]))
            self._may_announce = self._may_announce_pressing = True
            self._is_drained, self._give_up_at = request["draining"], None
            return
        try:
            result = self._requests.carry_out(request)
        except Exception as error:  # the job must outlive a request that fails
            result = {"fault": log_fault(self._home, "its keeper", error)}
        if "call" in request:
            self._link.send({"call": request["call"], "result": result, "news": self._news()})

    def _announce(self) -> None:
        """Tell the supervisor of an ending, or of output that it has yet to hear of."""
        report, reaper = self._claim.report, self._reaper
        ending = reaper.ending
        if ending and ("ending" not in report or reaper.done or reaper.leftovers != report["leftovers"]):
            self._output.drain(in_full="ending" not in report or reaper.done)
            self._output.release_held()
            if self._caller and "ending" not in report:
                self._caller.note_ending()
            report.setdefault("ending_position", self._spool.end)
            report.update({"ending": ending, "leftovers": reaper.leftovers, "done": reaper.done})
            self._publish()
        elif (
            self._spool.end > report["end"]
            and not self._head_start_ends_at
            and (self._may_announce or (self._may_announce_pressing and self._is_pressing()))
        ):
            self._send_news()

    def _is_pressing(self) -> bool:
        spool = self._spool
        return spool.backlog >= self._claim.report["batch_bytes"] or self._output.query_end > spool.floor.position

    def _publish(self) -> None:
        self._claim.report["end"] = self._spool.end
        self._save()
        self._send_news()

    def _save(self) -> None:
        self._claim.report["floor"] = self._spool.floor
        self._note_input()
        self._claim.save()

    def _note_input(self) -> None:
        if self._caller and (name := self._caller.input_name()) is not None:
            self._claim.report["input"] = name

    def _news(self) -> Message:
        """Bring the report up to date for a message. Any new labels go out first, since its output has them."""
        if (labels := self._output.labels.take_untold()) and self._link.is_open:
            self._link.send({"labels": labels})
        self._spool.mend()
        self._note_input()
        self._claim.report.update({"floor": self._spool.floor, "end": self._spool.end})
        quiet_s = time.monotonic() - self._output.read_at
        return {**self._claim.report, "query_end": self._output.query_end, "quiet_s": quiet_s}

    def _send_news(self) -> None:
        self._may_announce &= self._spool.end == self._claim.report.get("end", 0)
        self._may_announce_pressing &= not self._is_pressing()
        news = self._news()
        if self._link.is_open:
            self._link.send({"news": news})
