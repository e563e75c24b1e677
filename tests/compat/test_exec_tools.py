import json
import os
import subprocess
from datetime import datetime

import pytest

from tests.support.processes import eventually, is_alive, kill

KEYS = [
    "success",
    "exit_code",
    "attempts",
    "duration_ms",
    "stdout_raw",
    "stderr_raw",
    "parsed_json",
    "schema_valid",
    "schema_errors",
]
REVIEW = "Review the command output for errors"


def exec_json(*words):
    done = subprocess.run(["exec-json", *words], capture_output=True, text=True, check=True, stdin=subprocess.DEVNULL)
    report = json.loads(done.stdout)
    assert done.stdout == json.dumps(report, indent=2) + "\n"
    assert list(report) == KEYS + ["error", "suggestion"] * (not report["success"])
    return report


@pytest.mark.parametrize(
    ("words", "row"),
    [
        ([" "], (1, 0, "No command provided", "Pass a command with --cmd")),
        (
            ["echo 'a"],
            (
                1,
                0,
                "Invalid command syntax: No closing quotation",
                "Check the command for unbalanced quotes or special characters",
            ),
        ),
        (["true", "--schema", "no.json"], (1, 0, "Schema file not found", "Verify path: no.json")),
        (
            ["true", "--schema", "oops"],
            (1, 0, "Invalid JSON schema: Expecting value: line 1 column 1 (char 0)", "Check schema syntax"),
        ),
        (["no-such a"], (127, 1, "Command not found: no-such a", "Verify the command is installed and in PATH")),
        (
            ["sleep 60", "--timeout", "0.2"],
            (-1, 4, "Command timed out after 0.2s", "Increase --timeout or simplify the command"),
        ),
        (["exit 3", "--shell", "--retries", "1"], (3, 2, "Command exited with code 3", REVIEW)),
        (["kill -9 $$", "--shell", "--retries", "0"], (-9, 1, "Command exited with code -9", REVIEW)),
    ],
)
def test_exec_json_failures(home, words, row):
    report = exec_json("--cmd", *words)
    assert (report["exit_code"], report["attempts"], report["error"], report["suggestion"]) == row


def test_exec_json_results(home):
    schema = '{"$schema": "https://json-schema.org/draft/2020-12/schema", "properties": {"id": {"type": "string"}}}'
    report = exec_json("--cmd", r"""printf '[INFO] {"id": 1}\r\n\377\r'""", "--schema", schema)
    assert (report["success"], report["stdout_raw"], report["parsed_json"]) == (
        True,
        '[INFO] {"id": 1}\n\ufffd\n',
        {"id": 1},
    )
    assert (report["schema_valid"], report["schema_errors"][0].startswith("root.id: ")) == (False, True)
    report = exec_json("--cmd", "echo []", "--no-extract", "--schema", "{}")
    assert (report["parsed_json"], report["schema_valid"], report["schema_errors"]) == (
        None,
        None,
        ["No parsed JSON to validate"],
    )
    assert subprocess.run(["exec-json", "--version"], capture_output=True).stdout == b"exec-json 1.0.0\n"
    assert [
        subprocess.run(["exec-json", *words], capture_output=True).returncode
        for words in ([], ["--cmd=x", "--retries=x"])
    ] == [2, 2]


def test_exec_json_mcp(mcp):
    session = mcp("exec-json-mcp")
    (tool,) = session.tools()
    assert (
        " ".join([tool.name, *tool.input_schema["properties"]])
        == "run_command cmd retries timeout backoff schema shell no_extract"
    )
    assert session("run_command", cmd="")["error"] == "No command provided"
    assert session("run_command", cmd="true", schema='{"type": 3}')["error"].startswith("Invalid JSON schema: ")
    report = session("run_command", cmd="echo [1]; exit 2", shell=True, retries=0, schema={"type": "array"})
    assert (report["exit_code"], report["parsed_json"], report["schema_valid"]) == (2, [1], True)


def test_exec_mcp_runs(mcp, tmp_path):
    session = mcp("exec-mcp")

    def run(headline, **arguments):
        result = session.raw("run_command", **arguments)
        first, _, rest = result.content[0].text.partition("\n")
        assert (first, json.loads(rest), result.is_error) == (headline, result.structured_content, "failed" in headline)
        return result.structured_content

    good = run(
        "Command executed:", command="sh", args=["-c", "pwd; echo $A >&2; seq 9999"], dir=str(tmp_path), env=["A=b"]
    )
    assert " ".join(good) == "command args exit_code stdout stderr executed_at duration_seconds success"
    assert (good["stdout"].split(), good["stderr"]) == ([str(tmp_path), *map(str, range(1, 10_000))], "b\n")
    assert datetime.fromisoformat(good["executed_at"]).tzinfo
    run("Command failed (exit code 1):", command="false")
    for arguments in (
        {"command": "echo hi"},
        {"command": "sleep", "args": ["60"], "timeout": 0.1},
        {"command": "sh", "args": ["-c", "kill $$"]},
    ):
        run("Command failed (exit code -1):", **arguments)
    assert session.raw("exec_process", command="").is_error


def test_exec_mcp_stops_an_earlier_servers_tree_and_no_foreign_pid(mcp, client, cli):
    first = mcp("exec-mcp")
    started = first.raw("exec_process", command="sh", args=["-c", "cat; sleep 60 & echo $!; wait"])
    assert started.content[0].text.startswith("Process started successfully:\n{")
    assert (" ".join(started.structured_content), started.structured_content["status"]) == (
        "pid command args start_time status",
        "running",
    )
    pid = started.structured_content["pid"]
    child = int(client.wait(f"pid:{pid}", until=r"\d").output)
    kill(first.pid)
    second, foreign = mcp("exec-mcp"), cli.spawn("60", program="sleep")
    stopped = second.raw("stop_process", pid=pid)
    assert (stopped.content[0].text, stopped.structured_content) == (
        f"Signal SIGTERM sent to process {pid}",
        {"pid": pid, "signal": "SIGTERM", "status": "signal_sent"},
    )
    eventually(lambda: not is_alive(child))
    assert second.raw("stop_process", pid=0).content[0].text == "PID is required"
    assert (second.raw("stop_process", pid=foreign.pid).is_error, foreign.poll()) == (True, None)
    assert (
        mcp("exec-mcp", "--allow-foreign-pids")
        .raw("stop_process", pid=foreign.pid, kill=True)
        .structured_content["signal"]
        == "SIGKILL"
    )
    assert foreign.wait() == -9


def test_ending_exec_json_ends_its_retries(cli, client):
    command = cli.spawn("--cmd", "sleep 60", program="exec-json")
    job = eventually(lambda: client.ps().jobs)[0]
    eventually(lambda: client.job(job.id).pid)
    command.terminate()
    assert (command.wait(), client.job(job.id).state) == (130, "stopped")


@pytest.mark.own_home
@pytest.mark.exhaustive
def test_whole_output_does_not_depend_on_retention(mcp, configure, workspace):
    configure('[retention]\nmax_job_size = "100kB"\n')
    (workspace / "report").write_text(text := json.dumps([os.urandom(8).hex() for _ in range(30_000)], indent=1))
    report = exec_json("--cmd", "cat report")
    assert (report["stdout_raw"] == text, report["parsed_json"] == json.loads(text)) == (True, True)
    assert mcp("exec-mcp").raw("run_command", command="cat", args=["report"]).structured_content["stdout"] == text


def test_exec_json_gives_each_attempt_the_same_input_and_reports_the_last(home):
    def report_on(data):
        words = ["exec-json", "--shell", "--retries", "1", "--cmd", "wc -c; exit 3"]
        report = json.loads(subprocess.run(words, input=data, capture_output=True, check=True).stdout)
        return report["exit_code"], report["attempts"], int(report["stdout_raw"]), "refused" in report["suggestion"]

    assert report_on(b"input") == (3, 2, 5, False)
    assert report_on(bytes(34_000_000)) == (3, 1, 34_000_000, True)
