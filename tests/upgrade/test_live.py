"""Each earlier release is installed from git history and started, and then this checkout takes over."""

import shutil
import subprocess
import urllib.request
from pathlib import Path

import pytest

from prockeep import Client, __version__
from tests.support.commands import PYTHON, refused
from tests.support.installs import RELEASES, Installation
from tests.support.processes import eventually, free_port, gate, is_alive
from tests.support.secrets import SECRET, TOKEN, copies_under

pytestmark = [pytest.mark.own_home, pytest.mark.exhaustive]

only_1_0 = pytest.mark.parametrize("release", ["1.0.0"])  # later keepers make their files again

SERVICES = """
[services.web]
command = ["{python}", "-m", "http.server", "{port}", "--bind", "127.0.0.1"]
ready = {{ port = {port} }}
health = {{ http = "http://127.0.0.1:{port}/", interval = "1s" }}
env = {{ MODE = "dev" }}
restart = "on-failure"
timeout = 0

[services.worker]
command = "echo $GREETING; exec sleep 600"
depends_on = ["web"]
"""


@pytest.fixture(autouse=True)
def unsimulated(monkeypatch):
    """Release 1.0 does not survive the faults of psutil that `scripts/test --macos` brings about."""
    monkeypatch.delenv("PYTHONPATH", raising=False)


@pytest.fixture(params=RELEASES)
def release(request):
    return request.param


@pytest.fixture
def installed(home, tmp_path, release, released_wheel):
    return Installation(tmp_path / "venv", released_wheel(release))


def test_running_jobs_keep_their_pids_input_cursors_and_exit_codes(installed, release, wheel, workspace):
    port = free_port()
    (workspace / "prockeep.toml").write_text(SERVICES.format(python=PYTHON, port=port))
    (workspace / ".env").write_text("GREETING=hello\n")
    services = installed.json("up")["jobs"]
    (other := workspace.with_name("other")).mkdir()
    (other / "Procfile").write_text(f"web: {PYTHON} -m http.server ${{PORT}} --bind 127.0.0.1\nworker: sleep 600\n")
    (other / ".env").write_text(f"PORT={free_port()}\n")
    processes = [job["pid"] for job in installed.json("up", "--workspace", other)["jobs"]]
    installed.json("start", "--name", "repl", "--pty", "--until-input", "-e", "PYTHON_BASIC_REPL=1", "--", PYTHON, "-q")
    repl = installed.json("send", "repl", "x = 6 * 7")
    piped = installed.json("start", "--until", "first", "-c", "echo first; read x; echo got $x; exit 7")
    old = installed.json("daemon", "status")
    assert old["version"] == release

    installed.install(wheel)

    pids = [job["pid"] for job in (*services, repl["job"], piped["job"])]
    assert [job["pid"] for job in installed.json("ps")["jobs"]] == pids
    assert (installed.json("daemon", "status")["version"], is_alive(old["pid"])) == (__version__, False)
    assert [(job["pid"], job["attempt"]) for job in installed.json("up")["jobs"]] == [(pid, 1) for pid in pids[:2]]
    assert [job["pid"] for job in installed.json("up", "--workspace", other)["jobs"]] == processes
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://127.0.0.1:{port}/") as page:
        assert b"prockeep.toml" in page.read()
    assert installed.json("send", "repl", "x")["output"] == "42\n>>> "
    assert installed.json("logs", "repl", "--cursor", repl["cursor"])["output"] == "x\n42\n>>> "
    assert installed.json("screen", "repl")["screen"] == ">>> x = 6 * 7\n>>> x\n42\n>>>"
    assert installed.json("send", "repl", "exit(5)")["job"]["exit_code"] == 5
    assert installed.json("send", piped["job"]["id"], "input")["job"]["exit_code"] == 7
    assert installed.json("logs", piped["job"]["id"], "--cursor", piped["cursor"])["output"] == "got input\n"
    (workspace / "prockeep.toml").write_text(SERVICES.format(python=PYTHON, port=port) + "pty = true\n")
    web, worker = installed.json("up")["jobs"]
    assert (web["pid"], worker["pid"] != pids[1], is_alive(pids[1])) == (pids[0], True, False)
    assert [job["state"] for job in installed.json("down")["jobs"]] == ["stopped", "stopped"]


def test_what_the_release_stored_unmasked_reaches_no_model_and_no_export(installed, wheel, tmp_path, monkeypatch):
    Path("token").write_text(TOKEN)
    with monkeypatch.context() as only_then:
        only_then.setenv("API_KEY", SECRET)
        Path("Procfile").write_text("web: echo key $API_KEY; cat token; echo; echo up; sleep 600\n")
        (web,) = installed.json("up")["jobs"]
        installed.json("run", "--", "echo", "--password=argvS3cret99")
    installed.json("daemon", "stop")

    installed.install(wheel)

    model = Client(for_model=True)
    assert model.wait("web", until=SECRET[-8:], cursor="start").reason == "matched"
    (out := tmp_path / "out").mkdir()
    (out / "shown").write_text(repr([model.search("key"), model.logs("web"), model.history(), model.status("web")]))
    Client().export(out / "a.db")
    assert [each for each in (SECRET, TOKEN, "argvS3cret99") if copies_under(out, each)] == []
    assert Client().logs("web").output == f"key {SECRET}\n{TOKEN}\nup\n"
    assert installed.json("up")["jobs"][0]["pid"] == web["pid"]
    assert Client().restart("web", until="up").output == "key [masked API_KEY]\n[masked GITHUB_TOKEN]\nup\n"


@only_1_0
def test_an_old_keeper_that_has_lost_its_socket_is_followed_and_stopped(installed, client, home, workspace):
    job = installed.json("start", "-c", f"{gate()}; echo later; sleep 600")["job"]["id"]
    (home / "live" / f"{job}.1" / "keeper.sock").unlink()
    (workspace / "go").touch()
    assert client.wait(job, until="later").reason == "matched"
    with refused("keeper_unresponsive", "keeper.sock was deleted"):
        client.send(job, "hi")
    assert client.status(job).job.state == "running"
    (stopped,) = client.stop(job).jobs
    assert (stopped.state, stopped.signal, is_alive(stopped.pid)) == ("stopped", "SIGTERM", False)


@only_1_0
def test_an_old_keeper_that_has_lost_its_folder_is_blamed_on_that(installed, client, home):
    job = installed.json("start", "--", "sleep", "600")["job"]
    installed.json("daemon", "stop")
    shutil.rmtree(home / "live")
    assert "was deleted" in client.wait(job["id"]).job.error
    client.stop(job["id"])
    eventually(lambda: not is_alive(job["pid"]))


def test_a_running_mcp_server_of_an_earlier_release_says_that_it_needs_a_restart(installed, wheel, mcp):
    server = mcp(str(installed.bin / "prockeep"), "mcp")
    job = server("start", command="read x; echo got $x; exit 7")["job"]

    installed.install(wheel)
    installed.json("ps")

    refusal = server("send", is_error=True, job=job["id"], text="lost")["error"]
    assert (refusal["code"], "restart" in refusal["hint"]) == ("upgraded", True)
    ended = mcp(str(installed.bin / "prockeep"), "mcp")("send", job=job["id"], text="hi", until="never")
    assert (ended["job"]["pid"], ended["job"]["exit_code"], ended["output"]) == (job["pid"], 7, "got hi\n")


def test_redact_is_the_first_call_after_an_upgrade(installed, wheel, workspace, home):
    (workspace / "leak").write_text(f"{SECRET}\n")
    job = installed.json("start", "--until", SECRET[:5], "-c", f"cat leak; {gate()}; cat leak; {gate('end')}")["job"]
    installed.install(wheel)
    (workspace / "go").touch()
    spool = home / "live" / f"{job['id']}.1" / "spool.0"
    eventually(lambda: spool.read_bytes().count(SECRET.encode()) == 2)
    assert (Client().redact(SECRET).count, copies_under(home, SECRET)) == (2, [])
    (workspace / "end").touch()
    ended = installed.json("wait", job["id"])
    assert (ended["output"], ended["dropped_bytes"], ended["job"]["pid"]) == (
        "[redacted]*********\n" * 2,
        0,
        job["pid"],
    )


@pytest.mark.parametrize("release", ["1.1.0"])  # 1.0 kept no `up` on disk
def test_an_up_that_is_under_way_is_finished_and_runs_no_one_shot_twice(installed, wheel, workspace):
    (workspace / "prockeep.toml").write_text(f"""
        [services.migrate]
        command = "echo once >> migrated"
        [services.db]
        command = "touch begun; {gate()}; echo READY; sleep 600"
        after = ["migrate"]
        ready = {{ pattern = "READY" }}
        [services.api]
        command = "touch up; sleep 600"
        depends_on = ["db"]
    """)
    subprocess.run([installed.bin / "prockeep", "up", "--max-wait", "0"], capture_output=True)
    eventually((workspace / "begun").exists)
    installed.install(wheel)
    installed.json("ps")
    (workspace / "go").touch()
    eventually((workspace / "up").exists)
    assert (workspace / "migrated").read_text() == "once\n"


@pytest.mark.exhaustive
@pytest.mark.parametrize("release", ["1.1.0"])
def test_an_up_that_is_under_way_does_not_start_what_was_taken_down(installed, wheel, workspace, home):
    (workspace / "prockeep.toml").write_text(f"""
        [services.db]
        command = "touch begun; {gate()}; echo READY; sleep 600"
        ready = {{ pattern = "READY" }}
        [services.api]
        command = "sleep 600"
        depends_on = ["db"]
    """)
    subprocess.run([installed.bin / "prockeep", "up", "--max-wait", "0"], capture_output=True)
    eventually((workspace / "begun").exists)
    installed.json("down", "api")
    assert list(home.glob("live/up-*.json"))
    installed.install(wheel)
    installed.json("ps")
    (workspace / "go").touch()
    eventually(lambda: not list(home.glob("live/up-*.json")))
    assert [job["name"] for job in installed.json("ps")["jobs"]] == ["db"]
