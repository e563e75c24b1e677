"""Trying the hooks that `setup --shell` has written, for `doctor`."""

import json
import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from prockeep.agents.adapters import ADAPTERS
from prockeep.agents.adapters.base import PROBE
from prockeep.client.setup import hooks, jsonc
from prockeep.client.setup.own_command import own_command
from prockeep.home import Home
from prockeep.model.errors import ProckeepError
from prockeep.model.units import format_age
from prockeep.text.printable import one_line

_TRIAL_S = 20
_RECENT_S = 24 * 3600


def working_hooks(workspace: str, home: Home) -> list[str]:
    """Name the clients that have hooks here. Raise if any would not work."""
    return [client for client in ADAPTERS if _has_working_hooks(client, workspace, home)]


def recent_failure(home: Home) -> str | None:
    """Say why a hook last gave up, if that was lately."""
    with suppress(OSError):
        if time.time() - (at := os.stat(home.hook_failure).st_mtime) < _RECENT_S:
            text = Path(home.hook_failure).read_text(errors="replace") or "the disk was full"
            return f"a hook gave up {format_age(at)} ago ({one_line(text)})"
    return None


def _has_working_hooks(client: str, workspace: str, home: Home) -> bool:
    path, hint = hooks.file_of(client, workspace), f"run `prockeep setup {client} --shell` again"
    try:
        if not (commands := hooks.installed(client, path)):
            return False
    except ValueError as error:
        raise ProckeepError("bad_config", f"{path} cannot be parsed: {error}", "mend it") from None
    if missing := [event for event in ADAPTERS[client].events() if event not in commands]:
        raise ProckeepError("bad_config", f"{path} lacks the hook for {' and '.join(missing)}", hint)
    # The file may have come with a repository, so no command but our own is ever run.
    if set(commands.values()) != {command := hooks.shell_command(client, own_command(), home)}:
        raise ProckeepError("bad_config", f"the hooks in {path} are for another installation or home", hint)
    settings = {} if ADAPTERS[client].plugin else jsonc.parse(path.read_text("utf-8-sig"))
    if settings.get("disableAllHooks") or settings.get("hooksConfig", {}).get("enabled") is False:
        raise ProckeepError("bad_config", f"{path} turns all hooks off", "take that setting out")
    payload = json.dumps({"hook_event_name": PROBE, "session_id": PROBE, "cwd": "/"})
    answer = ""
    with suppress(subprocess.TimeoutExpired):
        answer = subprocess.run(
            command, shell=True, input=payload, capture_output=True, text=True, timeout=_TRIAL_S
        ).stdout
    if PROBE not in answer:
        why = recent_failure(home) or "its program does not start"
        raise ProckeepError(
            "failed", f"the hook of {client} does not answer: {why}", f"mend the findings above, or {hint}"
        )
    return True
