import json
import subprocess

import pytest

from prockeep import Client
from tests.support.commands import PYTHON, refused
from tests.support.processes import eventually, gate

THEIRS = {
    "permissions": {"allow": ["Bash(ls)"]},
    "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "say done"}]}], "PreToolUse": []},
}


@pytest.fixture
def settings(workspace):
    (workspace / ".claude").mkdir()
    return workspace / ".claude" / "settings.local.json"


def test_the_hook_comes_and_goes_beside_the_users_own(cli, client, settings):
    settings.write_bytes(before := b"\xef\xbb\xbf" + json.dumps(THEIRS, indent=4).replace("\n", "\r\n").encode())
    assert "Wrote the hook" in cli("setup", "claude-code", "--hook").out
    assert not client.setup("claude-code", hook=True).hook.changed
    theirs, ours = json.loads(settings.read_bytes())["hooks"]["Stop"]
    assert (theirs, ours["hooks"][0]["asyncRewake"]) == (THEIRS["hooks"]["Stop"][0], True)
    cli("setup", "claude-code", "--remove-hook")
    assert settings.read_bytes() == before


def test_settings_that_cannot_take_it_are_left_alone(client, settings, workspace):
    settings.write_text('{"hooks": {"Stop": "say done"}}')
    with refused("bad_config", "hooks.Stop"):
        client.setup("claude-code", hook=True)
    with refused("bad_argument", "cursor"):
        client.setup("cursor", hook=True)
    assert not (workspace / ".mcp.json").exists()


def test_the_hook_wakes_once_and_the_notice_still_comes_with_the_next_reply(cli, client, settings, workspace):
    def hook():
        env = {"PATH": "/usr/bin:/bin", "CLAUDE_CODE_SESSION_ID": session}
        process = cli.spawn("-c", command, program="sh", stdin=subprocess.PIPE, env=env)
        process.stdin.write(json.dumps({"session_id": session, "hook_event_name": "Stop"}).encode())
        process.stdin.close()
        return process

    client.setup("claude-code", hook=True)
    command, session = (
        json.loads(settings.read_text())["hooks"]["Stop"][0]["hooks"][0]["command"],
        workspace.parent.name,
    )
    job = (agent := Client(reader=session)).start(f"{gate()}; exit 3").job.id
    hooks = [hook(), hook()]
    earlier = eventually(lambda: next((each for each in hooks if each.poll() is not None), None))
    hooks.remove(earlier)
    (workspace / "go").touch()
    assert (earlier.returncode, hooks[0].wait(60)) == (0, 2)
    assert f"! {job}: exited 3" in hooks[0].stderr.read().decode()
    assert hook().wait(60) == 0
    assert [each.job for each in agent.ps().notices] == [job]
    cli("notices", "--hook", input=b"not JSON", status=1)


def test_the_hook_does_not_hold_up_a_claude_code_that_prints_one_answer(client, workspace):
    client.start("sleep 600")
    (workspace / "claude").write_text("""
import os, subprocess
session = {"CLAUDE_CODE_SESSION_ID": "printing"}
given = {"input": b'{"session_id": "printing"}', "env": os.environ | session}
subprocess.run("prockeep notices --wait --hook", shell=True, check=True, **given)
""")
    subprocess.run([PYTHON, "claude", "-p", "a prompt"], check=True, timeout=60)
