import json
import os
import re
import signal
from pathlib import Path

import pytest

from prockeep import Client
from prockeep.agents import recording
from prockeep.agents.adapters.base import ShellCommand
from prockeep.config.settings import Settings
from prockeep.model.record import Spec
from tests.support.commands import PYTHON, refused
from tests.support.git import git
from tests.support.hooks import ERROR, Conversation, run_hook
from tests.support.processes import eventually, kill, kill_supervisor
from tests.support.services import declare

SLOW_BUILD = f"sleep 0.3; {PYTHON} build.py"  # where folders are polled, a file must last for some time to be seen


def newest(client):
    return client.history(limit=1).jobs[0]


def test_an_ordinary_command_is_recorded_once_and_gets_nothing_added(talk, client):
    payload = talk.after("echo hello; true")
    assert [run_hook("claude-code", payload) for _ in range(2)] == ["", ""]
    (job,) = client.history().jobs
    assert (job.recorded, job.state, job.exit_code, job.duration_s) == (True, "exited", 0, 0.04)
    assert (job.command[-1], client.logs(job.id).output) == ("echo hello; true", "hello\n")
    assert talk.run("echo short; exit 3") == ""
    assert (newest(client).exit_code, client.why(newest(client).id).tail) == (3, "short\n")
    with refused("recorded"):
        client.restart(job.id)


def test_the_error_that_the_client_cut_out_is_added_masked_and_kept(talk, client):
    Path(".env").write_text("SHOP_API_KEY=k3Jq9vXz71LmQp4Rt8Yw\n")
    added = talk.run(f"{SLOW_BUILD} k3Jq9vXz71LmQp4Rt8Yw")
    job = newest(client)
    assert added.startswith(f"prockeep {job.id}: exited 2; ")
    assert f"> 1x {ERROR}, with [masked SHOP_API_KEY]  [line 2002]\n" in added
    assert added.endswith("> line 4002: the build has stopped")
    assert [(each.job, each.line) for each in client.search("totl").matches] == [(job.id, 2002)]
    assert (job.lines, client.why(job.id).dropped_bytes) == (4002, 0)
    assert "k3Jq" not in json.dumps([job.command, client.logs(job.id, from_line=2002, tail=1).output])


def test_a_layout_that_has_changed_gives_a_marked_gap(talk, client, cli):
    assert talk.run(SLOW_BUILD, transcript_path="/projects/elsewhere/x.jsonl") == ""
    job = newest(client)
    assert re.search(r"at least 20,\d+ bytes of its output are not stored", cli("--brief", "why", job.id).out)
    assert all(
        re.fullmatch(r"compiling .* usual", each) for each in client.logs(job.id, from_line=1).output.splitlines()
    )


def test_a_verdict_follows_an_edit(talk, workspace):
    Path("test_cart.py").write_text("def test_sum():\n    assert 1 == 2\ndef test_tax():\n    assert 3 == 3\n")
    Path(".gitignore").write_text("__pycache__\n.pytest_cache\n")
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "one"]):
        git(*words)
    assert talk.run(f"{PYTHON} -m pytest") == ""
    Path("test_cart.py").write_text("def test_sum():\n    assert 2 == 2\ndef test_tax():\n    assert 3 == 40\n")
    added = talk.run(f"{PYTHON} -m pytest")
    assert re.fullmatch(r"prockeep j\d+: exited 1; since j\d+: 1 new, 1 fixed; 1 file changed: test_cart.py", added)


def test_what_only_reads_keeps_no_output_and_a_call_of_prockeep_is_not_recorded_twice(talk, client):
    Path("diary").write_text("plum tart\n")
    for command in ("cat diary", "cd . && grep plum diary | head -1", "env"):
        assert talk.run(command) == ""
        assert (newest(client).command[-1], newest(client).lines) == (command, 0)
    talk.run(f"{PYTHON} -c 'print(6 * 7)' | tail")
    talk.run("cd . && prockeep run -- echo once | tail -1")
    assert [client.search(each, count=True).count for each in ("plum", "42", "once")] == [0, 1, 1]
    assert len(client.history().jobs) == 5


def test_a_search_warns_of_lost_output_and_not_of_what_only_reads(talk, client, tmp_path):
    Path("diary").write_text("plum tart\n")
    talk.run("cat diary")
    assert [client.search("plum", job=job).dropped_bytes for job in (None, newest(client).id)] == [0, 10]
    talk.run(SLOW_BUILD, transcript_path="/projects/elsewhere/x.jsonl")
    client.export(tmp_path / "copy.db")
    lost = client.why(newest(client).id).dropped_bytes
    assert lost > 0
    assert [each.search("plum").dropped_bytes for each in (client, Client(db=tmp_path / "copy.db"))] == [lost, lost]


def test_no_exit_code_is_invented(talk, client, cli):
    talk.run("./check.sh")
    call = {"tool_name": "Bash", "tool_input": {"command": "./check.sh"}, "tool_use_id": "a"}
    talk.tell("PostToolUse", **call, tool_response={"stdout": "", "stderr": "", "interrupted": True})
    assert (newest(client).exit_code, newest(client).failed) == (None, False)
    assert "ended with an unknown code" in cli("--brief", "why", newest(client).id).out
    assert (len(client.status().failures), client.status().counts["unknown"]) == (1, 1)


def test_a_background_command_is_recorded_at_its_end(talk, client, tmp_path):
    (path := tmp_path / "b1.output").write_text(f"{ERROR}\n")
    response = {"stdout": "", "stderr": "", "backgroundTaskId": "b1", "backgroundOutputPath": str(path)}
    talk.tell("PostToolUse", tool_name="Bash", tool_input={"command": "make"}, tool_use_id="a", tool_response=response)
    assert client.history().jobs == []
    summary = '<status>failed</status>\n<summary>Background command "exit code 9" failed with exit code 4</summary>'
    assert ERROR in talk.tell("UserPromptSubmit", prompt=f"<task-notification>\n<task-id>b1</task-id>\n{summary}")
    assert [(each.command[-1], each.exit_code) for each in client.history().jobs] == [("make", 4)]


def test_a_command_that_changes_directory_is_recorded_where_it_began(talk, client, workspace):
    (workspace / "api").mkdir()
    talk.run("cd api && true", cwd=str(workspace / "api"))
    talk.run("true", cwd=str(workspace / "api"))
    assert [each.cwd for each in client.history().jobs] == [str(workspace / "api"), str(workspace)]


def test_notices_come_once_to_each_agent_and_a_new_conversation_is_briefed(talk, client, cli, monkeypatch):
    declare(db={"command": "exec sleep 600"})
    (job,) = client.up().jobs
    talk.run("true", agent_id="helper")
    kill(job.pid)
    eventually(lambda: not client.job("db").live)
    for more in ({"agent_id": "helper"}, {}):
        assert f"! {job.id} db: killed by SIGKILL" in talk.run("true", **more)
        assert talk.run("true", **more) == ""
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", talk.id)
    assert "!" not in cli("--brief", "ps").out
    assert "0 of 1 service up" in Conversation().tell("SessionStart", source="resume")


def test_opencodes_file_may_stop_short(client, tmp_path):
    lines = [f"step {number}\n" for number in range(3000)]
    for kept, dropped in ((3000, False), (2900, False), (1000, True)):
        (path := tmp_path / "out").write_text("".join(lines[:kept]))
        facts = {"output": "...\n\n" + "".join(lines[2000:]), "exit": None, "truncated": True, "outputPath": str(path)}
        call = {"tool_name": "bash", "tool_use_id": str(kept), "tool_input": {"command": "./steps"}}
        common = {"hook_event_name": "PostToolUse", "session_id": "s", "cwd": os.getcwd()}
        run_hook("opencode", common | call | {"tool_response": {"output": "", "metadata": facts}})
        why = client.why(newest(client).id)
        assert (bool(why.dropped_bytes), why.job.lines, why.job.exit_code) == (dropped, 1999 if dropped else 3000, None)


def test_geminis_report_is_told_from_output_that_looks_like_it(client):
    for output, facts, code in (
        ("Exit Code: 7", "", 0),
        ("Error: none", "\nExit Code: 3", 3),
        ("a", "\nSignal: 9", None),
    ):
        report = f"<untrusted_context>\nOutput: {output}{facts}\nProcess Group PGID: 5\n</untrusted_context>"
        call = {"tool_name": "run_shell_command", "tool_input": {"command": "./a"}, "timestamp": "now"}
        common = {"hook_event_name": "AfterTool", "session_id": "s", "cwd": os.getcwd()}
        run_hook("gemini", common | call | {"tool_response": {"llmContent": report, "returnDisplay": output}})
        assert (newest(client).exit_code, client.logs(newest(client).id).output) == (code, f"{output}\n")


@pytest.mark.own_home
def test_whatever_goes_wrong_the_hook_adds_nothing_and_exits_0(talk, client, home, configure):
    good = talk.after("echo one")
    for odd in (b"", b"\xff{", b"[]", good | {"session_id": 7}):
        assert run_hook("claude-code", odd) == ""
    for fields in ({"tool_response": 7}, {"tool_input": {}}, {"tool_input": {"command": 7}}, {"cwd": "/a\0"}):
        (home / "hook-failure").unlink(missing_ok=True)
        assert run_hook("claude-code", good | fields) == ""
        assert "shape that prockeep does not know" in (home / "hook-failure").read_text()
    assert (run_hook("nobody", good), run_hook("claude-code", good | {"tool_name": "Read"})) == ("", "")
    assert client.history().jobs == []
    os.kill(pid := client.daemon().pid, signal.SIGSTOP)
    try:
        assert talk.run("echo two") == ""
    finally:
        os.kill(pid, signal.SIGCONT)
    assert "does not answer" in (home / "hook-failure").read_text()
    kill_supervisor(client)
    talk.run("echo three")
    assert newest(client).command[-1] == "echo three"


def test_the_secrets_of_a_subfolder_and_of_a_file_that_has_gone_are_masked(home, client, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    for path, value in ((".env", "newPearZq81xT"), ("apps/api/.env", "mangoRt55Lkq2w")):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(f"DB_PASSWORD={value}\n")
    Path("start").write_text("cut -d= -f2 .env apps/api/.env; rm .env")
    assert client.run("cd apps/api && cut -d= -f2 .env").output == "mangoRt55Lkq2w\n"
    (talk := Conversation()).tell("SessionStart")
    talk.run("sh start")
    assert [client.search(each, count=True).count for each in ("masked", "Pear", "mango")] == [3, 0, 0]


def test_builds_that_begin_alike_each_get_their_own_output(talk, client):
    talk.run(f"{PYTHON} build.py one | head -500")
    for word in ("two", "three"):
        assert f"with {word}" in talk.run(f"{SLOW_BUILD} {word}")


def test_a_lost_end_is_marked_whatever_the_alphabet(talk, client):
    for line in ("modül → " * 5, "模块" * 20):
        talk.run(f"yes '{line}' | head -9000; exit 1", transcript_path="/projects/elsewhere/x.jsonl")
        job = newest(client)
        assert set(client.logs(job.id, from_line=1, max_chars=50_000).output.splitlines()) == {line}
        assert client.why(job.id).dropped_bytes


@pytest.mark.parametrize(
    ("command", "is_stored"),
    [
        ("cat a 2>/dev/null || true", False),
        ("for each in a b; do cat $each; done", False),
        ("ls | xargs -n1 cat", False),
        ("find . -name a -exec cat {} +", False),
        ("find . -name a -exec python {} +", True),
        ("uv run pytest -k prockeep", True),
        ("uvx --from ../clone prockeep run -- make", False),
    ],
)
def test_which_commands_keep_their_output(command, is_stored):
    ran = ShellCommand("a", command, "/", [b"text\n"])
    prepared = recording.prepare(ran, Spec([], "/", "/"), {}, [], Settings())
    assert bool(prepared and prepared.chunks) == is_stored


def test_conversations_are_listed_with_the_latest_first(talk, client, tmp_path):
    client.run("true", owner="a tag")
    talk.run("exit 3")
    Conversation().run("true")
    talk.run("true")
    first, second = client.conversations().conversations
    assert [(each.client, each.commands, each.failed) for each in (first, second)] == [
        ("claude-code", 2, 1),
        ("claude-code", 1, 0),
    ]
    assert [(job.owner, job.exit_code) for job in client.history(owner=first.owner).jobs] == [
        (first.owner, code) for code in (0, 3)
    ]
    assert client.conversations(limit=1).more and not client.conversations(workspace=tmp_path).conversations
