"""A client's hooks: those that tell of its shell's commands, and the one that wakes it for a notice."""

import json
import re
import shlex
from functools import partial
from importlib import resources
from pathlib import Path
from typing import Any

from prockeep.agents.adapters import ADAPTERS
from prockeep.client.place import expanded
from prockeep.client.setup import jsonc
from prockeep.client.setup.editing import edit_file
from prockeep.client.setup.own_command import OwnCommand
from prockeep.home import Home
from prockeep.model.results.admin import EditedFile

Group = dict[str, Any]  # some hooks of one event, perhaps with a matcher

_LONGEST_WAIT_S = 24 * 3600
_TIMEOUT_S = 10  # the hook gives up sooner by itself
_WAKES = re.compile(r"prockeep'? notices --wait --hook\b")
_RECORDS = re.compile(r"prockeep'? hook [\w-]+ 2>/dev/null")
_OURS = re.compile(f"{_WAKES.pattern}|{_RECORDS.pattern}")
_IN_PLUGIN = re.compile(r'^const HOOK = (".*");$', re.MULTILINE)


def file_of(client: str, workspace: str) -> Path:
    return Path(workspace, expanded(ADAPTERS[client].hooks_file()))


def shell_command(client: str, own: OwnCommand, home: Home) -> str:
    """Word the hook so that it passes in silence even if prockeep is gone. A client would show its model a failure."""
    return f"{_command(own, home, 'hook', client)} 2>/dev/null || true"


def add(client: str, path: Path, own: OwnCommand, home: Home, dry_run: bool, records: bool, wakes: bool) -> EditedFile:
    adapter, command = ADAPTERS[client], shell_command(client, own, home)
    if adapter.plugin:
        plugin = resources.files("prockeep.agents.adapters").joinpath(adapter.plugin).read_text()
        return edit_file(path, lambda _: plugin.replace('"COMMAND"', json.dumps(command)), home, dry_run)
    hook = {"type": "command", "command": command, "timeout": round(_TIMEOUT_S / adapter.timeout_unit_s)}
    groups: dict[str, Group] = {
        event: {"matcher": adapter.shell_tool, "hooks": [hook]} for event in adapter.after_command
    }
    groups |= {event: {"hooks": [hook]} for event in adapter.other_events}

    def edit(text: str) -> str:
        text = _with_groups(text, _RECORDS, groups) if records else text
        return _with_groups(text, _WAKES, {"Stop": {"hooks": [_waking_hook(client, own, home)]}}) if wakes else text

    return edit_file(path, edit, home, dry_run)


def remove(client: str, path: Path, home: Home, dry_run: bool) -> EditedFile:
    if not ADAPTERS[client].plugin:
        return edit_file(path, partial(_with_groups, ours=_OURS, wanted={}), home, dry_run)
    edited = edit_file(path, lambda text: "" if _RECORDS.search(text) else text, home, dry_run)
    if edited.changed:
        path.unlink()
    return edited


def installed(client: str, path: Path) -> dict[str, str]:
    """Give the command of each event that has a hook for the shell. ValueError if the file cannot be parsed."""
    text = path.read_text("utf-8-sig") if path.exists() else ""
    if not _RECORDS.search(text):
        return {}
    if found := _IN_PLUGIN.search(text):
        return dict.fromkeys(ADAPTERS[client].events(), json.loads(found[1]))
    hooks = ((event, each) for event, groups in _groups(text).items() for group in groups for each in group["hooks"])
    return {event: each["command"] for event, each in hooks if _is_among(each, _RECORDS)}


def _command(own: OwnCommand, home: Home, *words: str) -> str:
    return ("" if home.is_default else f"PROCKEEP_HOME={shlex.quote(home.path)} ") + shlex.join([*own.words, *words])


def _waking_hook(client: str, own: OwnCommand, home: Home) -> dict[str, Any]:
    command = _command(own, home, "notices", "--wait", "--hook", "--max-wait", str(_LONGEST_WAIT_S))
    if not ADAPTERS[client].has_background_hooks:  # the client waits for it, so it must detach by itself
        return {"type": "command", "command": f"{command} --queue >/dev/null 2>&1 || true", "timeout": _TIMEOUT_S}
    if own.origin:  # uv fails with status 2, which would wake the agent after every turn
        command = f"{shlex.join([*own.words, '--version'])} >/dev/null || exit 1; {command}"
    return {"type": "command", "command": command, "asyncRewake": True, "timeout": _LONGEST_WAIT_S + 60}


def _with_groups(text: str, ours: re.Pattern[str], wanted: dict[str, Group]) -> str:
    """Make the wanted hooks the only ones of their kind. The user's own stay, even in a group with one of ours."""
    before = _groups(document := text if text.strip() else "{}\n")
    for event in {**before, **wanted}:
        groups, new = before.get(event, []), [wanted[event]] if event in wanted else []
        own = [each for group in groups for each in group["hooks"] if _is_among(each, ours)]
        if own != [each for group in new for each in group["hooks"]]:
            kept = [
                group | {"hooks": others}
                for group in groups
                if (others := [each for each in group["hooks"] if each not in own]) or not group["hooks"]
            ]
            text = document = jsonc.with_value(document, ["hooks", event], kept + new)
    return text


def _groups(text: str) -> dict[str, list[Group]]:
    """Give the groups of each event. Gemini CLI also keeps settings there, whose names begin with a small letter."""
    settings = jsonc.parse(text)
    if not isinstance(hooks := settings.get("hooks", {}) if isinstance(settings, dict) else None, dict):
        raise ValueError("hooks is not a table of events")
    events = {event: groups for event, groups in hooks.items() if event[:1].isupper()}
    for event, groups in events.items():
        if not (
            isinstance(groups, list)
            and all(isinstance(each, dict) and isinstance(each.get("hooks"), list) for each in groups)
        ):
            raise ValueError(f"hooks.{event} is not a list of groups of hooks")
    return events


def _is_among(hook: object, ours: re.Pattern[str]) -> bool:
    return isinstance(hook, dict) and bool(ours.search(str(hook.get("command"))))
