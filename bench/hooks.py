"""What the hook costs after each command of an agent's own shell."""

import json
import os
import subprocess
import sys
import uuid
from pathlib import Path

from bench.measuring import BIN, compare, medians, scratch_client
from prockeep import Client


def run_hook(client: Client, folder: Path, command: str, output: str, exit_code: int = 0) -> None:
    """Tell of a command as Claude Code does."""
    payload = {"session_id": "s", "cwd": str(folder), "tool_name": "Bash", "tool_input": {"command": command}}
    payload |= {"transcript_path": f"{folder}/s.jsonl", "tool_use_id": uuid.uuid4().hex}
    if exit_code:
        payload |= {"hook_event_name": "PostToolUseFailure", "error": f"Exit code {exit_code}\n{output}"}
    else:
        payload |= {"hook_event_name": "PostToolUse", "tool_response": {"stdout": output}}
    words, env = [BIN / "prockeep", "hook", "claude-code"], os.environ | {"PROCKEEP_HOME": client.home}
    subprocess.run(words, input=json.dumps(payload).encode(), stdout=subprocess.DEVNULL, env=env, check=True)


def hook(folder: Path) -> None:
    subprocess.run(["git", "init", "-q", folder], check=True)
    with scratch_client() as client:
        client.start(["sleep", "600"], workspace=folder)
        python, ours, reading = medians(
            100,
            lambda: subprocess.run([sys.executable, "-c", "pass"]),
            lambda: run_hook(client, folder, "./generate --all", "wrote a file\n" * 15),
            lambda: run_hook(client, folder, "cat README.md", "a line of text\n" * 200),
        )
        assert client.history(workspace=folder, limit=1).jobs[0].recorded
    compare("The hook, after a short command", ours, "`python -c pass`", python)
    compare("The hook, after a command that only reads", reading, "`python -c pass`", python)
