"""Running the hook as a client does, with payloads of the shape that the real ones send."""

import json
import os
import subprocess
import uuid
from pathlib import Path

BUILD = """
import sys
for number in range(4000):
    print(f"compiling module_{number:04}.c into its object file, as usual")
    if number == 2000:
        print("src/cart.c:41:7: error: 'totl' undeclared, with", *sys.argv[1:])
print("the build has stopped")
sys.exit(2)
"""
ERROR = "src/cart.c:41:7: error: 'totl' undeclared"


def run_hook(client, payload, command=None):
    """Give the text that the hook adds, after checking that it has done nothing else."""
    given = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    done = subprocess.run(
        command or f"prockeep hook {client}", shell=True, input=given, capture_output=True, timeout=30
    )
    assert (done.returncode, done.stderr) == (0, b"")
    if not done.stdout:
        return ""
    ((key, answer),) = json.loads(done.stdout).items()
    assert (key, list(answer)) == ("hookSpecificOutput", ["hookEventName", "additionalContext"])
    assert (answer["hookEventName"], len(answer["additionalContext"]) <= 3000) == (payload["hook_event_name"], True)
    return answer["additionalContext"]


class Conversation:
    """Stands in for Claude Code: it runs each command, cuts its output and deletes its file, as that does."""

    def __init__(self, **more):
        self.id, self.more = uuid.uuid4().hex, more
        self.tasks = Path(os.environ["TMPDIR"], f"claude-{os.getuid()}", "-shop", self.id, "tasks")

    def payload(self, event, **fields):
        common = {"session_id": self.id, "transcript_path": f"/projects/-shop/{self.id}.jsonl", "cwd": os.getcwd()}
        return common | {"hook_event_name": event} | self.more | fields

    def tell(self, event, **fields):
        return run_hook("claude-code", self.payload(event, **fields))

    def run(self, command, **fields):
        return run_hook("claude-code", self.after(command) | fields)

    def after(self, command):
        self.tasks.mkdir(parents=True, exist_ok=True)
        with open(path := self.tasks / f"{uuid.uuid4().hex}.output", "wb") as output:
            code = subprocess.run(["bash", "-c", command], stdout=output, stderr=output).returncode
        text = path.read_bytes()[:30_000].decode(errors="replace").rstrip()
        path.unlink()
        call = {"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": path.stem, "duration_ms": 40}
        if not code:
            return self.payload("PostToolUse", **call, tool_response={"stdout": text, "stderr": ""})
        if len(error := f"Exit code {code}\n{text}") > 10_000:
            error = f"{error[:5000]}\n\n... [{len(error) - 10_000} characters truncated] ...\n\n{error[-5000:]}"
        return self.payload("PostToolUseFailure", **call, error=error)
