import json

import pytest

from mcp_process_manager import ProcessManager
from tests.support.processes import eventually, files_holding, is_alive, kill


@pytest.fixture
def manager(home):
    return ProcessManager()


def ended(manager, script):
    pid = manager.process_start(["sh", "-c", script])[1]
    eventually(lambda: manager.process_status(pid)["state"] != "running")
    return pid


def test_failures_are_returned(manager):
    assert [manager.process_start(command) for command in ([], "ls", ["no-such"], ["/etc/passwd"])] == [
        (f"failed: {why}", None)
        for why in (
            "Command list cannot be empty",
            "Command must be a list, got str",
            "Command not found: no-such",
            "Permission denied: /etc/passwd",
        )
    ]
    assert manager.process_status(1) == {"command": [], "state": "error: Process not found", "last_five_lines": ""}
    answers = [
        manager.process_kill(1),
        manager.process_remove(1),
        manager.stdio_send_line(1, ""),
        manager.stdio_send_chars(1, ""),
    ]
    assert answers == ["failed: Process not found"] * 4
    assert (
        manager.stdio_get_lines(1)
        == manager.stdio_search_lines(1, "string", "x")
        == ["ERROR: Process not found: pid=1"]
    )
    pid = ended(manager, "true")
    assert (manager.process_kill(pid), manager.stdio_send_line(pid, "x")) == (
        "failed: Process not running",
        "failed: Process not in running state",
    )
    assert manager.all_search("x", "y") == [
        (-1, ["ERROR: Invalid search type: x. Must be 'string', 'regex', or 'wildcard'"])
    ]
    assert manager.stdio_search_lines(pid, "string", "") == ["ERROR: Search pattern cannot be empty"]
    assert manager.stdio_search_lines(pid, "regex", "(")[0].startswith("ERROR: Invalid regex pattern: ")


def test_lines_states_and_searches(manager):
    pid = ended(manager, r"printf 'Alpha\n\033[1mBeta\n  Delta \nbeta\n%0400d' 0; exit 3")
    ended(manager, "kill -9 $$")
    assert [state for _, _, state in manager.process_list()] == ["error: Exit code 3", "error: Exit code -9"]
    assert manager.stdio_get_lines(pid, 0) == ["Alpha\n", "\x1b[1mBeta\n", "  Delta \n", "beta\n", "0" * 400]
    assert (manager.stdio_get_lines(pid, 2)[0], manager.process_status(pid)["last_five_lines"]) == ("beta\n", "0" * 300)
    assert manager.stdio_search_lines(pid, "string", "Beta") == ["\x1b[1mBeta\n"]
    assert manager.stdio_search_lines(pid, "regex", "^[A-Z][a-z]+a$") == ["Alpha\n"]
    assert manager.all_search("wildcard", "*ta") == [(pid, ["  Delta \n", "beta\n"])]


def test_input_bulk_actions_and_separate_managers(manager, home):
    pid, other = manager.process_start(["sh", "-c", "tr -d s; sleep 60"])[1], ProcessManager()
    ended(manager, "true")
    assert manager.stdio_send_line(pid, "top-secret\n") == manager.stdio_send_chars(pid, "x") == "success"
    assert (other.process_list(), other.all_kill(), manager.all_remove()) == ([], "success", "success")
    assert [(each, state) for each, _, state in manager.process_list()] == [(pid, "running")]
    assert (manager.all_kill(), manager.process_status(pid)["state"], is_alive(pid)) == ("success", "completed", False)
    assert (manager.process_remove(pid), manager.process_list()) == ("success", [])
    assert ((home / "mcp_process_manager.log").exists(), files_holding(home, "top-secret")) == (True, [])


def test_a_new_server_has_the_earlier_ones_jobs(mcp):
    def call(session, tool, **arguments):
        result = session.raw(tool, **arguments)
        assert not result.is_error
        return result.content[0].text

    first = mcp("mcp_procman")
    assert {tool.name for tool in first.tools()} == {name for name in vars(ProcessManager) if not name.startswith("_")}
    assert json.loads(call(first, "process_start", command="ls")) == ["failed: Command must be a list, got str", None]
    _, pid = json.loads(call(first, "process_start", command=["cat"]))
    kill(first.pid)
    second = mcp("mcp_procman")
    assert call(second, "stdio_send_line", pid=pid, line="hi") == "success"
    eventually(lambda: json.loads(call(second, "stdio_get_lines", pid=pid)) == ["hi\n"])
    assert call(second, "process_kill", pid=pid) == "success"
