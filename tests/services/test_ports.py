import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from prockeep import Client
from tests.support.commands import PYTHON, need, node_package, refused
from tests.support.processes import eventually, free_port, gate, is_listening, kill, kill_supervisor
from tests.support.services import SERVER, by_name, declare, fetch

WEB = {"command": SERVER, "ready": {"port": "own"}}


@pytest.fixture
def worktrees(workspace, home):
    """Makes clients of more workspaces, which have the same files."""

    def make(count):
        clients = []
        for number in range(count):
            (folder := workspace.with_name(f"worktree{number}")).mkdir()
            for file in filter(lambda each: each.is_file(), workspace.iterdir()):
                (folder / file.name).write_bytes(file.read_bytes())
            clients.append(Client(workspace=folder))
        return clients

    return make


def test_racing_ups_get_ports_of_their_own_though_nothing_listens_yet(client, worktrees):
    api = {
        "command": ["sh", "-c", "echo $1 $PORT $DB; sleep 600", "-", "${PORT}"],
        "env": {"DB": "${services.db.port}"},
    }
    declare(
        db={"command": "sleep 600", "port": (wish := free_port())}, api=api | {"port": "auto", "depends_on": ["db"]}
    )
    clients = [client, *worktrees(4)]
    with ThreadPoolExecutor(10) as threads:
        results = [by_name(each) for each in threads.map(lambda each: each.up(), clients * 2)]
    ports = [(jobs["db"].port, jobs["api"].port) for jobs in results]
    assert (ports[:5], len({port for pair in ports for port in pair}), wish in dict(ports)) == (ports[5:], 10, True)
    for each, (db, api) in zip(clients, ports, strict=False):
        assert each.wait("api", until=".").output == f"{api} {api} {db}\n"


@pytest.mark.own_home
def test_a_service_keeps_its_port_while_that_is_free(client, cli):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        declare(web=WEB | {"port": (wish := holder.getsockname()[1])})
        first = client.up()
    port, url = first.jobs[0].port, first.jobs[0].url
    assert f"web has port {port}, since port {wish} is held by" in first.note
    for form in ([], ["--brief"]):
        assert [url in cli(*form, *verb).out for verb in (["up"], ["ps"], ["status"], ["status", "web"])] == [True] * 4
    assert "Directory listing" in fetch(url)
    assert client.restart("web", until_ready=True).job.port == port
    client.down()
    client.rm(ended=True)
    client.daemon("stop")
    assert (client.status().services[0].url, client.up().jobs[0].url) == (None, url)
    client.down()
    with socket.create_server(("127.0.0.1", port)):
        assert client.up().jobs[0].port == wish
    declare(web=WEB | {"port": (other := free_port())})
    assert client.up().jobs[0].port == other


def test_a_crashed_services_port_goes_to_no_other_workspace_while_its_own_is_up(client, worktrees):
    declare(db={"command": "sleep 600", "port": (wish := free_port())}, api={"command": "sleep 600"})
    (other,) = worktrees(1)
    kill(by_name(client.up())["db"].pid)
    client.wait("db")
    assert (by_name(other.up())["db"].port != wish, by_name(client.up())["db"].port) == (True, wish)


def test_a_restart_after_down_does_not_reach_another_workspaces_port(client, worktrees):
    declare(db={"command": "sleep 600", "port": (wish := free_port())}, api={"command": "sleep 6${services.db.port}"})
    (other,) = worktrees(1)
    client.up()
    client.down()
    assert by_name(other.up())["db"].port == wish
    with refused("port_in_use", str(wish), "run up"):
        client.restart("api")


def test_up_moves_a_service_that_has_lost_its_port_while_it_restarted(client):
    fallback = f"{gate()}; rm go; ({SERVER}) || PORT=0; {SERVER}"
    declare(web=WEB | {"command": fallback, "port": "auto"})
    Path("go").touch()
    port = client.up().jobs[0].port
    client.restart("web")
    with socket.create_server(("127.0.0.1", port)):
        Path("go").touch()
        eventually(lambda: client.status("web").ports)
        Path("go").touch()
        (moved,) = client.up().jobs
    assert (moved.ready, moved.port != port) == (True, True)


def test_a_procfile_keeps_its_ports_and_gets_others_in_a_second_worktree(client, workspace, worktrees, monkeypatch):
    base = next(port for port in range(15000, 16000) if not any(map(is_listening, (port, port + 100))))
    monkeypatch.setenv("PORT", str(base))
    (workspace / "Procfile").write_text("web: echo ${PORT}; sleep 600\nworker: sleep 600\n")
    (other,) = worktrees(1)
    assert [job.port for job in client.up().jobs] == [base, base + 100]
    ports = [job.port for job in other.up().jobs]
    assert ({base, base + 100} & set(ports), other.wait("web", until=".").output) == (set(), f"{ports[0]}\n")
    client.down()
    assert [job.port for job in other.up().jobs] == ports
    other.down()
    assert other.up().jobs[0].port == base


@pytest.mark.parametrize("ready", [None, "port", "http"])
def test_the_job_that_holds_a_port_is_named_with_its_workspace(client, workspace, worktrees, ready):
    checks = {"port": (port := free_port()), "http": f"http://127.0.0.1:{port}/"}
    service = {"command": f"{PYTHON} -m http.server {port} --bind 127.0.0.1"}
    declare(web=service | {"ready": {ready: checks[ready]} if ready else {"pattern": "never"}})
    (other,) = worktrees(1)
    holder = f"port {port} is held by {client.start(service['command'], until_port=port).job.id} in {workspace}"
    with refused("not_ready", holder, 'port = "auto"'):
        other.up()
    assert other.run(service["command"]).note == holder


API = """
import http.server, os, socket
def ask(command):
    with socket.create_connection(("127.0.0.1", int(os.environ["REDIS_URL"].rpartition(":")[2]))) as redis:
        redis.sendall(command + b"\\r\\n")
        return redis.recv(4096).split()[-1]
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200); self.end_headers(); self.wfile.write(b"first " + ask(b"CONFIG GET dir"))
http.server.HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""


@pytest.mark.own_home
@pytest.mark.exhaustive
def test_redis_an_api_and_vite_run_from_one_file_in_two_worktrees(home, tmp_path):
    def git(*words):
        subprocess.run([need("git"), "-c", "user.name=t", "-c", "user.email=t@t", *words], cwd=one, check=True)

    one, two = tmp_path / "one", tmp_path / "two"
    (one / "src").mkdir(parents=True)
    (one / "src" / "api.py").write_text(API)
    (one / "index.html").write_text("<p>hello</p>")
    (one / "vite.config.mjs").write_text("export default { server: { proxy: { '/api': process.env.API } } }")
    (one / "prockeep.toml").write_text(f"""
        [services.db]
        command = "{need("redis-server")} --port $PORT --bind 127.0.0.1 --save '' --set-proc-title no"
        port = "auto"
        ready = {{ port = "own" }}
        [services.api]
        command = "{PYTHON} src/api.py"
        port = {free_port()}
        env = {{ REDIS_URL = "redis://127.0.0.1:${{services.db.port}}" }}
        depends_on = ["db"]
        ready = {{ http = "http://127.0.0.1:${{PORT}}/up" }}
        watch = ["src/**/*.py"]
        [services.web]
        command = "node {node_package("vite")}/bin/vite.js --host 127.0.0.1 --port $PORT"
        port = {free_port()}
        env = {{ API = "http://127.0.0.1:${{services.api.port}}" }}
        ready = {{ http = "http://127.0.0.1:${{PORT}}/" }}
    """)
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "one"], ["worktree", "add", "-q", two]):
        git(*words)
    clients = [Client(workspace=one), Client(workspace=two)]

    def state():
        return [{job.name: (job.port, job.pid) for job in each.up().jobs} for each in clients]

    def answers():
        return [fetch(f"{each.job('web').url}/api") for each in clients]

    with ThreadPoolExecutor() as threads:
        list(threads.map(lambda each: each.up(), clients))
    before = state()
    assert answers() == [f"first {one}", f"first {two}"]

    (two / "src" / "api.py").write_text(API.replace("first", "second"))
    eventually(lambda: (job := clients[1].job("api")).attempt == 2 and job.ready)
    edited = state()
    assert edited == [before[0], before[1] | {"api": (before[1]["api"][0], edited[1]["api"][1])}]

    kill_supervisor(clients[0])
    assert (state(), answers()) == (edited, [f"first {one}", f"second {two}"])
    (one / "src" / "api.py").write_text(API.replace("first", "third"))
    eventually(lambda: (job := clients[0].job("api")).attempt == 2 and job.ready)
    assert (answers(), clients[1].job("api").attempt) == ([f"third {one}", f"second {two}"], 2)
