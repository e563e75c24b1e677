"""`run` behaving like the bare command: its descriptors, and Ctrl-C."""

import os
import signal
import sys
from contextlib import suppress
from typing import Any

from prockeep.cli import console, views
from prockeep.cli.invocation import Invocation
from prockeep.client.client import Client
from prockeep.client.streams.inputs import own_stdin
from prockeep.model.errors import ProckeepError
from prockeep.model.jobs import Job
from prockeep.model.replies import JOINED, Reply


class _Interrupts:
    """Passes Ctrl-C and Ctrl-\\ on to the job."""

    def __init__(self, client: Client, would_retry: bool) -> None:
        self.has_interrupted = False
        self._client = client
        self._would_retry = would_retry
        self._job: Job | None = None
        self._early: list[int] = []
        for number in (signal.SIGINT, signal.SIGQUIT):
            if signal.getsignal(number) is not signal.SIG_IGN:  # as for a command that a script starts with &
                signal.signal(number, self._on_signal)

    def on_start(self, job: Job) -> None:
        self._job = job
        for number in self._early:
            self._pass_on(job.id, number)

    def _on_signal(self, number: int, _frame: object) -> None:
        self.has_interrupted |= number == signal.SIGINT
        if self._job is None:
            self._early.append(number)
        elif not self._pass_on(self._job.id, number):
            raise KeyboardInterrupt  # only a reader of its last output keeps us

    def _pass_on(self, job: str, number: int) -> bool:
        """Signal the job, and return whether it was still live."""
        with suppress(ProckeepError):  # it has just ended
            if not (now := self._client.job(job)).live:
                return False
            if self._would_retry or now.state == "queued":
                self._client.stop(job, signal=number)
            else:
                self._client.signal(job, number)
        return True


def run_in_foreground(
    invocation: Invocation, command: str | list[str], streams: bool, options: dict[str, Any]
) -> Reply:
    """Run a command with this process's descriptors. Unless it `streams`, stdout and stderr are kept for the reply."""
    would_retry = options["retries"] not in (None, "0") or options["restart"] not in (None, "no")
    interrupts = _Interrupts(invocation.new_client(reader=False), would_retry)
    lent = (sys.stdin, sys.stdout, sys.stderr) if streams else (sys.stdin,)
    reply = invocation.client.run(
        command,
        stdin=own_stdin(),
        stdout=1 if streams else None,
        stderr=2 if streams else None,
        pass_fds=_inherited_descriptors(),
        closed_fds=[number for number, stream in enumerate(lent) if stream is None],
        on_start=interrupts.on_start,
        **options,
    )
    # A shell leaves a loop or a script only if its command has died of the Ctrl-C.
    has_died_of_it = reply.job.signal == "SIGINT" or (reply.job.state == "stopped" and reply.job.exit_code is None)
    invocation.is_interrupted = interrupts.has_interrupted and has_died_of_it and _has_terminal()
    return reply


def _inherited_descriptors() -> list[int]:
    """List those above 2, such as the shell's for `<(command)`. All that Python opens are not inheritable."""
    found = []
    with suppress(OSError):
        for descriptor in map(int, os.listdir("/dev/fd")):
            with suppress(OSError):  # the listing had one of its own
                found += [descriptor] if descriptor > 2 and os.get_inheritable(descriptor) else []
    return found


def _has_terminal() -> bool:
    return any(map(os.isatty, (0, 1, 2)))


def run_on_terminal(invocation: Invocation, command: str | list[str], options: dict[str, Any]) -> int:
    cols, rows = os.get_terminal_size(1)
    given = {name: value for name, value in options.items() if name not in ("extract_json", "schema", "digest")}
    given.update(rows=options["rows"] or rows or None, cols=options["cols"] or cols or None, max_wait=0)
    reply = invocation.client.run(command, pass_fds=_inherited_descriptors(), **given)
    invocation.note_notices(reply)
    if is_joined := reply.reason == "reused" or JOINED in (reply.note or ""):
        console.note(f"prockeep: {reply.job.id} was running already, so this call joins it")
    job = invocation.client.attach(reply.job.id, from_start=not is_joined, unmasked=True).job
    if job.live:
        console.note(f"\nprockeep: detached; `prockeep attach {job.id}` goes back")
    elif job.state not in ("exited", "killed"):
        console.note(f"prockeep: {views.summary(job)}")
    return job.exit_status or 0
