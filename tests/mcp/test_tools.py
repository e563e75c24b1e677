import json
from concurrent.futures import CancelledError

import pytest

from tests.support.commands import PYTHON
from tests.support.processes import eventually, gate
from tests.support.systems import UNPROMPTED


@pytest.mark.parametrize(("mode", "version"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
def test_ten_flat_tools_within_their_budget(mcp, mode, version):
    session = mcp(mode=mode)
    tools = [tool.model_dump(by_alias=True, exclude_none=True) for tool in session.tools()]
    assert " ".join(tool["name"] for tool in tools) == "run start wait send read search status history stop manage"
    assert (len(json.dumps(tools)) < 14_000, session.sdk.protocol_version) == (True, version)
    for tool in tools:
        assert len(json.dumps(tool["inputSchema"])) < 4000
        assert "readOnlyHint" in tool["annotations"]
        assert "workspace" in tool["inputSchema"]["properties"]
        for argument in tool["inputSchema"]["properties"].values():
            assert argument.keys() <= {"type", "items", "enum", "description"}
            assert isinstance(argument["type"], str) and ("items" in argument) == (argument["type"] == "array")


def test_each_tool_from_a_server_that_began_in_the_root(mcp, workspace):
    session = mcp(cwd="/")

    def call(tool, **arguments):
        return session(tool, workspace=str(workspace), **arguments)

    failed = call(
        "run",
        command="sh",
        args='["-c", "pwd; echo error: $A; exit 2"]',
        env=["A=b"],
        pty="false",
        max_wait="30",
        name="",
    )
    assert (failed["output"], failed["job"]["exit_code"], list(failed)[-1]) == (f"{workspace}\nerror: b\n", 2, "output")
    assert call("status", job=failed["job"]["id"])["why"]["errors"][0]["text"] == "error: b"
    assert call("start", command="cat", name="cat", pty=True, until_input=True)["reason"] == UNPROMPTED
    assert call("send", job="cat", text="hello")["output"] == "hello\n"
    assert call("read", job="cat", tail="1")["output"] == "hello\n"
    call("manage", action="resize", job="cat", rows=5, cols=20)
    assert call("read", job="cat", screen=True)["cols"] == 20
    assert len(call("search", pattern="HEL*", mode="glob", ignore_case=True)["matches"]) == 2
    assert call("manage", action="restart", job="cat")["job"]["attempt"] == 2
    assert [job["id"] for job in call("history", failed=True)["jobs"]] == [failed["job"]["id"]]
    assert call("stop", all=True)["jobs"][0]["state"] == "stopped"
    assert len(call("manage", action="remove", job="cat")["removed"]) == 1
    assert session("run", is_error=True, command="true", timeuot=1)["error"]["hint"] == "did you mean timeout?"
    assert session("wait", is_error=True, job="j999999")["error"]["code"] == "not_found"
    assert session("run", is_error=True, command="")["error"]["code"] == "bad_argument"
    resource = session.portal.call(session.sdk.read_resource, f"prockeep://jobs/{failed['job']['id']}/output")
    assert resource.contents[0].text == failed["output"]


def test_every_reply_fits_by_default(mcp):
    session = mcp()
    noisy = "for i in $(seq 60); do sleep 60 & done; yes 'ERROR \"é漢\" \x01' | head -9000 | cat -n"
    noisy += f"; exit 1 # {'x' * 20_000}"
    replies = [session("run", command=noisy)]
    job = replies[0]["job"]["id"]
    for _ in range(25):
        session("run", command="true")
    replies += [
        session("read", job=job, from_line=1),
        session("search", pattern="ERROR", context=100),
        session("status", job=job),
    ]
    replies += [session("history"), session("status"), session("stop", job=job)]
    assert [len(json.dumps(reply)) <= 9000 for reply in replies] == [True] * 7
    assert (replies[0]["output"].endswith('9000\tERROR "é漢" \x01\n'), replies[4]["more"]) == (True, True)
    large = session(
        "run",
        command=PYTHON,
        args=["-c", "import json; print('hi'); print(json.dumps([0] * 9000, indent=0))"],
        extract_json=True,
    )
    assert (large["parsed_json"], large["json_lines"], "lines 2-9003" in large["note"]) == (None, [2, 9003], True)
    medium = session("run", command=PYTHON, args=["-c", "print([0] * 2000)"], extract_json=True)
    assert (len(medium["parsed_json"]), len(json.dumps(medium)) <= 9000) == (2000, True)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_progress_comes_and_cancelling_leaves_the_job(mcp, workspace, mode):
    session, notes = mcp(mode=mode), []

    async def on_progress(*note):
        notes.append(note)

    call = session.portal.start_task_soon(
        lambda: session.sdk.call_tool("run", {"command": gate(), "name": "slow"}, progress_callback=on_progress)
    )
    eventually(lambda: notes)
    call.cancel()
    with pytest.raises(CancelledError):
        call.result()
    assert session("status", job="slow")["job"]["state"] == "running"
    (workspace / "go").touch()
    assert session("wait", job="slow")["job"]["exit_code"] == 0
