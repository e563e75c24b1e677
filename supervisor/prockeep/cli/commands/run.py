"""`run` and `start`."""

import os
from typing import Any

from prockeep.cli import console
from prockeep.cli.declarations import argument, command, flags, option
from prockeep.cli.foreground import run_in_foreground, run_on_terminal
from prockeep.cli.invocation import Invocation
from prockeep.cli.replies import WAIT_FLAGS, exit_status, explain, has_condition, past_prompts, print_reply
from prockeep.model import requests
from prockeep.model.errors import bad_argument
from prockeep.model.job_options import JobOptions
from prockeep.model.options import Offered
from prockeep.model.replies import lack_of_json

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
      prockeep run --json --extract-json -c 'npm ls --json'
    """
    argv = _command(words, script)
    wants_json = options["extract_json"] or options["schema"] is not None
    streams = invocation.is_for_people and not (wants_json or options["digest"])
    may_return_early = has_condition(options) or options["max_wait"] is not None
    if streams and options["pty"] and os.isatty(0) and os.isatty(1) and not may_return_early:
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
