import re
import socket
from pathlib import Path

import pytest

from prockeep import Client
from tests.support.commands import PYTHON, refused
from tests.support.processes import eventually, free_port, kill_supervisor
from tests.support.services import SERVER, by_name, declare, fetch

# Each line of input closes or opens its port. It also keeps a second one, as a debugger does.
SWITCH = """
import os, socket, sys
debugger = socket.create_server(("127.0.0.1", 0))
while True:
    with socket.create_server(("127.0.0.1", int(os.environ["PORT"]))):
        print("listening", flush=True)
        input()
    input()
"""
CHECKS = {
    "port": {"ready": {"port": "own"}},
    "any": {"ready": {"port": "any"}},
    "pattern": {"ready": {"pattern": "listening"}},
    "command": {"ready": {"command": "true"}},
    "none": {},
}


def switchable(**keys):
    Path("switch.py").write_text(SWITCH)
    return {"command": f"{PYTHON} switch.py", "port": "auto", **keys}


def test_l3_a_service_whose_port_has_closed_is_not_ready_whatever_its_check(client, new_reader):
    declare(**{name: switchable(**keys) for name, keys in CHECKS.items()})
    client.up()
    eventually(lambda: all(each.url == f"http://localhost:{each.port}" for each in client.ps().jobs))
    told, away = new_reader(), new_reader()
    for name in CHECKS:
        client.send(name, "close")
    eventually(lambda: all((each.ready, each.url) == (False, None) for each in client.ps().jobs))
    assert {each.text.split(" ", 1)[1] for each in told.ps().notices} == {
        f"{each.name}: not ready: it lives on, but has closed its port {each.port}" for each in client.ps().jobs
    }
    assert client.wait("pattern", until_ready=True).reason == "not_ready"
    with refused("not_ready", "no longer ready"):
        client.up(["none"])
    for name in CHECKS:
        client.send(name, "open")
    eventually(lambda: all(each.url and each.ready is not False for each in client.ps().jobs))
    assert [each.kind for each in told.ps().notices] == ["recovered"] * len(CHECKS)
    assert away.ps().notices == []


def test_a_quick_reload_is_no_event(client):
    declare(web=switchable(ready={"pattern": "listening"}))
    client.up()
    client.send("web", "close")
    client.status()
    client.send("web", "open")
    assert client.wait("web", until_ready=True).reason == "ready"
    assert [each.kind for each in client.events("web").events if "ready" in each.kind] == ["ready"]


@pytest.mark.exhaustive
@pytest.mark.own_home
def test_a_port_that_closes_while_there_is_no_supervisor_is_noticed(client):
    declare(web=switchable(ready={"pattern": "listening"}))
    client.up()
    for word, is_ready in (("close", False), ("open", True)):
        client.send("web", word)
        kill_supervisor(client)
        eventually(lambda: client.job("web").ready is is_ready)  # noqa: B023


def test_l4_a_url_is_where_the_service_listens(client):
    port = free_port()
    Path("Procfile").write_text(
        f"web: {PYTHON} -m http.server {port} --bind 127.0.0.1\n"
        f"other: {SERVER.replace('127.0.0.1', '127.0.0.2')}\nweb_idle: sleep 600\n"
    )
    jobs = by_name(client.up())
    urls = {"web": f"http://localhost:{port}", "other": f"http://127.0.0.2:{jobs['other'].port}", "web_idle": None}
    assert {name: job.url for name, job in jobs.items()} == urls
    assert {each.name: each.url for each in client.status().services} == urls
    assert "Procfile" in fetch(urls["other"])
    assert client.run(["echo", "${services.web.port}"]).output == f"{port}\n"
    client.down()
    assert [each.url for each in client.status().services] == [None] * 3


def test_run_and_start_fill_in_a_services_port(client):
    assert client.run(["echo", "${services.web.port}"]).output == "${services.web.port}\n"  # there are no services
    declare(web={"command": "sleep 600", "port": "auto"}, worker={"command": "sleep 600"})
    with refused("not_running", "run `up` first"):
        client.run("echo ${services.web.port}")
    port = by_name(client.up())["web"].port
    reply = client.start(
        "echo ${services.web.port} $URL \\${services.x.port}", env={"URL": ":${services.web.port}"}, until="x"
    )
    assert reply.output == f"{port} :{port} ${{services.x.port}}\n"
    with refused("bad_argument", "did you mean web?"):
        client.run("echo ${services.wbe.port}")
    with refused("not_running", 'port = "auto"'):
        client.run("echo ${services.worker.port}")


def test_l8_a_wait_for_a_port_that_another_holds_fails_early(cli):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port, moved = holder.getsockname()[1], free_port()
        words = ("start", "--until-port", port, "--max-wait", "100", "--env", f"PORT={moved}", "-c", SERVER)
        header = cli("--brief", *words, status=1).out.splitlines()[0]
    assert re.search(
        rf"runs on, without that port; port {port} is held by .*; it listens on port {moved} instead", header
    )


def test_l5_a_failure_that_the_briefing_has_shown_does_not_end_a_wait(client):
    declare(web={"command": "sleep 600"}, migrate={"command": "exit 1"})
    with refused("not_ready"):
        client.up()
    assert Client(reader="l5-first").wait(idle=0.3).reason == "ended"
    reader = Client(reader="l5-second")
    reader.status()
    result = reader.wait(idle=0.3)
    assert (result.reason, [each.job.name for each in result.replies]) == ("idle", ["web"])


@pytest.mark.own_home
def test_l9_a_finished_service_is_well_and_each_row_names_its_workspace(cli, workspace):
    (other := workspace.parent / "other").mkdir()
    for folder in (workspace, other):
        declare(folder, web={"command": "sleep 600"}, db={"command": "sleep 600"}, migrate={"command": "true"})
        cli("up", cwd=folder)
    assert cli("--brief", "status").out.startswith("2 of 2 services up; 1 finished; ")
    for form in (["--brief"], []):
        rows = [line.split() for line in cli(*form, "status", "--everywhere").out.splitlines()]
        assert sorted(row[-1] for row in rows if row[:1] == ["web"]) == sorted(map(str, (workspace, other)))


def test_up_fails_for_a_service_that_has_died_while_another_was_starting(client):
    late = {"command": "prockeep wait early; echo up; sleep 600", "ready": {"pattern": "^up"}}
    declare(early={"command": "sleep 1; echo bad; exit 1"}, late=late)
    with refused("not_ready", "early", "exited with code 1", "bad"):
        client.up()
