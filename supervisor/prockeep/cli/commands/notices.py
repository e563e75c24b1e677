"""`notices`."""

import json
import os
import sys
from typing import Any

from prockeep.cli import console
from prockeep.cli.declarations import command, flags, switch
from prockeep.cli.invocation import Invocation
from prockeep.client.agents import calling_agent, hook_holds_up_agent, identify, reader_for_session, wake_codex
from prockeep.model import requests
from prockeep.model.errors import READER_VARIABLE, ProckeepError
from prockeep.present.audience import notice_lines

_WAKES_CLAUDE_CODE = 2


@command(
    *flags(requests.AskNotices, "wait", "max_wait"),
    switch("--hook", help="Act as Claude Code's Stop hook: print to stderr, and exit 2 to wake it"),
    switch("--queue", help="With --hook, for Codex: wait in the background, and wake it with `codex queue`"),
)
def notices(invocation: Invocation, hook: bool, queue: bool, **options: Any) -> int:
    """Print what a reader has not been told yet.

    With nothing to tell, it exits 1.

    \b
    Example:
      prockeep notices --wait --max-wait 10m
    """
    if hook:
        return _as_hook(invocation, options, queue)
    result = invocation.client.notices(**options)
    if invocation.is_for_people:
        console.write(notice_lines(result.notices))
    else:
        invocation.show(result, str)
    return 0 if result.notices else 1


def _as_hook(invocation: Invocation, options: dict[str, Any], queues: bool) -> int:
    """No refusal may leave with its usual status, which would wake the agent after every turn."""
    try:
        session = json.load(sys.stdin)["session_id"]
    except (ValueError, TypeError, KeyError, AttributeError):
        console.note("prockeep: --hook needs the JSON that a client gives a hook on stdin, with its session_id")
        return 1
    agent = identify(pid) if queues and (pid := calling_agent()) else None
    if queues and os.fork():
        return 0
    if queues:
        os.setsid()
    try:
        reader = invocation.reader or os.environ.get(READER_VARIABLE) or reader_for_session(str(session))
        client = invocation.new_client(reader=reader)
        options = {} if hook_holds_up_agent() else options
        found = client.notices(as_hint=True, **options).notices if client.daemon().running else []
    except ProckeepError as error:
        console.note(f"prockeep: {error}")
        return 0 if error.code == "daemon_stopped" else 1
    if not found:
        return 0
    if queues:
        wake_codex(str(session), agent, found)
        return 0
    console.note(f"prockeep has news of your jobs; its `status` gives the details.\n{notice_lines(found)}".rstrip())
    return _WAKES_CLAUDE_CODE
