import getpass
import json
import os
import subprocess
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest

from tests.support.commands import BIN, PYTHON, ROOT, need, node_package
from tests.support.mcp_client import McpSession
from tests.support.processes import MARK, eventually, free_port, is_listening, kill


@pytest.fixture
def http(cli):
    return json.loads(cli.spawn("mcp", "--http", "0", "--json").stdout.readline())


@pytest.mark.parametrize("version", ["newest", "2025-06-18"])
@pytest.mark.exhaustive
def test_the_typescript_sdk_on_stdio_and_http(http, version):
    node_package("@modelcontextprotocol/client")
    for target in ([], [http["url"], http["token"]]):
        done = subprocess.run(
            ["node", Path(__file__).with_name("typescript_client.js"), version, *target], capture_output=True, text=True
        )
        assert json.loads(done.stdout or "0") == [version.replace("newest", "2026-07-28"), 10, "hi\n"], done.stderr


def test_the_python_sdk_on_2025_06_18(mcp, monkeypatch):
    monkeypatch.setattr("mcp.client.session.LATEST_HANDSHAKE_VERSION", "2025-06-18")
    session = mcp(mode="legacy")
    assert (session.sdk.protocol_version, session("run", command="echo hi")["output"]) == ("2025-06-18", "hi\n")


def test_the_python_sdk_on_http(http):
    session = McpSession(f"{http['url']}?token={http['token']}")
    assert session("run", command="echo hi")["output"] == "hi\n"
    session.close()


def test_over_http_each_client_process_has_a_reader_of_its_own(cli, client):
    served = json.loads(cli.spawn("mcp", "--brief", "--http", "0", "--json").stdout.readline())
    url = f"{served['url']}?token={served['token']}"
    client.run("echo once", name="x")
    program = (
        f"from tests.support.mcp_client import *; s = McpSession({url!r}); print(s.text('wait', job='x')); s.close()"
    )
    for expected in ("\nonce\n", "no new output"):
        with closing(McpSession(url)) as session:
            assert session.text("wait", job="x").endswith(expected)
    other = subprocess.run([PYTHON, "-c", program], env=os.environ | {"PYTHONPATH": str(ROOT)}, capture_output=True)
    assert b"\nonce\n" in other.stdout


@pytest.mark.parametrize("command", [["mcp", "--http", "0"], ["web"]], ids=["mcp", "web"])
def test_http_needs_the_token_and_refuses_other_sites(cli, command):
    server = cli.spawn(*command, "--json")
    served = json.loads(server.stdout.readline())
    address, bearer = urlsplit(served["url"]), {"Authorization": f"Bearer {served['token']}"}

    def status(path, **headers):
        connection = HTTPConnection(address.netloc)
        connection.request("POST", path, headers=headers)
        return connection.getresponse().status

    for path in ("/", "/mcp", "/static/main.js", "/api/jobs/j1/stop"):
        assert [status(path), status(f"{path}?token=%C3%A9")] == [401, 401]
        assert [
            status(path, **bearer, **other) for other in ({"Host": "other.test"}, {"Origin": "http://127.0.0.1:1"})
        ] == [403, 403]
        assert status(path, **bearer) not in (401, 403)
    assert {each.laddr.ip for each in psutil.Process(server.pid).net_connections()} == {"127.0.0.1"}


@pytest.fixture
def ssh(cli, client, home, tmp_path):
    """The command that reaches a private sshd on loopback."""
    port = free_port()
    client.daemon("start")
    for key in ("host", "user"):
        subprocess.run([need("ssh-keygen"), "-qt", "ed25519", "-N", "", "-f", tmp_path / f"{key}-key"], check=True)
    if os.getuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)
    settings = {
        "ListenAddress": f"127.0.0.1:{port}",
        "HostKey": tmp_path / "host-key",
        "PidFile": "none",
        "StrictModes": "no",
        "AuthorizedKeysFile": tmp_path / "user-key.pub",
        "PasswordAuthentication": "no",
        "UsePAM": "yes" if os.getuid() == 0 else "no",
        "SetEnv": f"PROCKEEP_HOME={home} PROCKEEP_WORKSPACE={os.getcwd()} {MARK}={os.environ[MARK]}",
    }
    cli.spawn("-D", "-f", os.devnull, *(f"-o{name}={value}" for name, value in settings.items()), program=need("sshd"))
    eventually(lambda: is_listening(port))
    trust = ["-oStrictHostKeyChecking=no", f"-oUserKnownHostsFile={os.devnull}", "-oBatchMode=yes", "-q"]
    return (
        need("ssh"),
        "-F",
        os.devnull,
        "-i",
        str(tmp_path / "user-key"),
        "-p",
        str(port),
        *trust,
        f"{getpass.getuser()}@127.0.0.1",
    )


@pytest.mark.exhaustive
def test_a_job_survives_a_cut_ssh_connection(ssh, mcp, client):
    first = mcp(*ssh, str(BIN / "prockeep"), "mcp")
    job = first("start", command="cat", pty=True, until_input=True)["job"]
    kill(first.pid)
    if os.getuid() == 0:  # another user's sshd cannot hand out a terminal
        person = client.start([ssh[0], "-t", *ssh[1:], BIN / "prockeep", "attach", job["id"]], pty=True, rows=11).job
        eventually(lambda: client.screen(job["id"]).rows == 11)
        client.send(person.id, "by hand", max_wait=0)
        client.wait(job["id"], until="by hand")
        kill(person.pid)
    reply = mcp(*ssh, str(BIN / "prockeep"), "mcp")("send", job=job["id"], text="still here")
    assert (reply["job"]["pid"], reply["output"].endswith("still here\n")) == (job["pid"], True)
