"""The back end for macOS. On Linux these run under the simulation of `tests/support/macos`."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.support.commands import PYTHON, ROOT
from tests.support.processes import eventually, gate, is_alive, keeper_of, kill, kill_supervisor

pytestmark = pytest.mark.own_home


@pytest.fixture(autouse=True)
def portable(monkeypatch):
    monkeypatch.setenv("PROCKEEP_SYSTEM", "portable")
    if sys.platform == "linux":
        monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests/support/macos"))


def ask_back_end(expression):
    program = f"import json, os, subprocess; from prockeep.system import backend; print(json.dumps({expression}))"
    return json.loads(subprocess.check_output([PYTHON, "-c", program]))


@pytest.mark.parametrize("form", [[], ["--pty"]], ids=["pipes", "pty"])
def test_an_orphan_that_hides_its_environment_is_found_by_its_session(cli, form):
    reply = cli.json("run", *form, "-c", "set -m; (trap '' HUP; /bin/sleep 600 & echo $!)")
    orphan, job = int(reply["output"].split()[0]), reply["job"]
    assert ask_back_end(f"backend.has_variable({orphan}, 'HOME', os.environ['HOME'])") is False
    assert (job["state"], job["leftovers"]) == ("exited", 1)
    assert [each["pid"] for each in cli.json("status", job["id"])["processes"]] == [orphan]
    cli("stop", job["id"])
    assert not is_alive(orphan)


def test_such_an_orphan_can_be_stopped_after_its_keeper_has_died(cli, client):
    reply = cli.json("start", "--until", r"\d", "-c", "set -m; (/bin/sleep 600 & echo $!); exec /bin/sleep 601")
    job = client.job(reply["job"]["id"])
    kill(keeper_of(job))
    eventually(lambda: client.job(job.id).leftovers == 2)
    client.stop(job.id)
    assert (is_alive(int(reply["output"])), is_alive(job.pid)) == (False, False)


def test_a_process_whose_usage_is_denied_is_still_a_member(cli, workspace):
    if sys.platform != "linux":
        pytest.skip("it would take a real sudo")
    shutil.copy("/bin/sleep", workspace / "sudo")
    job = cli.json("start", "./sudo", "600")["job"]
    assert [(each["pid"], each["rss_bytes"]) for each in cli.json("status", job["id"])["processes"]] == [
        (job["pid"], 0)
    ]
    assert cli.json("stop", job["id"])["jobs"][0]["signal"] == "SIGTERM"


def test_a_process_that_vanishes_while_it_is_read_raises_nothing():
    reads = "[backend.command_line(pid), backend.has_variable(pid, 'A', 'b'), backend.process(pid)]"
    zombie = "(child := subprocess.Popen(['true']), os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT))[0].pid"
    if not hasattr(os, "waitid"):
        pytest.skip("this Python has no waitid")
    assert ask_back_end(f"(pid := {zombie}, {reads})[1]") == [[], False, None]


def waiting_job(cli):
    """One that a reboot would make `lost`, tied to a process that a wrong start time would make look gone."""
    first = cli.json("start", "--tied-to", os.getpid(), "-c", gate())["job"]["id"]
    return cli.json("start", "--after", first, "echo", "ran")["job"]["id"]


def test_setting_the_clock_is_no_reboot(cli, client, workspace):
    job = waiting_job(cli)
    kill_supervisor(client)  # under the simulation, the next one has another boot time
    cli("ps")
    (workspace / "go").touch()
    assert cli("wait", job).out == "ran\n"


def test_nor_is_another_boot_id_while_a_keeper_of_it_lives(cli, client, workspace, home):
    job = waiting_job(cli)
    client.daemon("stop")
    with closing(sqlite3.connect(home / "prockeep.db")) as db, db:
        db.execute("UPDATE jobs SET boot_id = 'as release 1.0 wrote it'")
    cli("ps")
    (workspace / "go").touch()
    assert cli("wait", job).out == "ran\n"


def test_a_sleeping_job_is_idle_though_macos_calls_it_running(cli):
    assert cli.json("start", "--idle", "0.3", "--max-wait", "30", "sleep", "600")["reason"] == "idle"


def test_a_job_descends_from_the_app_that_asked_for_it(cli):
    """macOS grants folders to an app's descendants. The keeper's own environment shows where it came from."""
    script = f"{PYTHON} -c 'import psutil; print(psutil.Process('$PPID').environ()[\"__CFBundleIdentifier\"])'"
    for app in ("com.apple.Terminal", "com.microsoft.VSCode", "com.apple.Terminal"):
        assert cli("run", "-c", script, under=["env", f"__CFBundleIdentifier={app}"]).out == f"{app}\n"


def test_where_the_system_cannot_tell_quiet_stands_in(client):
    reply = client.send(client.start(["cat"], pty=True).job.id, "hi")
    assert (reply.reason, reply.output, client.status(reply.job.id).waiting_for_input) == ("quiet", "hi\n", None)


@pytest.mark.parametrize("pty", [True, False], ids=["pty", "pipes"])
def test_a_repl_is_guessed_to_wait_at_its_prompt_and_not_before(client, pty):
    job = client.start([PYTHON, "-qi"], pty=pty, until_input=True, env={"PYTHON_BASIC_REPL": "1"}).job.id
    late = client.send(job, "import time; time.sleep(1); print('late')")
    question = client.send(job, "name = input('Name: ')")
    assert [(each.reason, each.output) for each in (late, question)] == [("input", "late\n>>> "), ("input", "Name: ")]
    assert client.status(job).waiting_for_input is True
