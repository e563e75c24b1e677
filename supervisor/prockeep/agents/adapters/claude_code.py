"""Claude Code. Of a long failure it gives only 10 KB, and deletes the file with the rest before any hook runs."""

import os
import re
from collections.abc import Mapping
from typing import NamedTuple

from prockeep.agents.adapters.base import (
    Adapter,
    Missing,
    OutputFiles,
    Payload,
    ShellCommand,
    as_bytes,
    as_code,
    as_lines,
    read_file,
)

_FAILURE = re.compile(r"Exit code (\d{1,3})(?:\n|\Z)")
_CUT = re.compile(r"\n\n\.\.\. \[(\d{1,15}) characters truncated\] \.\.\.\n\n")
_KEPT_BYTES = 30_000  # it looks no further into the output
_NEARLY_ALL = 0.95  # it counts what it cuts in characters, so the bytes are an estimate
_PREVIEW_CHARS = 2000  # of a long success
_TASK = re.compile(
    r"<task-notification>\s*<task-id>(?P<id>[^<]+)</task-id>.*?<status>(?P<status>\w+)</status>"
    r"\s*<summary>.*?(?:exit code (?P<code>\d{1,3})\)?)?</summary>",
    re.DOTALL,
)
_CHANGES_DIRECTORY = re.compile(r"\b(?:cd|pushd|popd)\b")
_TRAILER = re.compile(rb"\n?\[exited with code \d+\]\s*\Z")
_MOST_TASKS = 100


class _Task(NamedTuple):
    """A command that goes on in the background."""

    command: ShellCommand
    output_path: str


class ClaudeCode(Adapter):
    title = "Claude Code"
    shell_tool = "Bash"
    after_command = ("PostToolUse", "PostToolUseFailure")
    other_events = ("SessionStart", "UserPromptSubmit")
    has_background_hooks = True

    def __init__(self, files: OutputFiles) -> None:
        super().__init__(files)
        self._tasks: dict[str, _Task] = {}
        self._cwd: str | None = None  # as of the last payload, each of which gives the directory after its command

    @staticmethod
    def hooks_file() -> str:
        return ".claude/settings.local.json"  # its commands hold paths of this machine, so not the shared file

    def _commands(self, payload: Payload, environment: Mapping[str, str]) -> list[ShellCommand]:
        before, self._cwd = self._cwd, payload["cwd"]
        if folder := _tasks_folder(payload, environment):
            self._files.watch(folder)
        if payload["hook_event_name"] == "UserPromptSubmit":
            return self._from_background(payload["prompt"])
        if not self._is_after_command(payload):
            return []
        text, milliseconds = payload["tool_input"]["command"], payload.get("duration_ms")
        cwd = before if before and _CHANGES_DIRECTORY.search(text) else payload["cwd"]
        command = ShellCommand(payload["tool_use_id"], text, cwd, [], duration_s=milliseconds and milliseconds / 1000)
        if payload["hook_event_name"] == "PostToolUseFailure":
            return [self._failure(command, payload["error"], folder)]
        response = payload["tool_response"]
        if task := response.get("backgroundTaskId"):
            self._tasks = dict(list(self._tasks.items())[-_MOST_TASKS:])
            self._tasks[task] = _Task(command, response.get("backgroundOutputPath", ""))
            return []
        command = _success(command, response)
        if folder and isinstance(content := command.output[0], bytes):
            self._files.forget(folder, content)
        return [command]

    def _failure(self, command: ShellCommand, error: str, folder: str | None) -> ShellCommand:
        if found := _FAILURE.match(error):
            command, error = command._replace(exit_code=as_code(int(found[1]))), error[found.end() :]
        cut = _CUT.search(error)
        start, further = (
            (as_bytes(error[: cut.start()]), as_bytes(error[cut.end() :])) if cut else (as_bytes(error), b"")
        )
        bytes_per_char = len(as_bytes(error)) / max(1, len(error))
        has_lost_end = len(start + further) + (int(cut[1]) * bytes_per_char if cut else 0) >= _NEARLY_ALL * _KEPT_BYTES
        if not (cut or has_lost_end):
            if folder:
                self._files.forget(folder, start)
            return command._replace(output=[as_lines(error)])
        part: list[bytes | Missing] = [start, Missing(int(cut[1])), further] if cut else [start]
        part += [Missing()] * has_lost_end
        whole = self._files.take(folder, start, further) if folder else None
        return command._replace(output=whole or part, seen=error)

    def _from_background(self, prompt: str) -> list[ShellCommand]:
        commands = []
        for found in _TASK.finditer(prompt) if prompt.lstrip().startswith("<task-notification>") else ():
            if task := self._tasks.pop(found["id"], None):
                output, code = read_file(task.output_path) or [Missing()], as_code(found["code"] and int(found["code"]))
                output = [_TRAILER.sub(b"", each) if isinstance(each, bytes) else each for each in output]
                commands.append(
                    task.command._replace(output=output, exit_code=code, duration_s=None, seen="", has_just_ended=False)
                )
        return commands


def _success(command: ShellCommand, response: Payload) -> ShellCommand:
    """Take what the client calls a success. That may be a `grep` with no match, whose code it does not give."""
    has_other_code = any(map(response.get, ("interrupted", "exitMeaning", "returnCodeInterpretation")))
    text = "\n".join(filter(None, [response["stdout"], response.get("stderr")]))
    command = command._replace(output=[as_lines(text)], exit_code=None if has_other_code else 0)
    if not (path := response.get("persistedOutputPath")):
        return command
    rest = Missing(max(1, response.get("persistedOutputSize", 0) - len(as_bytes(text))))
    return command._replace(output=read_file(path) or [as_bytes(text), rest], seen=text[:_PREVIEW_CHARS])


def _tasks_folder(payload: Payload, environment: Mapping[str, str]) -> str | None:
    """Work out where it keeps the output of a session's commands. That is not documented, and may change."""
    if not (transcript := payload.get("transcript_path")):
        return None
    temporary = environment.get("CLAUDE_CODE_TMPDIR") or environment.get("TMPDIR") or "/tmp"
    project = os.path.basename(os.path.dirname(transcript))
    return os.path.join(temporary, f"claude-{os.getuid()}", project, payload["session_id"], "tasks")
