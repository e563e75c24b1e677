"""Gemini CLI. Its hook gets the whole output, inside a report for the model."""

import os
import re
import zlib

from prockeep.agents.adapters.base import Adapter, Missing, Payload, ShellCommand, as_bytes, as_code, as_lines

_REPORT = re.compile(r"(?:<untrusted_context>\n)?Output: (.*?)(?:\n</untrusted_context>)?\s*", re.DOTALL)
_FACT = re.compile(r"(Error|Exit Code|Signal|Background PIDs|Process Group PGID): (.*)")
_SHOWN_START, _SHOWN_END = 8000, 32_000  # characters


class Gemini(Adapter):
    title = "Gemini CLI"
    shell_tool = "run_shell_command"
    after_command = ("AfterTool",)
    timeout_unit_s = 0.001

    @staticmethod
    def hooks_file() -> str:
        return ".gemini/settings.json"

    def _command(self, payload: Payload) -> ShellCommand:
        given, response = payload["tool_input"], payload["tool_response"]
        report, stamp = response["llmContent"], payload.get("timestamp") or os.urandom(8).hex()
        call = f"{stamp}.{zlib.crc32(as_bytes(given['command'] + report)):x}"  # it gives a call no id
        cwd = os.path.join(payload["cwd"], given.get("dir_path") or ".")
        command = ShellCommand(call, given["command"], cwd, [Missing()])
        if not (found := _REPORT.fullmatch(report)):  # it was cancelled, or has gone to the background
            return command._replace(has_just_ended=False)
        text, facts = _apart(found[1], response.get("returnDisplay"))
        number = facts.get("Signal", "")
        has_passed = "Process Group PGID" in facts and not facts.keys() & {"Error", "Signal"}
        code = facts.get("Exit Code", "0" if has_passed else "")
        is_cut = len(report) > _SHOWN_START + _SHOWN_END
        return command._replace(
            output=[as_lines(text) if text != "(empty)" else b""],
            exit_code=as_code(int(code)) if code.isdecimal() else None,
            signal=int(number) if number.isdecimal() else None,
            seen=f"{report[:_SHOWN_START]}\n{report[-_SHOWN_END:]}" if is_cut else None,
        )


def _apart(report: str, displayed: object) -> tuple[str, dict[str, str]]:
    """Take the facts off a report's end. A line that the user was shown as output is none, whatever it looks like."""
    facts: dict[str, str] = {}
    while report != displayed:
        rest, _, last = report.rpartition("\n")
        fact = _FACT.fullmatch(last)
        is_in_doubt = fact and fact[1] == "Error" and not (rest == displayed or rest == "(empty)")
        if not (rest and fact) or fact[1] in facts or is_in_doubt:
            break
        report, facts[fact[1]] = rest, fact[2]
    return report, facts
