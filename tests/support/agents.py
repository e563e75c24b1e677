"""Real agent clients, each with a scratch home and a made-up key, against a scripted model on loopback."""

import json
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.support.commands import BIN, ROOT, missing
from tests.support.processes import MARK

PROGRAMS = ROOT / "tests/agents/node_modules/.bin"
CLIENTS = ("claude-code", "codex", "gemini", "opencode")
_SHELL_TOOLS = {"Bash": "command", "bash": "command", "exec_command": "cmd", "run_shell_command": "command"}
_KEY = "made-up-key"


class ScriptedModel(ThreadingHTTPServer):
    """Answers each turn with the next step: a shell command, or a tool's name and arguments. Then it says `done`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.steps, self.turns, self.calls = [], [], 0
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def next_call(self, request):
        """A request that offers no shell is a side question, such as one for a title."""
        offered = json.dumps(request.get("tools", request.get("input", "")))
        if not (shell := next((name for name in _SHELL_TOOLS if f'"name": "{name}"' in offered), None)):
            return None
        self.turns.append(request)
        while self.steps and callable(self.steps[0]):
            self.steps.pop(0)()
        if not self.steps:
            return None
        step, self.calls = self.steps.pop(0), self.calls + 1
        if isinstance(step, str):
            more = {"yield_time_ms": 30_000} if shell == "exec_command" else {"description": "A step"}
            step = shell, {_SHELL_TOOLS[shell]: step, **more}
        return f"call_{os.urandom(6).hex()}", *step

    def heard(self, turn):
        """Give the texts of a turn that the turn before did not have: what the model learnt from one step."""
        before = set(_texts(self.turns[turn - 1])) if turn else set()
        return "\n".join(text for text in _texts(self.turns[turn]) if text not in before)


def _texts(value):
    if isinstance(value, dict):
        value = [each for key, each in value.items() if key != "tools"]
    if isinstance(value, list):
        return [text for each in value for text in _texts(each)]
    return [value] if isinstance(value, str) else []


def _anthropic(call):
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{os.urandom(4).hex()}", "type": "message", "role": "assistant", "model": "scripted"}
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "done"}
    if call:
        block = {"type": "tool_use", "id": call[0], "name": call[1], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call[2])}
    return [
        {"type": "message_start", "message": message | {"content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use" if call else "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]


def _openai(call):
    item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "done"}]}
    if call:
        namespace, _, name = call[1].rpartition(".")
        item = {"type": "function_call", "call_id": call[0], "name": name, "arguments": json.dumps(call[2])}
        item |= {"namespace": namespace} if namespace else {}
    response = {"id": f"resp_{os.urandom(4).hex()}"}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": response},
    ]


def _gemini(call):
    part = {"functionCall": {"name": call[1], "args": call[2]}} if call else {"text": "done"}
    return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0]
        apis = {"/messages": _anthropic, "/responses": _openai, ":streamGenerateContent": _gemini}
        if not (api := next((each for ending, each in apis.items() if path.endswith(ending)), None)):
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in api(self.server.next_call(request)):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        return None

    def log_message(self, *_):
        pass


class Agent:
    """One client in the current directory. Its scratch home is the test's, so that `setup` writes where it reads."""

    def __init__(self, name, model, scratch):
        if not PROGRAMS.exists():
            missing("the agent clients are not installed: run `npm install` in tests/agents")
        self.name, self.model, self.home = name, model, Path.home()
        node = Path(subprocess.getoutput("command -v node")).parent
        self.env = {name: os.environ[name] for name in ("HOME", MARK) if name in os.environ} | {
            "PATH": f"{BIN}:{node}:/usr/bin:/bin",
            "SHELL": "/bin/bash",
            "TMPDIR": scratch,
            "HTTPS_PROXY": model.url,  # which refuses, so that nothing leaves loopback
            "NO_PROXY": "127.0.0.1,localhost",
        }
        self.command = getattr(self, f"_{name.replace('-', '_')}")(model.url)

    def run(self, *steps, words=(), prompt="work"):
        """Have the model take some steps. Give what it heard before the first, and after each."""
        self.model.steps, self.model.turns = list(steps), []
        done = subprocess.run(
            [*self.command, *words, prompt], env=self.env, stdin=subprocess.DEVNULL, capture_output=True, timeout=170
        )
        assert (done.returncode, self.model.steps) == (0, []), (done.stdout[-2000:], done.stderr[-2000:])
        return [self.model.heard(turn) for turn in range(len(self.model.turns))]

    def _write(self, path, text):
        (self.home / path).parent.mkdir(parents=True, exist_ok=True)
        (self.home / path).write_text(text)

    def _claude_code(self, url):
        self.env |= {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": _KEY}
        self.env["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"
        allowed = {"permissions": {"allow": ["Bash", "mcp__prockeep"]}, "enableAllProjectMcpServers": True}
        self._write(".claude/settings.json", json.dumps(allowed))
        return [PROGRAMS / "claude", "--permission-mode", "default", "-p"]

    def _codex(self, url):
        self.env["SCRIPTED_KEY"] = _KEY
        self._write(
            ".codex/config.toml",
            'model = "scripted"\nmodel_provider = "scripted"\nsandbox_mode = "danger-full-access"\n'
            'approval_policy = "never"\ncheck_for_update_on_startup = false\n[analytics]\nenabled = false\n'
            f'[model_providers.scripted]\nname = "scripted"\nbase_url = "{url}/v1"\nwire_api = "responses"\n'
            'env_key = "SCRIPTED_KEY"\n',
        )
        # The only hooks are those that the test has just set up, and nobody is there to trust them.
        return [PROGRAMS / "codex", "--dangerously-bypass-hook-trust", "exec", "--skip-git-repo-check"]

    def _gemini(self, url):
        self.env |= {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": _KEY, "GEMINI_CLI_TRUST_WORKSPACE": "true"}
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
        }
        self._write(".gemini/settings.json", json.dumps(settings))
        return [PROGRAMS / "gemini", "--model", "gemini-2.5-pro", "--yolo", "-p"]

    def _opencode(self, url):
        self.env |= {f"OPENCODE_DISABLE_{name}": "1" for name in ("MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS")}
        self.env["npm_config_offline"] = "true"
        provider = {"anthropic": {"options": {"baseURL": f"{url}/v1", "apiKey": _KEY}}}
        settings = {"provider": provider, "model": "anthropic/claude-sonnet-4-5", "permission": "allow"}
        self._write(".config/opencode/opencode.json", json.dumps(settings))
        return [PROGRAMS / "opencode", "run"]
