"""`run` behaving like the bare command: its stdin, its two streams, Ctrl-C, and a closed pipe."""

from __future__ import annotations

import os
import signal
from contextlib import suppress
from typing import IO, Any

from prockeep.cli import console, views
from prockeep.cli.invocation import Invocation
from prockeep.client.client import Client
from prockeep.model.callbacks import OutputUnwanted
from prockeep.model.errors import ProckeepError
from prockeep.model.jobs import Job
from prockeep.model.replies import Reply

_DESCRIPTORS = {"stdout": 1, "stderr": 2}


class _Relay:
    def __init__(self, client: Client, would_retry: bool) -> None:
        self._client = client
        self._would_retry = would_retry
        self._job: Job | None = None
        self._early: list[int] = []
        self.closed: console.OutputClosed | None = None

    def on_start(self, job: Job) -> None:
        self._job = job
        for number in self._early:
            self.pass_on(number)

    def on_output(self, stream: str, data: bytes) -> None:
        try:
            console.write_bytes(data, _DESCRIPTORS[stream])
        except console.OutputClosed as closed:
            self.closed = closed
            self.pass_on(signal.SIGPIPE)
            raise OutputUnwanted from None

    def pass_on(self, number: int, _frame: object = None) -> None:
        if self._job is None:
            self._early.append(number)
            return
        with suppress(ProckeepError):  # it has just ended
            if self._would_retry or self._client.job(self._job.id).state == "queued":
                self._client.stop(self._job.id, signal=number)
            else:
                self._client.signal(self._job.id, number)


def run_in_foreground(
    invocation: Invocation, command: str | list[str], stdin: IO[bytes] | None, streams: bool, options: dict[str, Any]
) -> Reply:
    would_retry = options["retries"] not in (None, "0") or options["restart"] not in (None, "no")
    relay = _Relay(invocation.new_client(reader=False), would_retry)
    for number in (signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, relay.pass_on)
    on_output = relay.on_output if streams else None
    reply = invocation.client.run(
        command, stdin=stdin, on_start=relay.on_start, on_output=on_output, on_gap=console.note_gap, **options
    )
    if relay.closed and not relay.closed.is_broken_pipe and reply.job.exit_code == 0:
        raise relay.closed
    return reply


def run_on_terminal(invocation: Invocation, command: str | list[str], options: dict[str, Any]) -> int:
    cols, rows = os.get_terminal_size(1)
    given = {name: value for name, value in options.items() if name not in ("extract_json", "schema", "digest")}
    given.update(rows=options["rows"] or rows or None, cols=options["cols"] or cols or None, foreground=True)
    reply = invocation.client.start(command, **given)
    invocation.note_notices(reply)
    job = invocation.client.attach(reply.job.id, from_start=reply.reason != "reused").job
    if job.live:
        console.note(f"\nprockeep: detached; `prockeep attach {job.id}` goes back")
    elif job.state not in ("exited", "killed"):
        console.note(f"prockeep: {views.summary(job)}")
    return job.exit_status or 0
