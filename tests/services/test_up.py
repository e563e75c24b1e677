from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.commands import PYTHON, need, refused
from tests.support.processes import eventually, free_port, is_listening, kill, kill_supervisor, marked
from tests.support.services import declare

API = """
import http.server, socket, sys
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        socket.create_connection(("127.0.0.1", int(sys.argv[2]))).close()
        self.send_response(200); self.end_headers()
socket.create_connection(("127.0.0.1", int(sys.argv[2]))).close()
http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""


def pids(jobs):
    return {job.name: job.pid for job in jobs.jobs}


@pytest.mark.own_home
def test_a_real_stack_heals_and_goes_down_whole(client, mcp, workspace):
    db, api = free_port(), free_port()
    (workspace / "api.py").write_text(API)
    (workspace / "prockeep.toml").write_text(f"""
        [services.worker]
        command = "echo working; exec sleep 600"
        depends_on = ["api"]
        restart = "always"
        ready = {{ pattern = "working" }}
        [services.api]
        command = ["{PYTHON}", "api.py", "{api}", "{db}"]
        depends_on = ["db"]
        restart = "on-failure"
        ready = {{ http = "http://127.0.0.1:{api}/up" }}
        [services.db]
        command = "{need("redis-server")} --port {db} --bind 127.0.0.1 --save '' --set-proc-title no"
        restart = "on-failure"
        ready = {{ port = {db} }}
    """)
    with ThreadPoolExecutor() as threads:
        first, second = threads.map(lambda _: client.up(), range(2))
    assert ([(job.name, job.ready, job.attempt) for job in first.jobs], pids(second)) == (
        [(name, True, 1) for name in ("db", "api", "worker")],
        pids(first),
    )
    for name in ("db", "api", "worker"):
        old = client.status(name).job.pid
        if name == "api":
            kill_supervisor(client)
        kill(old)
        eventually(lambda name=name, old=old: (job := client.status(name).job).ready and job.pid != old)
    running = {each.pid for each in marked() if not each.name().startswith("prockeep") and "-P" not in each.cmdline()}
    assert running == set(pids(client.ps()).values())
    assert [job["name"] for job in mcp()("manage", action="down")["jobs"]] == ["worker", "api", "db"]
    assert (client.ps().jobs, is_listening(db), is_listening(api)) == ([], False, False)


def test_up_restarts_only_what_changed_and_a_mistake_stops_nothing(client, workspace):
    (procfile := workspace / "Procfile").write_text("web: echo $PORT $A; sleep 60\nworker: sleep 60\n")
    before = pids(client.up())
    procfile.write_text("web: echo $PORT $A; sleep 60\nworker: sleep 61\n")
    after = pids(client.up())
    assert (
        after["web"] == before["web"],
        after["worker"] == before["worker"],
        client.wait("web", until=".").output,
    ) == (
        True,
        False,
        "5000\n",
    )
    (workspace / ".env").write_text("A=new\n")
    after = pids(client.up())
    assert client.wait("web", until=".").output == "5000 new\n"
    procfile.write_text("web: sleep 1\nnonsense\n")
    with refused("bad_config", "line 2"):
        client.up()
    assert pids(client.ps()) == after
    procfile.write_text("renamed: sleep 60\n")
    assert pids(client.up()) == pids(client.ps())


@pytest.mark.parametrize(("ending", "cause"), [("exit 3", "exited with code 3"), ("sleep 60", "waiting for port 9")])
def test_up_names_the_service_that_is_not_ready(client, cli, workspace, ending, cause):
    (workspace / "prockeep.toml").write_text(
        f'[services.db]\ncommand = "echo no disk; {ending}"\nready = {{ port = 9, timeout = 2 }}\n'
        '[services.api]\ncommand = "sleep 60"\ndepends_on = ["db"]\n'
    )
    message = cli.json("up", status=1)["error"]["message"]
    assert (message.startswith("db ("), cause in message, "no disk" in message) == (True, True, True)
    assert [job.name for job in client.history().jobs] == ["db"]


def test_after_cannot_name_a_service_that_never_ends(client, workspace):
    (workspace / "prockeep.toml").write_text(
        '[services.db]\ncommand = "sleep 60"\nrestart = "always"\n[services.api]\ncommand = "true"\nafter = ["db"]\n'
    )
    with refused("bad_config", "services.api.after", "depends_on"):
        client.up()


def test_down_stops_services_whose_file_is_broken(client, workspace):
    declare(api={"command": "cat"})
    client.up()
    (workspace / "prockeep.toml").write_text("[services")
    with refused("bad_config", "prockeep.toml"):
        client.down("apy")
    stopped = client.down()
    assert [job.state for job in stopped.jobs] == ["stopped"] and "prockeep.toml" in stopped.note
