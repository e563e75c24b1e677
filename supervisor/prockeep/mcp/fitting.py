"""Making a result fit what MCP clients pass on to a model. A reply's text already fits `TEXT_BYTES` when it comes."""

from typing import Any

from prockeep.text.budgets import json_budget, json_size

REPLY_BYTES = 9000  # one client cuts replies near 10 KB
TEXT_BYTES = 7400  # what is left beside a job and the other fields

_FIELD_BYTES = {"cwd": 300, "workspace": 300, "error": 400}
_COMMAND_BYTES = 300
_KEEP_LAST = ("samples", "attempts", "events", "errors", "before")
_KEEP_FIRST = ("jobs", "failures", "processes", "ports", "after", "schema_errors", "removed", "tests", "findings")


def _cut(text: str, size: int) -> str:
    return text if json_size(text) <= size else json_budget(size).start_of(text, size - 8) + "…"


def _short_command(command: list[str]) -> list[str]:
    kept: list[str] = []
    for word in command:
        room = _COMMAND_BYTES - json_size(kept)
        if room < 10:
            return [*kept, "…"]
        kept.append(_cut(word, room))
    return kept


def _parts(value: Any) -> list[dict[str, Any]]:
    """List the result, and each object in it that prockeep made."""
    if isinstance(value, list):
        return [part for each in value for part in _parts(each)]
    if not isinstance(value, dict):
        return []
    return [value, *(part for name, each in value.items() if name != "parsed_json" for part in _parts(each))]


def fit(result: dict[str, Any], keep_newest_jobs: bool = False) -> None:
    """Shorten a result: long commands first, then lists, and text last. `cut` says what went."""
    if json_size(result) <= REPLY_BYTES:
        return
    parts = _parts(result)
    for part in parts:
        if isinstance(part.get("command"), list):
            part["command"] = _short_command(part["command"])
        part.update(
            {name: _cut(part[name], size) for name, size in _FIELD_BYTES.items() if isinstance(part.get(name), str)}
        )
    cut: dict[str, int] = {}
    last = result.popitem()
    result.update([("cut", cut), last])
    while (excess := json_size(result) - REPLY_BYTES) > 0:
        lists = [(part, name) for part in parts for name in _KEEP_LAST + _KEEP_FIRST if _is_list(part.get(name))]
        texts = [(part, name) for part in parts for name in ("tail", "screen", "output") if part.get(name)]
        if not (choices := lists + [each for each in texts if each[1] != "output"] or texts):
            break
        part, name = max(choices, key=lambda choice: json_size(choice[0][choice[1]]))
        before = len(part[name])
        part[name] = _smaller(part[name], excess, name in _KEEP_LAST or (name == "jobs" and keep_newest_jobs))
        cut[name] = cut.get(name, 0) + before - len(part[name])
    if not cut:
        del result["cut"]


def _is_list(value: object) -> bool:
    return isinstance(value, list) and len(value) > 1


def _smaller(value: Any, excess: int, keep_last: bool) -> Any:
    size = json_size(value)
    if isinstance(value, str):
        return json_budget(size).end_of(value, max(size - excess - 32, size // 2 if size > 200 else 0) - 2)
    count = min(len(value) - 1, max(len(value) // 2, len(value) * (size - excess) // size))
    return value[-count:] if keep_last else value[:count]
