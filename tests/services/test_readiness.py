"""Cases S4 to S8. Redis as a daemon (S6) is in test_stop_commands.py."""

import os
import socket
import subprocess

import pytest

from prockeep import ProckeepError
from tests.support.commands import PYTHON, need, node_package, refused
from tests.support.processes import free_port, is_listening
from tests.support.services import SERVER, by_name, declare

# It gives the answer of its second argument to a request that has the line of its first. A third makes it use TLS.
PICKY_SERVER = """
import os, socket, ssl, sys
listener = socket.create_server(("127.0.0.1", int(os.environ["PORT"])))
if sys.argv[3:]:
    (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(sys.argv[3])
    listener = context.wrap_socket(listener, server_side=True)
while True:
    with listener.accept()[0] as connection:
        is_welcome = sys.argv[1] in connection.recv(4096).decode()
        connection.sendall(sys.argv[2].encode() if is_welcome else b"HTTP/1.1 401 No\\r\\n\\r\\n")
"""
OK = "HTTP/1.1 200 OK\r\n\r\n"


def test_a_probe_passes_wherever_curl_does(client, workspace):
    (workspace / "picky.py").write_text(PICKY_SERVER)
    certificate = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=other -keyout pem -out pem"
    subprocess.run([need("openssl"), *certificate.split()], check=True, capture_output=True)
    cases = {
        "self_signed": ("https://127.0.0.1:$PORT/", "GET / ", OK, "pem"),
        "named": ("https://app.localhost:$PORT?a=1", "GET /?a=1 ", OK, "pem"),
        "password": ("http://me:p%40ss@localhost:$PORT/", "Authorization: Basic bWU6cEBzcw==", OK),
        "accept": ("http://0.0.0.0:$PORT/", "Accept: */*", "HTTP/1.1 103 Early\r\n\r\nHTTP/1.0 302 Found\r\n\r\n"),
        "sloppy": ("http://localhost:$PORT/", "User-Agent: ", "HTTP/1.1 200\nan odd name: 1\n"),
    }
    declare(
        **{
            name: {"command": [PYTHON, "picky.py", *words], "port": "auto", "ready": {"http": url, "timeout": 30}}
            for name, (url, *words) in cases.items()
        }
    )
    for name, job in by_name(client.up()).items():
        url = cases[name][0].replace("$PORT", str(job.port))
        curl = subprocess.run([need("curl"), "-kfs", "--noproxy", "*", url])
        assert (name, job.ready, curl.returncode, "p%40ss" in job.url) == (name, True, 0, False)


def test_a_daemon_is_awaited_after_a_restart_and_its_death_is_told(client, reader):
    declare(web={"command": f"(sleep .2; {SERVER}) &", "port": "auto", "ready": {"port": "own"}})
    reader.up()
    reply = reader.restart("web", until_ready=True)
    assert (reply.reason, reply.job.attempt, reply.job.state, is_listening(reply.job.port)) == (
        "ready",
        2,
        "exited",
        True,
    )
    client.signal("web", "KILL")
    assert "its daemon has ended" in reader.notices(wait=True).notices[0].text


def test_a_probes_password_is_not_shown(client):
    declare(
        web={"command": "sleep 600", "ready": {"http": f"http://me:hunter2@localhost:{free_port()}", "timeout": 0.3}}
    )
    with pytest.raises(Exception, match="an answer from http://localhost") as caught:
        client.up()
    assert "hunter2" not in str(caught.value)


def test_any_port_will_do_if_the_check_says_so(client):
    declare(web={"command": SERVER, "env": {"PORT": "0"}, "ready": {"port": "any"}})
    assert (client.up().jobs[0].ready, len(client.status("web").ports)) == (True, 1)


def test_a_port_that_another_process_opens_counts_only_with_external(client):
    with socket.create_server(("127.0.0.1", 0)) as daemon:
        port = daemon.getsockname()[1]
        declare(db={"command": "sleep 600", "ready": {"port": port, "timeout": 0.5}})
        with refused("not_ready", f"port {port} is held by", f"(PID {os.getpid()})", "external = true"):
            client.up()
        declare(db={"command": "sleep 600", "ready": {"port": port, "external": True}})
        assert client.up().jobs[0].ready
    declare(db={"command": "sleep 600", "ready": {"port": port, "external": True, "timeout": 0.5}})
    with refused("not_ready", f"waiting for port {port}"):
        client.up()


@pytest.mark.exhaustive
def test_vite_that_moves_to_the_next_port_is_found_out_without_the_timeout(client, workspace):
    holder = client.start(SERVER, env={"PORT": (port := free_port())}, until_port=port, name="first").job
    command = f"node {node_package('vite')}/bin/vite.js --host 127.0.0.1 --port {port}"
    declare(web={"command": command, "ready": {"port": port, "timeout": "1h"}})
    with pytest.raises(
        Exception, match=f"held by first \\({holder.id}\\) in {workspace}; it listens on port"
    ) as caught:
        client.up()
    assert f"listens on port {client.status('web').ports[0]} instead" in str(caught.value)
    assert client.status().services[0].url == f"http://localhost:{client.status('web').ports[0]}"
    assert client.wait("web", until_port=port).note in str(caught.value)


@pytest.mark.exhaustive
def test_so_is_a_service_that_ignores_its_port(client):
    declare(web={"command": f"PORT=0; {SERVER}", "port": "auto", "ready": {"port": "own", "timeout": "1h"}})
    with refused("not_ready", "instead", "have it listen on $PORT"):
        client.up()


def test_another_workspaces_server_does_not_make_a_service_ready(client, tmp_path):
    client.start(SERVER, env={"PORT": (port := free_port())}, until_port=port, workspace=tmp_path / "user")
    declare(web={"command": "sleep 600", "ready": {"http": f"http://localhost:{port}/", "timeout": "1h"}})
    with refused("not_ready", f"port {port} is held by", str(tmp_path / "user")):
        client.up()


def test_a_variable_that_stays_as_it_is_gets_a_warning(client, cli, workspace):
    (workspace / ".env").write_text("PATH=./bin:$PATH\nSECRET=pa$word\nQUOTED='$HOME'\nURL=$NOT_SET/x\n")
    declare(web={"command": "exit 1", "restart": "on-failure", "backoff": 0})
    with refused("not_ready", "crash loop", ".env, line 4: URL keeps a $NAME"):
        client.up()
    declare(web={"command": "echo $PATH; sleep 600", "env": {"LIB": "$HOME/lib"}})
    warning = cli("up").err
    assert [word for word in ("URL", "env.LIB", "PATH", "word", "QUOTED") if word in warning] == ["URL", "env.LIB"]
    assert client.wait("web", until=".").output == f"./bin:{os.environ['PATH']}\n"
    for verb in ("run", "start"):
        assert cli(verb, "--env-file", ".env", "--", "true").err.count("URL keeps") == 1


@pytest.mark.parametrize("has_dependent", [False, True])
def test_a_failure_speaks_of_dependents_only_if_there_are_any(client, has_dependent):
    broken = {"command": "exit 3", "restart": "no"}
    declare(db=broken, api={"command": "sleep 600", "depends_on": ["db"] if has_dependent else []})
    with pytest.raises(ProckeepError, match=r"db.* did not become ready") as caught:
        client.up()
    assert "prockeep why" in caught.value.hint
    assert ("were not started" in caught.value.hint) == has_dependent


def test_a_service_that_has_ended_is_not_ready_while_its_keeper_is_late(client):
    late = "sleep .05; (sleep 1; kill -CONT $PPID) & kill -STOP $PPID; exit 3"
    declare(db={"command": late, "restart": "no"})
    with pytest.raises(ProckeepError, match="did not become ready"):
        client.up()
