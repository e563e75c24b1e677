"""A run with the caller in the loop: its stdin streams in, and its output streams out."""

import os
import stat
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

from prockeep.client.session import Session
from prockeep.client.streams.following import Follower
from prockeep.model import requests
from prockeep.model.cursors import Cursor
from prockeep.model.errors import ProckeepError
from prockeep.model.jobs import Job, number_of
from prockeep.model.options import input_bytes
from prockeep.model.replies import JOINED, UNMET, OneJob, Reply
from prockeep.model.transfers import OnGap
from prockeep.model.values import replace

OnOutput = Callable[[str, bytes], object]  # the stream's name, and exact bytes

_READ_BYTES = 1 << 20


def readable_stdin() -> IO[bytes] | None:
    """Open this process's stdin. None where there is nothing to read, or where a read would suspend the process."""
    try:
        if os.isatty(0):
            is_readable = os.tcgetpgrp(0) == os.getpgrp()
        else:
            source = os.fstat(0)
            is_readable = not (stat.S_ISCHR(source.st_mode) and source.st_rdev == os.stat(os.devnull).st_rdev)
    except OSError:
        return None
    return open(0, "rb", buffering=0, closefd=False) if is_readable else None


def run_attended(
    session: Session,
    request: requests.Run,
    stdin: IO[Any] | None,
    on_start: Callable[[Job], object] | None,
    on_output: OnOutput | None,
    on_gap: OnGap,
) -> Reply:
    began = time.monotonic()
    waiting = {name: value for name, value in request.given().items() if name in requests.FinishRun.options}
    unconditional = {name: value for name, value in request.given().items() if name not in requests.Waiting.options}
    at_once = {"max_wait": 0, "max_chars": request.max_chars, "max_bytes": request.max_bytes}
    first = session.call(requests.Run(unconditional | at_once | {"stdin_streamed": stdin is not None}), Reply)
    job, is_reused = first.job, first.reason == "reused"
    if on_start:
        on_start(job)
    joins = bool(on_output or session.is_brief)
    if is_reused and not (joins or request.has_condition):
        return first
    if request.max_wait:
        waiting["max_wait"] = max(0, request.max_wait - (time.monotonic() - began))
    helpers = session.branch()
    if stdin and not is_reused:
        threading.Thread(target=_stream_in, args=(helpers, job, stdin), daemon=True).start()
    follower = Follower(helpers, {"job": job.id}, on_gap)
    printer = _Printer(follower, on_output) if on_output else None
    try:
        cursor = None if is_reused and not on_output else str(Cursor(number_of(job)))
        wait = requests.FinishRun({"job": job.id, "cursor": cursor, **waiting})
        reply = session.ask(wait, Reply, is_continuing=True)
    finally:
        helpers.remote.close()
    if printer:
        printer.finish(session)
    if is_reused and not joins and reply.reason not in UNMET:
        reply = replace(reply, reason="reused")
    return reply.noting(first.note or (JOINED if session.is_brief else None)) if is_reused else reply


def _stream_in(session: Session, job: Job, source: IO[Any]) -> None:
    """Copy a file to a job's input. A terminal gets an end of file only after some input, or a REPL would end."""

    def feed(**what: object) -> None:
        session.call(requests.Feed({"job": job.id, "attempt": 1, **what}), OneJob, is_continuing=True)

    has_fed = False
    with suppress(ProckeepError):  # the job has ended, or closed its stdin
        with suppress(OSError, ValueError):
            while data := _read_some(source):
                feed(data=data)
                has_fed = True
        if has_fed or not job.pty:
            feed(eof=True)


def _read_some(source: IO[Any]) -> bytes:
    """Read what has come so far, where the file can tell."""
    data = getattr(source, "read1", source.read)(_READ_BYTES)
    return input_bytes(data) if isinstance(data, str) else bytes(data or b"")


class _Printer:
    def __init__(self, follower: Follower, on_output: OnOutput) -> None:
        self._follower = follower
        self._on_output = on_output
        self._failure: BaseException | None = None
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    def finish(self, session: Session) -> None:
        """Print the rest of the output, once the thread's own session is closed."""
        self._thread.join()
        if self._failure:
            raise self._failure
        self._follower.session = session
        self._print(follow=False)

    def _follow(self) -> None:
        try:
            with suppress(ProckeepError):
                self._print(follow=True)
        except BaseException as error:
            self._failure = error

    def _print(self, follow: bool) -> None:
        for stream, data in self._follower.raw(follow):
            self._on_output(stream.label, data)
