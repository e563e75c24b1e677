"""opencode. It has no hooks of this kind, so `opencode.js` is a plugin that makes their payloads."""

import time

from prockeep.agents.adapters.base import Adapter, Missing, Output, Payload, ShellCommand, as_bytes, as_code, read_file

_NO_OUTPUT = "(no output)"
_CUT = "...\n\n"  # before the end of a long output
_COMPARED_BYTES = 200
_TRIES, _PAUSE_S = 5, 0.04  # it may still be writing its file


class OpenCode(Adapter):
    title = "opencode"
    shell_tool = "bash"
    after_command = ("PostToolUse",)
    plugin = "opencode.js"

    @staticmethod
    def hooks_file() -> str:
        return ".opencode/plugins/prockeep.js"

    def _command(self, payload: Payload) -> ShellCommand:
        shown, facts = payload["tool_response"]["output"], payload["tool_response"]["metadata"]
        text, is_cut = facts.get("output", shown), bool(facts.get("truncated"))
        if is_cut or facts.get("outputPath"):
            output = _whole(facts.get("outputPath", ""), as_bytes(text.removeprefix(_CUT)))
        else:  # its own copy is cut sooner than the model's
            output = [as_bytes(shown if text.startswith(_CUT) else "" if text == _NO_OUTPUT else text)]
        command, code = payload["tool_input"]["command"], as_code(facts.get("exit"))
        seconds = payload["duration_ms"] / 1000 if "duration_ms" in payload else None
        return ShellCommand(
            payload["tool_use_id"], command, payload["cwd"], output, code, None, seconds, shown if is_cut else None
        )


def _whole(path: str, end: bytes) -> Output:
    """Read the file with the output. If that stops short of the known end, the rest is missing."""
    for _ in range(_TRIES):
        *earlier, part = read_file(path) or [b""]
        last = part if isinstance(part, bytes) else b""
        if last.endswith(end[-_COMPARED_BYTES:]):
            return [*earlier, last]
        time.sleep(_PAUSE_S)
    at = last.rfind(end[:_COMPARED_BYTES], max(0, len(last) - len(end)))
    return [*earlier, last[:at] + end] if at >= 0 else [*earlier, last, Missing(), end]
