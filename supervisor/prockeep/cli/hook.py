"""`prockeep hook CLIENT`: passing a hook's payload to the supervisor, and its answer back.

It runs after every command of an agent, so it does without `Client`, whose imports take several times as long as all
of this. Whatever goes wrong, it ends in time, prints nothing, and exits 0.
"""

import json
import os
import signal
import sys
import time
from contextlib import suppress

from prockeep import __version__
from prockeep.home import DEFAULT_HOME, Home, connect_to, expand_user, open_private
from prockeep.workspaces import workspace_of

TYPE_CHECKING = False  # `typing` is among those imports
if TYPE_CHECKING:
    from typing import Any, NoReturn

MOST_CHARS = 3000
LIMIT_S = 8

_ANSWER_S = 5.0
_SILENCE_S = 2.0  # a supervisor sends a heartbeat each second


def run_hook(client: str) -> "NoReturn":
    home = None

    def give_up(problem: object) -> "NoReturn":
        with suppress(Exception), open(home.hook_failure if home else os.devnull, "w", opener=open_private) as note:
            note.write(f"{client}: {problem}"[:300])  # for `doctor`
        os._exit(0)

    try:
        signal.signal(signal.SIGALRM, lambda *_: give_up(f"it had no answer within {LIMIT_S} s"))
        signal.alarm(LIMIT_S)
        home = Home(expand_user(os.environ.get("PROCKEEP_HOME") or DEFAULT_HOME) or os.devnull)
        call, event = _call(client, json.loads(sys.stdin.buffer.read()))
        if not _exchange(home, call, event):
            from prockeep.client.client import Client

            Client().daemon("start")
            if not _exchange(home, call, event):
                give_up("the supervisor does not take its call")
    except TimeoutError:
        give_up("the supervisor does not answer")
    except (ValueError, LookupError, TypeError, AttributeError) as error:  # its text could quote the payload
        give_up(f"its payload has a shape that prockeep does not know ({type(error).__name__})")
    except BaseException as error:
        give_up(error)
    os._exit(0)


def _call(client: str, payload: "dict[str, Any]") -> "tuple[bytes, str]":
    """Make the call's line. A subagent is a reader of its own; in Codex its id is its thread's, as its shell has it."""
    session, agent, cwd = payload["session_id"], payload.get("agent_id"), os.path.realpath(payload["cwd"])
    reader = (
        (agent if client == "codex" else f"{session}:{agent}")
        if agent
        else os.environ.get("PROCKEEP_READER") or session
    )
    named = expand_user(os.environ.get("PROCKEEP_WORKSPACE", ""))
    caller = {
        "workspace": os.path.realpath(named) if named else workspace_of(cwd),
        "cwd": cwd,
        "who": f"a hook of {client}",
        "reader": reader,
        "for_model": True,
        "environment": dict(os.environ),
    }
    arguments = {"client": client, "payload": payload, "max_wait": _ANSWER_S}
    call = {"version": __version__, "op": "shell_hook", "id": f"hook{time.time_ns()}", "arguments": arguments}
    return json.dumps(call | {"caller": caller, "is_read": True}).encode() + b"\n", payload["hook_event_name"]


def _exchange(home: Home, call: bytes, event: str) -> bool:
    """Make the call, and print its answer. False if no supervisor of this build is there to take it."""
    try:
        if os.stat(home.path).st_uid != os.getuid():  # our environment must not reach another user's socket
            return False
        with connect_to(home.socket, _SILENCE_S) as connection:
            connection.sendall(call)
            answer: dict[str, Any] = next((json.loads(line) for line in connection.makefile("rb") if line.strip()), {})
            if "error" in answer and answer["error"]["code"] != "upgraded":
                raise RuntimeError(answer["error"]["message"])
            if "result" not in answer:
                return False
            if text := _addition(answer["result"]):
                print(
                    json.dumps({"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}}), flush=True
                )
            if "confirm" in answer:  # only now do its notices count as told
                with suppress(OSError):
                    connection.sendall(b"\n")
    except (FileNotFoundError, ConnectionError):
        return False
    return True


def _addition(result: "dict[str, Any]") -> str:
    notices = "".join(f"! {each['text']}\n" for each in result.get("notices", ()))
    text: str = (notices and f"prockeep has news of other jobs:\n{notices}") + result["text"]
    if len(text) <= MOST_CHARS:
        return text.rstrip("\n")
    ending = "\n[cut here; `prockeep --brief status` has more]"
    return text[: MOST_CHARS - len(ending)].rpartition("\n")[0] + ending
