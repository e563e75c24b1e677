import json
import subprocess

HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "é" * 70_000, "version": "1"}}


def line(method, number=None, **params):
    message = {"jsonrpc": "2.0", "method": method, "params": params} | ({} if number is None else {"id": number})
    return json.dumps(message, ensure_ascii=False).encode() + b"\r\n"


def test_requests_are_read_while_a_client_leaves_a_long_answer_unread(client):
    job = client.run("seq 100000").job.id
    with subprocess.Popen(["prockeep", "mcp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        server.stdin.write(line("initialize", 0, **HELLO))
        server.stdin.flush()
        assert "result" in json.loads(server.stdout.readline())
        read = {"job": job, "tail": 100_000, "max_chars": 1_000_000}
        server.stdin.write(line("notifications/initialized") + line("tools/call", 1, name="read", arguments=read))
        server.stdin.flush()
        server.stdout.peek(1)  # the answer has begun, and is more than the pipe holds
        server.stdin.write(line("ping", 2, _meta={"padding": "x" * 500_000}))
        server.stdin.flush()
        answers = [json.loads(server.stdout.readline()) for _ in range(2)]
    assert (answers[0]["result"]["structuredContent"]["output"].count("\n"), answers[1]["id"]) == (100_000, 2)
    assert server.returncode == 0


def test_it_leaves_when_its_stdin_is_no_pipe(home):
    assert subprocess.run(["prockeep", "mcp"], stdin=subprocess.DEVNULL, capture_output=True).returncode == 0
