"""Codex. Its hook gets what the model saw, and its transcript has the exit code and 64 KiB of the output."""

import json
import os
import re
from contextlib import suppress

from prockeep.agents.adapters.base import Adapter, Missing, Output, Payload, ShellCommand, as_bytes, as_code, read_file

_CUT_FOR_MODEL = re.compile(r"…(\d{1,15}) (?:chars|tokens) truncated…")
_PREFACE = re.compile(r"\A(?:Warning: truncated output .*\n)?(?:Total output lines: \d+\n\n)?")
_CUT_IN_TRANSCRIPT = re.compile(r"\n*\.\.\. command output truncated for persistence \.\.\.\n*")
_TRANSCRIPT_BYTES = 2 << 20  # of which half is its end


class Codex(Adapter):
    title = "Codex"
    shell_tool = "Bash"
    after_command = ("PostToolUse",)
    remark = "They hold in all your projects. Codex runs them only once you have trusted them, with /hooks."

    @staticmethod
    def hooks_file() -> str:
        return f"{os.environ.get('CODEX_HOME') or '~/.codex'}/hooks.json"

    def _command(self, payload: Payload) -> ShellCommand:
        shown, item = payload["tool_response"], _item(payload.get("transcript_path") or "", payload["tool_use_id"])
        cut = _CUT_FOR_MODEL.search(shown)
        output = _around(_CUT_FOR_MODEL, _PREFACE.sub("", shown), int(cut[1])) if cut else [as_bytes(shown)]
        if cut and (kept := item.get("aggregated_output")):
            output = _around(_CUT_IN_TRANSCRIPT, kept, int(cut[1]) + len(shown) - len(kept))
        duration = item.get("duration")
        return ShellCommand(
            payload["tool_use_id"],
            payload["tool_input"]["command"],
            payload["cwd"],
            output,
            as_code(item.get("exit_code")),
            duration_s=duration["secs"] + duration["nanos"] / 1e9 if isinstance(duration, dict) else None,
            seen=shown if cut else None,
        )


def _around(marker: re.Pattern[str], text: str, missing: int) -> Output:
    if not (cut := marker.search(text)):
        return [as_bytes(text)]
    return [as_bytes(text[: cut.start()]), Missing(max(1, missing)), as_bytes(text[cut.end() :])]


def _item(transcript: str, call: str) -> Payload:
    """Find a command's entry near the end of the transcript. It is empty if there is none."""
    end = (read_file(transcript, _TRANSCRIPT_BYTES) or [b""])[-1]
    for line in reversed(end.split(b"\n") if isinstance(end, bytes) else []):
        if as_bytes(call) in line:
            with suppress(ValueError, LookupError, TypeError):
                item: Payload = json.loads(line)["payload"]["item"]
                if (item["type"], item["id"]) == ("CommandExecution", call):
                    return item
    return {}
