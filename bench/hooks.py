"""What the hook costs after each command of an agent's own shell."""

import json
import os
import subprocess
import sys
from itertools import count
from pathlib import Path

from bench.measuring import BIN, compare, medians, scratch_client


def hook(folder: Path) -> None:
    calls = count()
    subprocess.run(["git", "init", "-q", folder], check=True)
    with scratch_client() as client:
        client.start(["sleep", "600"], workspace=folder)

        def run(command: str, output: str) -> None:
            payload = {"hook_event_name": "PostToolUse", "session_id": "s", "cwd": str(folder), "tool_name": "Bash"}
            payload |= {"transcript_path": f"{folder}/s.jsonl", "tool_use_id": str(next(calls))}
            given = payload | {"tool_input": {"command": command}, "tool_response": {"stdout": output}}
            words, env = [BIN / "prockeep", "hook", "claude-code"], os.environ | {"PROCKEEP_HOME": client.home}
            subprocess.run(words, input=json.dumps(given).encode(), env=env, check=True)

        python, ours, reading = medians(
            100,
            lambda: subprocess.run([sys.executable, "-c", "pass"]),
            lambda: run("./generate --all", "wrote a file\n" * 15),
            lambda: run("cat README.md", "a line of text\n" * 200),
        )
        assert client.history(workspace=folder, limit=1).jobs[0].recorded
    compare("The hook, after a short command", ours, "`python -c pass`", python)
    compare("The hook, after a command that only reads", reading, "`python -c pass`", python)
