"""A run with the caller in the loop: its stdin streams in, and its output streams out."""

from __future__ import annotations

import os
import stat
import time
from collections.abc import Callable
from typing import IO, TYPE_CHECKING, Any

from prockeep import lazy
from prockeep.client.session import Session
from prockeep.model import requests
from prockeep.model.callbacks import OnGap, OnOutput
from prockeep.model.jobs import Job
from prockeep.model.replies import JOINED, UNMET, Reply, with_note
from prockeep.model.values import replace

if TYPE_CHECKING:
    from prockeep.client.streams import relaying
else:
    relaying = lazy.module("prockeep.client.streams.relaying")

_LINGER_S = 0.02  # a command that is over by then needs no threads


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
    on_gap: OnGap | None,
) -> Reply:
    """Run a command in two calls, one that starts it and one that waits, and relay its streams between them."""
    began = time.monotonic()
    waiting = {name: value for name, value in request.given().items() if name in requests.FinishRun.options}
    first = session.call(_without_waiting(request, streams_stdin=stdin is not None), Reply)
    job, is_reused = first.job, first.reason == "reused"
    if on_start:
        on_start(job)
    joins = bool(on_output or session.is_brief)
    if is_reused and not (joins or request.has_condition):
        return first
    if request.max_wait:
        waiting["max_wait"] = max(0, request.max_wait - (time.monotonic() - began))
    helpers = session.branch()
    if stdin and job.live and not is_reused:
        relaying.start_streaming_in(helpers, job, stdin)
    may_print = job.live or job.leftovers or job.lines or first.dropped_bytes
    printer = relaying.OutputRelay(helpers, job, on_output, on_gap) if on_output and may_print else None
    try:
        if first.reason != "ended" or _needs_full_reply(session, request):
            cursor = None if is_reused and not on_output else requests.START
            wait = requests.FinishRun({"job": job.id, "cursor": cursor, **waiting})
            reply = session.ask(wait, Reply, is_continuing=True)
        else:
            reply = first
    finally:
        helpers.remote.close()
    if printer:
        printer.finish(session)
    if is_reused and not joins and reply.reason not in UNMET:
        reply = replace(reply, reason="reused")
    return with_note(reply, first.note or (JOINED if session.is_brief else None)) if is_reused else reply


def _without_waiting(request: requests.Run, streams_stdin: bool) -> requests.Run:
    """Make the first half of a run: the request that starts its job, and returns almost at once."""
    unconditional = {name: value for name, value in request.given().items() if name not in requests.Waiting.options}
    linger = _LINGER_S if request.max_wait is None else min(_LINGER_S, request.max_wait)
    at_once = {"max_wait": 0, "linger": linger, "max_chars": request.max_chars, "max_bytes": request.max_bytes}
    return requests.Run(unconditional | at_once | {"stdin_streamed": streams_stdin})


def _needs_full_reply(session: Session, request: requests.Run) -> bool:
    """Tell whether the caller wants something that the reply to the first half lacks, even if the job has ended."""
    return request.has_condition or request.digest or request.wants_json or session.has_reader
