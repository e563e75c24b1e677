"""`send`."""

import os
import sys
from typing import Any

from prockeep.cli.declarations import argument, command, flags, job_argument, option
from prockeep.cli.invocation import Invocation
from prockeep.cli.replies import WAIT_FLAGS, exit_status, print_reply
from prockeep.model import requests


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
        import click

        try:
            return str(click.prompt("Secret", hide_input=True, err=True))
        except click.Abort:
            raise KeyboardInterrupt from None
    data = sys.stdin.buffer.read() if sys.stdin else b""
    return data if options["newline"] is False else data.removesuffix(b"\n")
