"""Cases S1 to S3: who gets a stop's signal, and when."""

import json
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from prockeep.system import portable, tree_stop
from tests.support.commands import PYTHON, need
from tests.support.processes import eventually, gate, is_alive, keeper_of, kill, kill_supervisor
from tests.support.services import lines_of
from tests.support.systems import linux_only

LONG = 100  # a stop that needed this grace would end in KILL, or outlast the test
# It notes each signal, and then takes a while to finish.
WORKER = """
import os, signal, time
def note(number, _):
    with open("signals", "a") as file:
        print(signal.Signals(number).name, file=file)
for number in signal.SIGTERM, signal.SIGHUP, signal.SIGINT:
    signal.signal(number, note)
woken, wake = os.pipe()
os.set_blocking(wake, False)
signal.set_wakeup_fd(wake)
os.write(1, b"serving\\n")  # in one write: a second would break on the pipe of a keeper that has been killed
os.read(woken, 1)
time.sleep(0.5)
open("drained", "w").close()
print("drained", flush=True)
"""
NODE_WORKER = """
const fs = require("fs");
for (const name of ["SIGTERM", "SIGHUP", "SIGINT"]) process.on(name, () => {
  fs.appendFileSync("signals", name + "\\n");
  setTimeout(() => { fs.writeFileSync("drained", ""); process.exit(0) }, 700);
});
setInterval(() => {}, 1000);
console.log("serving");
"""
PARENT = """
import signal, subprocess, sys
worker = subprocess.Popen(sys.argv[2:])
signal.signal(signal.SIGTERM, lambda *_: exec(sys.argv[1]))
sys.stdout.write("watching\\n")
print("worker ended with", worker.wait())
"""


@pytest.fixture(autouse=True)
def programs(workspace):
    (workspace / "worker.py").write_text(WORKER)
    (workspace / "app.cjs").write_text(NODE_WORKER)
    (workspace / "parent.py").write_text(PARENT)


def start(client, command, awaited=("serving",), **options):
    job = client.start(command, **options).job
    for line in awaited:
        assert client.wait(job.id, until=line, cursor="start").reason == "matched"
    return job


def assert_drained(signal_name="SIGTERM"):
    assert (lines_of("signals"), Path("drained").exists()) == ([signal_name], True)


def names_below(job):
    with suppress(psutil.NoSuchProcess):
        return [each.name() for each in psutil.Process(job.pid).children(recursive=True)]
    return []


@pytest.mark.parametrize("pty", [False, True])
def test_a_parent_that_catches_the_signal_drains_its_worker(client, pty):
    command = [PYTHON, "parent.py", "open('go', 'w')", "sh", "-c", f"{gate()}; sleep .3"]
    job = start(client, command, ["watching"], pty=pty)
    eventually(lambda: "sleep" in names_below(job))
    assert client.stop(job.id, grace=LONG).jobs[0].exit_code == 0
    assert "worker ended with 0" in client.read(job.id).output


@linux_only("a view of how a process takes signals")
def test_so_does_a_shell_that_waits_for_a_background_command(client):
    job = start(client, f"trap 'touch go; wait; exit' TERM; ({gate()}; sleep .3; echo done) & echo serving; wait")
    client.stop(job.id, grace=LONG)
    assert client.read(job.id).output == "serving\ndone\n"


@pytest.mark.parametrize("reaction", ["worker.terminate()", "worker.terminate(); sys.exit()", "sys.exit()"])
def test_a_worker_gets_the_signal_once_whatever_its_parent_does(client, reaction):
    job = start(client, [PYTHON, "parent.py", reaction, PYTHON, "worker.py"], ["watching", "serving"])
    eventually(lambda: psutil.Process(job.pid).children()[0].status() == "sleeping")
    client.stop(job.id, grace=LONG)
    assert_drained()


@pytest.mark.exhaustive
def test_a_busy_worker_whose_parent_has_told_it_nothing_gets_the_signal_before_kill(client):
    worker = "import signal; signal.signal(15, lambda *_: exit('told')); print('serving'); all(iter(lambda: 1, 0))"
    job = start(client, [PYTHON, "parent.py", "sys.exit()", PYTHON, "-c", worker], ["watching", "serving"])
    client.stop(job.id, grace=10)
    assert "told" in client.read(job.id).output


@linux_only("a view of how a process takes signals")
@pytest.mark.parametrize("worker", [f"{PYTHON} worker.py", "node app.cjs"])
def test_a_shell_that_passes_the_signal_on_is_not_doubled(client, worker):
    need("node")
    job = start(client, f"trap 'kill $!; wait $!' TERM; {worker} & wait")
    client.stop(job.id, grace=LONG)
    assert_drained()


@pytest.mark.parametrize(("pty", "stop_signal"), [(True, "TERM"), (False, "TERM"), (False, "INT")])
def test_an_app_under_npm_start_drains(client, workspace, pty, stop_signal):
    (workspace / "package.json").write_text(json.dumps({"scripts": {"start": "node app.cjs"}}))
    job = start(client, [need("npm"), "start", "--no-update-notifier"], pty=pty, stop_signal=stop_signal)
    client.stop(job.id, grace=LONG)
    assert_drained(f"SIG{stop_signal}")


@linux_only("a view of where a descriptor leads")
@pytest.mark.parametrize("pty", [False, True])
def test_an_app_in_a_pipeline_drains_and_its_last_words_come_through(client, pty):
    job = start(client, f"{PYTHON} worker.py 2>&1 | tee log | cat", pty=pty)
    client.stop(job.id, grace=LONG)
    assert_drained()
    assert client.read(job.id).output == "serving\ndrained\n"


def test_an_app_under_a_script_on_a_terminal_drains_and_the_script_goes_no_further(client):
    job = start(client, f"{PYTHON} worker.py; touch went-on", pty=True)
    assert client.stop(job.id, grace=LONG).jobs[0].signal == "SIGTERM"
    assert_drained()
    assert not Path("went-on").exists()


@pytest.mark.parametrize(
    "script",
    [
        "trap 'echo cleaned' TERM; sleep 600",
        "trap 'echo cleaned' TERM; sleep 600 & wait",
        "trap 'echo cleaned' EXIT; sleep 600 | cat",
        "trap 'echo cleaned' TERM; sleep 601 | sleep 600",
        "trap 'echo cleaned; exit' TERM; while read -r; do :; done < <(sleep 600)",
        "trap 'echo cleaned' TERM; sh -c 'sleep 600; true'",
        f"trap 'echo cleaned' TERM; {PYTHON} -c 'import os; os.system(\"sleep 600\")'",
    ],
)
def test_an_ordinary_script_ends_at_once(client, script):
    job = client.start(script).job
    eventually(lambda: "sleep" in names_below(job))
    assert client.stop(job.id, grace=600).jobs[0].signal != "SIGKILL"
    assert "cleaned" in client.read(job.id).output


def test_the_whole_tree_is_gone_after_the_jobs_own_grace(client):
    job = start(client, [PYTHON, "parent.py", "pass", "sleep", "600"], ["watching"], stop_grace=0.2)
    (worker,) = psutil.Process(job.pid).children()
    assert (client.stop(job.id).jobs[0].signal, is_alive(worker.pid)) == ("SIGKILL", False)
    assert client.events(job.id).events[1].detail["grace_s"] == 0.2


def test_the_scope_tree_signals_every_process(client):
    job = start(client, [PYTHON, "parent.py", "pass", "sleep", "600"], ["watching"], stop_scope="tree")
    client.stop(job.id, grace=600)
    assert "worker ended with -15" in client.read(job.id).output


def test_a_restart_and_the_time_limit_use_the_jobs_own_signal_and_a_stop_may_choose_another(client, cli):
    cli("start", "--name", "a", "--stop-signal", "usr1", "--stop-grace", "1m", "--", "sleep", "600")
    client.restart("a")
    assert (client.status("a").attempts[0].signal, client.stop("a", signal="HUP").jobs[0].signal) == (
        "SIGUSR1",
        "SIGHUP",
    )
    assert client.run(["sleep", "600"], timeout=0.1, stop_signal="USR2").job.signal == "SIGUSR2"


@pytest.mark.own_home
def test_neither_a_second_stop_nor_a_new_supervisor_repeats_the_signal(client):
    job = start(client, f"trap 'echo TERM >> signals' TERM; echo serving; {gate()}", stop_grace=LONG)
    with ThreadPoolExecutor() as threads:
        stops = [threads.submit(client.stop, job.id)]
        eventually(lambda: lines_of("signals"))
        kill_supervisor(client)
        stops.append(threads.submit(client.stop, job.id))
        eventually(lambda: [each.kind for each in client.events(job.id).events].count("stop_requested") == 3)
        client.send(job.id, text="", max_wait=0)  # the keeper takes its requests in order
        Path("go").touch()
    assert (stops[0].result().jobs[0].state, lines_of("signals")) == ("stopped", ["TERM"])


def test_parents_go_first_when_the_keeper_is_dead(client):
    job = start(client, [PYTHON, "parent.py", "worker.terminate()", PYTHON, "worker.py"], ["watching", "serving"])
    kill(keeper_of(job))
    eventually(lambda: client.job(job.id).state == "lost")
    client.stop(job.id, grace=LONG)
    assert_drained()


def test_where_handlers_do_not_show_a_process_that_has_just_ended_has_none(monkeypatch):
    monkeypatch.setattr(tree_stop, "backend", portable)
    stop = tree_stop.TreeStop(None, signal.SIGTERM, LONG, on_terminal=True)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
        seen = eventually(lambda: (found := portable.process(child.pid)).name == "cat" and found)
        assert stop._handles(seen)
    assert not stop._handles(seen)
