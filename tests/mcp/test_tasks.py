"""The extension io.modelcontextprotocol/tasks, through the Python SDK's own way of adding one."""

import re
from typing import Any, Literal

import mcp_types as types
import pytest
from mcp import MCPError
from mcp.client.extension import ClientExtension, ResultClaim
from pydantic import ConfigDict

from tests.support.processes import gate, kill, kill_supervisor


class Answer(types.Result):
    model_config = ConfigDict(extra="allow")


class CreatedTask(Answer):
    result_type: Literal["task"]


class Tasks(ClientExtension):
    identifier = "io.modelcontextprotocol/tasks"

    def claims(self):
        return [ResultClaim(result_type="task", model=CreatedTask, resolve=None)]


def call(session, tool, **arguments):
    answer = session.portal.call(lambda: session.sdk.session.call_tool(tool, arguments, allow_claimed=True))
    return answer.model_dump(by_alias=True)


def ask(session, method, task):
    request = types.Request[dict[str, Any], str](method=f"tasks/{method}", params={"taskId": task["taskId"]})
    return session.portal.call(session.sdk.session.send_request, request, Answer).model_dump(by_alias=True)


@pytest.mark.exhaustive
@pytest.mark.own_home
def test_a_long_run_is_a_task_that_outlives_the_server_and_the_supervisor(mcp, client, workspace):
    first = mcp("prockeep", "mcp", "--brief", extensions=[Tasks()])
    assert Tasks.identifier in first.sdk.server_capabilities.extensions
    assert call(first, "run", command="true")["resultType"] == "complete"
    assert "still running" in call(first, "run", command="sleep 600", max_wait=0)["content"][0]["text"]
    task, doomed = (call(first, "run", command=f"echo early; {gate(name)}; echo late; exit 3") for name in "ab")
    assert (task["resultType"], task["status"], task["ttlMs"]) == ("task", "working", None)
    kill(first.pid)
    kill_supervisor(client)

    second = mcp("prockeep", "mcp", "--brief", extensions=[Tasks()])
    assert ask(second, "get", task)["status"] == "working"
    assert ask(second, "cancel", doomed)["resultType"] == ask(second, "update", task)["resultType"] == "complete"
    assert (ask(second, "get", doomed)["status"], client.job("j4").state) == ("cancelled", "stopped")
    (workspace / "a").touch()
    client.wait("j3")
    for done in (ask(second, "get", task), ask(second, "get", task)):
        assert (done["status"], done["createdAt"]) == ("completed", task["createdAt"])
        assert re.fullmatch(r"j3: exited 3 after \S+\nearly\nlate\n", done["result"]["content"][0]["text"])
    client.restart("j4")
    assert ask(second, "get", doomed)["status"] == "cancelled"
    client.rm("j3")
    with pytest.raises(MCPError, match="no job j3"):
        ask(second, "update", task)
    for unknown in ({"taskId": task["taskId"][:-8]}, {"taskId": "nonsense"}):
        with pytest.raises(MCPError) as caught:
            ask(second, "get", unknown)
        assert caught.value.code == types.INVALID_PARAMS


def test_a_client_that_has_not_asked_for_tasks_is_refused_them(mcp):
    with pytest.raises(MCPError) as caught:
        ask(mcp(), "get", {"taskId": "any"})
    assert caught.value.code == -32021
