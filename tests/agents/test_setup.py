import json
from pathlib import Path

import pytest

from tests.support.commands import BIN, refused
from tests.support.hooks import run_hook

THEIRS = {"matcher": "Edit", "hooks": [{"type": "command", "command": "./lint"}]}
FILES = {
    "claude-code": ".claude/settings.local.json",
    "codex": "~/.codex/hooks.json",
    "gemini": ".gemini/settings.json",
}


@pytest.mark.parametrize("name", FILES)
def test_the_users_own_hooks_stay_through_a_setup_and_its_removal(client, name):
    event = "AfterTool" if name == "gemini" else "PostToolUse"
    (path := Path(FILES[name]).expanduser()).parent.mkdir()
    path.write_text(json.dumps({"hooks": {event: [THEIRS]}}))
    first = client.setup(name, shell=True, hook=name != "gemini")
    assert (first.hook.changed, "Secrets are masked" in first.recording) == (True, True)
    assert client.setup(name, shell=True).hook.changed is False
    hooks = json.loads(path.read_text())["hooks"]
    assert (hooks[event][0], len(hooks[event]), "Stop" in hooks) == (THEIRS, 2, name != "gemini")
    client.setup(name, remove_hook=True)
    assert {key: each for key, each in json.loads(path.read_text())["hooks"].items() if each} == {event: [THEIRS]}


def test_opencode_gets_a_plugin_beside_its_entry(client):
    Path("opencode.jsonc").write_text('{\n  // mine\n  "mcp": {}\n}\n')
    assert "// mine" in client.setup("opencode", shell=True).content
    assert client.setup("opencode", shell=True).changed is False
    assert "hook opencode" in (plugin := Path(".opencode/plugins/prockeep.js")).read_text()
    client.setup("opencode", remove_hook=True)
    assert not plugin.exists()
    with refused("bad_argument", "no hook for cursor"):
        client.setup("cursor", shell=True)


@pytest.mark.exhaustive
def test_doctor_tries_the_hooks_and_a_removed_install_does_no_harm(talk, client):
    def finding():
        return next(each for each in client.doctor().checks if each.check == "hooks")

    client.setup("claude-code", shell=True)
    talk.run("true")
    assert (finding().ok, "last recorded j" in finding().detail) == (True, True)
    (path := Path(FILES["claude-code"])).write_text(path.read_text().replace(str(BIN), "/gone"))
    assert (finding().ok, "another installation" in finding().detail) == (False, True)
    command = json.loads(path.read_text())["hooks"]["PostToolUse"][0]["hooks"][0]["command"]
    assert run_hook("claude-code", talk.after("true"), command) == ""
