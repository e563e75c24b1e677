"""`wait` and `send`."""

import os
import sys
from typing import Any

import click

from prockeep.cli import console, views
from prockeep.cli.declarations import argument, command, flags, job_argument, option
from prockeep.cli.invocation import Invocation
from prockeep.cli.replies import DEADLINE_STATUS, WAIT_FLAGS, exit_status, past_prompts, print_reply
from prockeep.model import requests
from prockeep.model.results.replies import PENDING, Replies


@command(job_argument(repeats=True), *flags(requests.WaitForMany, *WAIT_FLAGS, "cursor", "return_when"))
def wait(invocation: Invocation, job: tuple[str, ...], **options: Any) -> int:
    """Wait for jobs to end or for a condition, and print the output.

    \b
    Example:
      prockeep wait web --until 'compiled|error' --max-wait 1m
      prockeep wait lint tests build --return-when first_failure
      prockeep wait --idle 1
    """
    if len(job) == 1:
        reply = invocation.client.wait(job[0], **past_prompts(invocation, options))
        return print_reply(invocation, reply, exit_status(reply, options, ends_like_job=True))
    result = invocation.client.wait(job, **past_prompts(invocation, options))
    invocation.show(result, lambda: _outputs(result))
    for each in result.replies if invocation.is_for_people else ():
        parts = [None if each.reason == "ended" else each.reason, views.summary(each.job), each.note]
        console.note(f"prockeep: {'; '.join(filter(None, parts))}")
    if result.reason == "deadline":
        return DEADLINE_STATUS
    statuses = (exit_status(each, options, ends_like_job=True) for each in result.replies if each.reason != PENDING)
    return next(filter(None, statuses), 0)


def _outputs(result: Replies) -> str:
    lines = ((each.job, line) for each in result.replies for line in console.job_text(each.output).splitlines())
    return "".join(f"{job.name or job.id} | {line}\n" for job, line in lines)


@command(
    job_argument(),
    argument("text", required=False),
    option("--key", name="keys", repeats=True, metavar="KEY", help=requests.Send.options["keys"].help),
    *flags(requests.Send, "newline", "eof", "secret", *WAIT_FLAGS, "cursor"),
    takes_secret_with="--secret",
)
def send(invocation: Invocation, job: str, text: str | None, **options: Any) -> int:
    """Type text or press keys in a job, and print its answer.

    The answer is complete once the job wants input again. With - as TEXT, the text is read from stdin.

    \b
    Example:
      prockeep send gdb 'bt'
      prockeep send web --key ctrl-c
    """
    typed = _typed(options) if text == "-" else text and os.fsencode(text)  # the bytes of the argument, in any locale
    reply = invocation.client.send(job, typed, **options)
    return print_reply(invocation, reply, exit_status(reply, options, ends_like_job=False))


def _typed(options: dict[str, Any]) -> str | bytes:
    if options["secret"] and os.isatty(0):
        try:
            return str(click.prompt("Secret", hide_input=True, err=True))
        except click.Abort:
            raise KeyboardInterrupt from None
    data = sys.stdin.buffer.read() if sys.stdin else b""
    return data if options["newline"] is False else data.removesuffix(b"\n")
