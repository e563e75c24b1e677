"""The Stop hook by which Claude Code is woken for a notice."""

import re
import shlex
from functools import partial
from pathlib import Path
from typing import Any

from prockeep.client.setup import jsonc
from prockeep.client.setup.editing import edit_file
from prockeep.client.setup.own_command import OwnCommand
from prockeep.home import Home
from prockeep.model.results.admin import EditedFile

_FILE = ".claude/settings.local.json"  # the command holds paths of this machine, so it is not for the shared file
_LONGEST_WAIT_S = 24 * 3600
_OURS = re.compile(r"prockeep'? notices --wait --hook\b")


def add(workspace: str, own: OwnCommand, home: Home, dry_run: bool) -> EditedFile:
    words = [*own.words, "notices", "--wait", "--hook", "--max-wait", str(_LONGEST_WAIT_S)]
    command = ("" if home.is_default else f"PROCKEEP_HOME={shlex.quote(home.path)} ") + shlex.join(words)
    if own.origin:  # uv fails with status 2, which would wake the agent after every turn
        command = f"{shlex.join([*own.words, '--version'])} >/dev/null || exit 1; {command}"
    hook = {"type": "command", "command": command, "asyncRewake": True, "timeout": _LONGEST_WAIT_S + 60}
    return edit_file(Path(workspace, _FILE), partial(_with_hook, hook=hook), home, dry_run)


def remove(workspace: str, home: Home, dry_run: bool) -> EditedFile:
    return edit_file(Path(workspace, _FILE), partial(_with_hook, hook=None), home, dry_run)


def _with_hook(text: str, hook: dict[str, Any] | None) -> str:
    """Make `hook` the only one of ours. The user's own stay, also where they share a group with it."""
    document = text if text.strip() else "{}\n"
    groups = _stop_groups(jsonc.parse(document))
    ours = [each for group in groups for each in group["hooks"] if _is_ours(each)]
    if ours == ([hook] if hook else []):
        return text
    kept = [
        group | {"hooks": others}
        for group in groups
        if (others := [each for each in group["hooks"] if not _is_ours(each)]) or not group["hooks"]
    ]
    return jsonc.with_value(document, ["hooks", "Stop"], kept + ([{"hooks": [hook]}] if hook else []))


def _stop_groups(settings: Any) -> list[dict[str, Any]]:
    hooks = settings.get("hooks", {}) if isinstance(settings, dict) else None
    groups = hooks.get("Stop", []) if isinstance(hooks, dict) else None
    if not (
        isinstance(groups, list)
        and all(isinstance(each, dict) and isinstance(each.get("hooks"), list) for each in groups)
    ):
        raise ValueError("hooks.Stop is not a list of groups of hooks")
    return groups


def _is_ours(hook: object) -> bool:
    return isinstance(hook, dict) and bool(_OURS.search(str(hook.get("command"))))
