import json
import re

from tests.support.commands import PYTHON
from tests.support.failing_builds import THREE_PYTEST_FAILURES
from tests.support.processes import gate


def test_every_tool_answers_with_a_short_header_and_no_structured_content(brief_mcp):
    def header(tool, expected, **arguments):
        first, _, rest = brief_mcp.text(tool, **arguments).partition("\n")
        assert re.fullmatch(expected, first)
        assert len(first) < 100
        used.add(tool)
        return rest

    used = set()
    assert header("run", r"j\d+ once: exited 3 after \S+", command="echo '! no'; exit 3", name="once") == "! no\n"
    header("start", r"j\d+ py: waits for input", command=f"{PYTHON} -q", name="py", pty=True, until_input=True)
    assert len(brief_mcp.text("send", job="py", text="6 * 7")) <= 60
    assert header("send", r"j\d+ py: waits for input", job="py", text="6 * 7") == "42\n>>> "
    header("wait", r"j\d+ py: still running for \S+; `wait` gives what comes next", job="py", until="never", max_wait=0)
    assert (
        header(
            "read", r"j\d+ py: running for \S+; lines 2-2 of 4; more with `cursor=\S+`", job="py", from_line=2, tail=1
        )
        == "42\n"
    )
    assert re.fullmatch(r"j\d+:2:42\nj\d+:4:42\n", header("search", "2 matches", pattern="42"))
    assert re.match(
        r"LIVE +NAME +STATE +FOR +COMMAND\nj\d+ +py +running ", header("status", "1 live job; 1 unfixed .*")
    )
    assert header("status", r"j\d+ once: exited with code 3, after \S+", job="once").endswith("\n! no\n")
    assert " once " in header("history", "1 job", failed=True)
    header("stop", r"j\d+ py: stopped after \S+", job="py")
    header("manage", r"removed j\d+", job="py", action="remove")
    assert used == {tool.name for tool in brief_mcp.tools()}
    assert [tool.name for tool in brief_mcp.tools() if tool.output_schema] == []


def test_a_refusal_names_a_tool_where_the_cli_names_a_command(brief_mcp, cli):
    text = brief_mcp.text("status", job="nope", is_error=True)
    assert text == "error not_found: there is no job 'nope'; `history` lists the jobs"
    assert cli("--brief", "status", "nope", status=2).err == text.replace("`history`", "`prockeep history`") + "\n"


def test_r1_three_pytest_failures_take_one_short_reply(brief_mcp, workspace):
    THREE_PYTEST_FAILURES.write(workspace)
    reply = brief_mcp.text("run", command=THREE_PYTEST_FAILURES.command)
    assert re.match(r"j\d+: exited 1 after \S+; 3 failed, 3 causes\n", reply)
    assert [fact for fact in [*THREE_PYTEST_FAILURES.facts, "3 failed, 250 passed"] if fact not in reply] == []
    assert len(reply) <= 1500, reply
    on_ci = brief_mcp.text("run", command=THREE_PYTEST_FAILURES.command, env=["CI=true"])  # it prints messages twice
    assert [fact for fact in THREE_PYTEST_FAILURES.facts if fact not in on_ci] == []
    assert [on_ci.count(part) for part in ("where 13 =", "Differing items", "'role': 'guest',\n")] == [1, 1, 1]


def test_output_comes_whole_if_it_fits_and_else_as_a_digest_sized_by_the_outcome(brief_mcp, workspace):
    def output(command, **arguments):
        return brief_mcp.text("run", command=command, **arguments).partition("\n")[2]

    names = [first + second for first in "ghijklmnopqrstuvwxyz" for second in "ghijklmnopqrstuvwxyz"]
    (workspace / "log").write_text("".join(f"{name}.c:1:1: error: {name} is not declared\n" for name in names))
    assert output("head -200 log") == "".join((workspace / "log").read_text().splitlines(keepends=True)[:200])
    assert 1500 < len(output("sed 's/.c:1:1: error:/ is missing, and/' log; echo 'BUILD SUCCESSFUL'; true")) <= 2000
    assert 7000 < len(output("cat log; exit 1")) <= 8000
    assert 7000 < len(output(f"cat log; echo up; {gate()}", until="^up")) <= 8000
    assert 2000 < len(output("cat log; exit 1", max_chars=3000)) <= 3000
    assert "omitted]" in output("seq 100", digest=True)


def test_a_start_reports_a_mistyped_command(brief_mcp):
    reply = brief_mcp.text("start", command="no-such-program --port 80")
    assert re.fullmatch(r"j\d+: exited 127 after \S+\n.*no-such-program: command not found\n", reply)
    assert re.fullmatch(r"j\d+: started", brief_mcp.text("start", command="sleep 60"))


def test_a_run_on_a_live_name_waits_for_that_job(brief_mcp, workspace, client):
    call = {"command": f"echo once; {gate()}; exit 4", "name": "slow"}
    job = re.match(r"(j\d+) slow: still running", brief_mcp.text("run", max_wait=0, **call))[1]
    assert re.match(f"{job} slow: still .*it was running already", brief_mcp.text("run", max_wait=0.01, **call))
    client.run(max_wait=0, command=f"{PYTHON} -c 'import time; time.sleep(.3)'; touch go")
    assert re.match(rf"{job} slow: exited 4 .*\nonce\n", brief_mcp.text("run", **call))


def test_a_json_result_comes_in_place_of_the_log_around_it(brief_mcp):
    reply = brief_mcp.text("run", command="echo noise; echo '{\"id\": 5}'", schema={"required": ["id"]})
    header, value = reply.splitlines()
    assert (header.endswith("its JSON fits the schema"), json.loads(value)) == (True, {"id": 5})
