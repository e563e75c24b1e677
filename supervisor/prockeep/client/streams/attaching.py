"""Joining a job's terminal to another: a person's own, or an emulator of the caller's."""

import os
import re
import select
import signal
import termios
import threading
import tty
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from prockeep.client.session import Session
from prockeep.client.streams.following import Follower
from prockeep.model import limits, requests
from prockeep.model.callbacks import ignore
from prockeep.model.errors import ProckeepError, bad_argument
from prockeep.model.jobs import Job
from prockeep.model.keys import key_bytes
from prockeep.model.protocol import daemon_stopped
from prockeep.model.results.pages import TerminalUpdate
from prockeep.model.results.replies import OneJob
from prockeep.model.transfers import Drawing, OutputBatch

# The supervisor's emulator answers these. The person's terminal must not answer them a second time.
_QUERY = re.compile(
    rb"\x1b\[(?:\??[0-9]*n|[>=]?0?c|\?u|>0?q|\??[0-9]+\$p|1[468]t)"
    rb"|\x1b\][0-9;]+\?(?:\x07|\x1b\\)|\x1bP[$+]q[^\x1b]*\x1b\\"
)
_CUT_SEQUENCE = re.compile(rb"\x1b(?:\[[0-?]{0,16}\$?|\][0-9;?]{0,16}\x1b?)?\Z")
_ALTERNATE_SCREEN = re.compile(rb"\x1b\[\?(?:1049|1047|47)([hl])")
_CLEAR = b"\x1b[H\x1b[2J"
_RESET = (
    b"\x1b[0m\x1b[?25h\x1b[?1l\x1b>\x1b[?2004l"  # colours, the cursor, the keypad, bracketed paste
    b"\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1004l\x1b[?1006l"  # mouse and focus reports
    b"\x1b7\x1b[r\x1b8"  # the scrolling region, without moving the cursor
)
_WAYS_OUT = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT)
_DONE = b"\0"  # on the wake-up pipe, where signals come as their numbers


def attach(session: Session, reference: str, detach_key: str, from_start: bool, unmasked: bool) -> Job:
    key = key_bytes(detach_key)
    job = session.call(requests.Redraw({"job": reference}), Drawing).job
    if not (os.isatty(0) and os.isatty(1)):
        raise bad_argument("attach needs a terminal", "run it in one (with ssh, pass -t); or use screen and send")
    if not (job.live or from_start):
        raise ProckeepError("not_running", f"{job.id} is not running ({job.state})", "`screen` shows how it ended")
    _match_size(session, job)
    drawing = Drawing(job, b"", 0) if from_start else session.call(requests.Redraw({"job": job.id}), Drawing)
    with _wakeups() as (wakeups, wake), _raw_terminal():
        display = _Display(session.branch(), drawing, clear=not from_start, wake=wake, unmasked=unmasked)
        try:
            _forward_keys(session, job, key, wakeups)
        finally:
            display.close()
    return session.call(requests.Show({"job": job.id}), OneJob, is_continuing=True).job


def _match_size(session: Session, job: Job) -> None:
    cols, rows = (min(side, limits.MAX_TERMINAL_SIDE) for side in os.get_terminal_size(1))
    with suppress(ProckeepError):  # it is not running, or the terminal has no size
        session.call(requests.Resize({"job": job.id, "rows": rows, "cols": cols}), OneJob)


def _forward_keys(session: Session, job: Job, detach_key: bytes, wakeups: int) -> None:
    """Pass the person's keys to the job, until the detach key, a signal, or the end of the job's output."""
    while True:
        if wakeups in select.select([0, wakeups], [], [])[0]:
            if set(os.read(wakeups, 1024)) != {signal.SIGWINCH}:
                return
            _match_size(session, job)
            continue
        try:
            data = os.read(0, 4096)
            typed, detach, _ = data.partition(detach_key)
            if typed:
                session.call(requests.Feed({"job": job.id, "data": typed}), OneJob, is_continuing=True)
        except OSError:  # the terminal has hung up
            return
        except ProckeepError as error:
            if error.code != "not_running":
                raise
        if detach or not data:
            return


@contextmanager
def _wakeups() -> Iterator[tuple[int, int]]:
    """Make a pipe that is written to when a signal comes, and yield its two ends."""
    with ExitStack() as undo:
        wakeups, wake = os.pipe()
        undo.callback(os.close, wakeups)
        undo.callback(os.close, wake)
        os.set_blocking(wake, False)
        undo.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(wake))
        for number in (signal.SIGWINCH, *_WAYS_OUT):
            undo.callback(signal.signal, number, signal.signal(number, lambda *_: None))
        yield wakeups, wake


@contextmanager
def _raw_terminal() -> Iterator[None]:
    before = termios.tcgetattr(0)
    tty.setraw(0, termios.TCSADRAIN)
    try:
        yield
    finally:
        with suppress(termios.error):
            termios.tcsetattr(0, termios.TCSADRAIN, before)


class _Display:
    """Copies a job's output to the person's terminal, from a thread."""

    def __init__(self, session: Session, drawing: Drawing, clear: bool, wake: int, unmasked: bool) -> None:
        self._session = session
        self._is_alternate = False
        self._held = b""
        self._failure: ProckeepError | None = None
        self._show(_CLEAR * clear + drawing.data)
        follower = Follower(
            session, {"job": drawing.job.id, "offset": drawing.offset, "in_flight": unmasked}, on_gap=ignore
        )
        self._thread = threading.Thread(target=self._follow, args=(follower, wake), daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._session.supervisor.close()
        self._thread.join()
        with suppress(OSError):
            os.write(1, b"\x1b[?1049l" * self._is_alternate + _RESET)
        if self._failure and self._failure.code != "cancelled":
            raise self._failure

    def _follow(self, follower: Follower, wake: int) -> None:
        try:
            with suppress(OSError):
                for _, data in follower.raw(follow=True):
                    self._show(data)
        except ProckeepError as error:
            self._failure = error
        finally:
            os.write(wake, _DONE)

    def _show(self, data: bytes) -> None:
        data = _QUERY.sub(b"", self._held + data)
        cut = _CUT_SEQUENCE.search(data, max(0, len(data) - 32))
        data, self._held = (data[: cut.start()], cut[0]) if cut else (data, b"")
        for switch in _ALTERNATE_SCREEN.findall(data):
            self._is_alternate = switch == b"h"
        while data:
            data = data[os.write(1, data) :]


def terminal_updates(session: Session, request: requests.Redraw) -> Iterator[TerminalUpdate]:
    """Yield a drawing of the screen, and then the output that follows it, until the job ends."""
    while True:
        drawing = session.call(request, Drawing)
        if drawing.stale and drawing.job.live:  # nothing would tell of the output that follows
            raise daemon_stopped()
        request.job, (rows, cols) = drawing.job.id, drawing.terminal_size
        yield TerminalUpdate(rows, cols, True, drawing.data)
        follower = Follower(session, {"job": request.job, "offset": drawing.offset}, ignore)
        for batch in follower.batches(follow=True):
            if _needs_new_drawing(drawing, batch):
                break
            if data := b"".join(data for _, data in follower.new_bytes(batch)):
                yield TerminalUpdate(rows, cols, False, data)
        else:
            return


def _needs_new_drawing(drawing: Drawing, batch: OutputBatch) -> bool:
    """A caller that has fallen behind a flood also gets one, and so skips to the present."""
    is_same_terminal = (batch.terminal_size, batch.job.attempt) == (drawing.terminal_size, drawing.job.attempt)
    return not is_same_terminal or batch.more or batch.dropped_bytes > 0 or (batch.stale and batch.job.live)
