"""`run` and `start`. `run` behaves like the bare command, in its descriptors and at Ctrl-C."""

import os
import signal
import sys
from contextlib import suppress
from typing import Any

from prockeep.cli import console, views
from prockeep.cli.declarations import argument, command, flags, option
from prockeep.cli.invocation import Invocation
from prockeep.cli.replies import WAIT_FLAGS, exit_status, explain, has_condition, past_prompts, print_reply
from prockeep.client.client import Client
from prockeep.client.streams.inputs import own_stdin
from prockeep.model import requests
from prockeep.model.errors import ProckeepError, bad_argument
from prockeep.model.job_options import JobOptions
from prockeep.model.jobs import Job
from prockeep.model.options import Offered
from prockeep.model.results.base import JOINED, lack_of_json
from prockeep.model.results.replies import Reply

_JOB_FLAGS = JobOptions.offered(Offered.CLI)

_words = argument("words", repeats=True, metavar="-- COMMAND...")
_shell = option("-c", name="script", metavar="STRING", help="Run this with bash, or sh where there is none")


def _command(words: tuple[str, ...], script: str | None) -> str | list[str]:
    if bool(words) == (script is not None):
        raise bad_argument("give one command", "write it after --, or as a shell string after -c")
    return list(words) if script is None else script


@command(
    _words, _shell, *flags(requests.Run, *_JOB_FLAGS, *WAIT_FLAGS, "extract_json", "schema"), flags_come_first=True
)
def run(invocation: Invocation, words: tuple[str, ...], script: str | None, **options: Any) -> int:
    """Run a command in the foreground.

    If this process is killed, the job goes on.

    \b
    Example:
      prockeep run --timeout 10m -- make test
      prockeep --brief run -- pytest
      prockeep run --repeat 20 -- pytest -q tests/test_cart.py
      prockeep run --json --extract-json -c 'npm ls --json'
    """
    argv = _command(words, script)
    wants_json = options["extract_json"] or options["schema"] is not None
    streams = invocation.is_for_people and not (wants_json or options["digest"])
    may_return_early = has_condition(options) or options["max_wait"] is not None
    if streams and options["pty"] and os.isatty(0) and os.isatty(1) and not (may_return_early or options["repeat"]):
        return run_on_terminal(invocation, argv, options)
    reply = run_in_foreground(invocation, argv, streams, past_prompts(invocation, options))
    status = exit_status(reply, options, ends_like_job=True)
    if not (streams or (wants_json and invocation.is_for_people)):
        return print_reply(invocation, reply, status)
    invocation.note_notices(reply)
    invocation.note_warnings(reply)
    if wants_json:
        console.print_json(reply.parsed_json)
        lack = None if reply.json_candidates else lack_of_json(reply.note)
        for problem in reply.schema_errors or ([lack] if lack else []):
            console.note(f"prockeep: {problem}")
    if reply.repeats:
        from prockeep.present import verdicts

        console.note(
            f"prockeep: {verdicts.runs_failed(reply.repeats)}\n{verdicts.failure_counts(reply.repeats)}".rstrip()
        )
    if wants_json or reply.job.state not in ("exited", "killed") or has_condition(options):
        explain(reply, status)
    return status


@command(_words, _shell, *flags(requests.Start, *_JOB_FLAGS, "stdin_open", *WAIT_FLAGS), flags_come_first=True)
def start(invocation: Invocation, words: tuple[str, ...], script: str | None, **options: Any) -> int:
    """Run a command in the background, and print its id.

    \b
    Example:
      prockeep start --name web --until-port 3000 -- npm run dev
    """
    reply = invocation.client.start(_command(words, script), **options)
    is_unborn = reply.job.state == "failed_to_start"
    status = reply.job.exit_status or 0 if is_unborn else exit_status(reply, options, ends_like_job=False)
    invocation.show(reply, lambda: f"{reply.job.id}\n")
    if invocation.is_for_people:
        if (status or invocation.reader) and reply.output:
            console.note(reply.output.rstrip("\n"))
        explain(reply, status)
    return status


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
    would_retry |= options["repeat"] is not None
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
