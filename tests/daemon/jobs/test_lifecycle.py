import os
import signal
import subprocess

import pytest

from tests.support.commands import PYTHON, refused
from tests.support.processes import eventually, files_holding, gate, is_alive, keeper_of, kill, kill_supervisor, marked
from tests.support.systems import linux_only

on_both = pytest.mark.parametrize("pty", [False, True], ids=["pipes", "pty"])


@on_both
@pytest.mark.own_home
def test_l1_a_job_outlives_the_mcp_server_and_the_supervisor(client, mcp, pty):
    first = mcp()
    script = "for i in $(seq 30); do echo $i; sleep .1; done; read x; echo got $x; exit 7"
    job = first("start", command=script, pty=pty, until="^10$")["job"]
    kill(first.pid)
    kill_supervisor(client)
    second = mcp()
    assert [(each["id"], each["pid"]) for each in second("status")["jobs"]] == [(job["id"], job["pid"])]
    assert second("wait", job=job["id"], until="^30$")["reason"] == "matched"
    second("send", job=job["id"], text="hi")
    reply = second("wait", job=job["id"])
    assert reply["output"].splitlines() == [*map(str, range(1, 31)), *["hi"] * pty, "got hi"]
    assert (reply["job"]["state"], reply["job"]["exit_code"], reply["job"]["pid"]) == ("exited", 7, job["pid"])
    assert "adopted" in [event["kind"] for event in second("history", job=job["id"])["events"]]


@pytest.mark.own_home
def test_a_job_that_ends_with_no_supervisor_keeps_its_outcome(client, workspace):
    job = client.start(f"{gate()}; echo late; exit 9").job
    client.daemon("stop")
    (workspace / "go").touch()
    eventually(lambda: not is_alive(job.pid))
    assert not client.daemon().running
    status = client.status(job.id)
    assert (status.job.exit_code, status.tail) == (9, "late\n")


def test_l2_leftovers_do_not_delay_the_end_and_stop_ends_them(client, workspace):
    reply = client.run(f"({gate()}; echo later; exec sleep 60) & echo done")
    assert (reply.job.state, reply.job.exit_code, reply.output, reply.job.leftovers > 0) == (
        "exited",
        0,
        "done\n",
        True,
    )
    (workspace / "go").touch()
    eventually(lambda: client.logs(reply.job.id).output == "done\nlater\n")
    assert [job.id for job in client.ps().jobs] == [reply.job.id]
    (left,) = eventually(
        lambda: [each for each in client.status(reply.job.id).processes if each.command == ["sleep", "60"]]
    )
    with refused("still_running"):
        client.rm(reply.job.id)
    (stopped,) = client.stop(reply.job.id).jobs
    assert (stopped.state, stopped.exit_code, stopped.leftovers, is_alive(left.pid)) == ("exited", 0, 0, False)


def test_l3_stop_reaches_a_process_that_left_the_session(client, daemons):
    reply = client.start("(setsid sh -c 'echo $$; exec sleep 60' &); sleep 60", until=r"\d+")
    client.stop(reply.job.id)
    assert not is_alive(int(reply.output))


def test_l4_kill_follows_the_grace(client):
    job = client.start("trap '' TERM; echo up; sleep 60", until="up").job
    (stopped,) = client.stop(job.id, grace=1).jobs
    assert (stopped.state, stopped.signal, stopped.duration_s >= 1, is_alive(job.pid)) == (
        "stopped",
        "SIGKILL",
        True,
        False,
    )


def test_l5_a_signal_is_not_an_exit_code(client):
    killed, exited = client.run("echo partial; kill -KILL $$"), client.run("exit 137")
    assert (killed.job.state, killed.job.signal, killed.job.exit_code, killed.output) == (
        "killed",
        "SIGKILL",
        None,
        "partial\n",
    )
    assert (exited.job.state, exited.job.signal, exited.job.exit_code) == ("exited", None, 137)


@pytest.mark.own_home
def test_l6_a_pid_that_is_now_another_process_gets_no_signal(client, cli, home):
    job = client.start(["sleep", "60"]).job
    client.daemon("stop")
    kill(keeper_of(job))
    kill(job.pid)
    report = home / "live" / f"{job.id}.1" / "report"
    other = cli.spawn("60", program="sleep", start_new_session=True)
    report.write_text(report.read_text().replace(f"[{job.pid},", f"[{other.pid},"))
    (stopped,) = client.stop(job.id, grace=0).jobs
    assert (stopped.state, stopped.leftovers, stopped.exit_code, other.poll()) == ("lost", 0, None, None)


@pytest.mark.own_home
def test_l7_twenty_clients_at_once_share_one_supervisor(client, cli, home):
    starters = [cli.spawn("start", "--", "sleep", "60") for _ in range(20)]
    assert len({starter.communicate()[0] for starter in starters}) == len(client.ps().jobs) == 20
    assert (home / "supervisor.log").read_text().count("began") == 1


@pytest.mark.own_home
def test_l8_a_job_gets_its_callers_world_and_not_the_supervisors(cli, workspace, home):
    cli("daemon", "start", env={**os.environ, "V": "old", "ONLY": "1"})
    (other := workspace / "b").mkdir()
    inner = "echo $V ${ONLY-none} $PWD $(pwd -P) $(umask) $(ulimit -Sn) $PAGER $PYTHONUNBUFFERED"
    done = subprocess.run(
        ["sh", "-c", 'umask 027; ulimit -Sn 333; prockeep run -- env sh -c "$0"', inner],
        env={**os.environ, "V": "new", "PAGER": "less"},
        cwd=other,
        capture_output=True,
        text=True,
        stdin=subprocess.DEVNULL,
    )
    assert done.stdout == f"new none {other} {other} 0027 333 cat 1\n"


@pytest.mark.own_home
def test_l9_signals_that_the_supervisor_ignored_are_not_ignored_by_jobs(client):
    subprocess.run(["sh", "-c", "trap '' INT QUIT HUP; prockeep daemon start"], check=True, capture_output=True)
    job = client.start(["sleep", "60"], pty=True).job
    client.send(job.id, keys=["ctrl-c"], max_wait=0)
    assert client.wait(job.id).job.signal == "SIGINT"


@pytest.mark.own_home
@linux_only("signals that glibc reserves")
def test_nor_are_the_signals_that_posix_spawn_leaves_ignored(client):
    os.waitpid(os.posix_spawnp("prockeep", ["prockeep", "daemon", "start"], os.environ), 0)
    assert client.run(["grep", "^SigIgn", "/proc/self/status"]).output == f"SigIgn:\t{0:016}\n"


def test_a_child_gets_three_descriptors_a_session_and_default_signals(client):
    program = "import os, signal as s; print(os.getsid(0) == os.getpid(), s.pthread_sigmask(s.SIG_BLOCK, []))"
    assert client.run([PYTHON, "-c", program]).output == "True set()\n"
    assert client.run(["ls", "/dev/fd/"]).output.split() == ["0", "1", "2", "3"]  # the last is ls's own
    assert client.run(["grep", "-c", "^Sig[BI].*\t0*$", "/proc/self/status"]).output == "2\n"
    assert client.run("yes | head -1; echo ${PIPESTATUS[0]}").output == f"y\n{128 + signal.SIGPIPE}\n"


def test_l10_a_job_cannot_read_the_protocol_stream(mcp):
    session = mcp()
    assert session("run", command="cat; echo eof")["output"] == "eof\n"
    assert session("run", command="cat", stdin="given")["output"] == "given"


@pytest.mark.own_home
def test_l11_a_supervisor_that_a_job_started_is_not_part_of_that_job(client, workspace):
    caller = client.start(f"{gate()}; prockeep start --name inner -- sleep 60 && touch called; sleep 60").job
    client.daemon("stop")
    (workspace / "go").touch()
    eventually((workspace / "called").exists)
    supervisor, inner = client.daemon().pid, client.status("inner").job
    (stopped,) = client.stop(caller.id).jobs
    assert (stopped.state, stopped.leftovers) == ("stopped", 0)
    assert (client.daemon().pid, is_alive(inner.pid), client.status("inner").job.state) == (supervisor, True, "running")


@pytest.mark.own_home
def test_the_time_limit_holds_with_no_supervisor(client):
    job = client.start("sleep 60 & sleep 60", timeout=1).job
    client.daemon("stop")
    eventually(lambda: not marked())
    assert client.wait(job.id).job.state == "timed_out"


def test_a_stopped_process_is_woken_to_take_its_signal(client):
    job = client.start("trap 'exit 5' TERM; echo up; while :; do sleep .05; done", until="up").job
    client.signal(job.id, "STOP")
    (stopped,) = client.stop(job.id, grace=30).jobs
    assert (stopped.state, stopped.exit_code) == ("stopped", 5)


def test_status_shows_the_tree_its_ports_and_its_use(client):
    reply = client.start(f"{PYTHON} -m http.server 0 --bind 127.0.0.1 & while :; do :; done", until=r"port \d+")
    status = client.status(reply.job.id)
    assert status.ports == [int(reply.output.split("port ")[1].split()[0])]
    assert [each.ppid for each in status.processes][1:] == [reply.job.pid]
    assert status.rss_bytes > 5_000_000
    assert status.cpu_percent > 0


@pytest.mark.own_home
def test_the_environment_is_on_disk_only_while_the_job_is_live(client, home, workspace, monkeypatch):
    monkeypatch.setenv("INHERITED", "secret-inherited")
    (workspace / "vars").write_text("FILED=secret-filed\n")
    job = client.start("read x", env_file="vars").job
    assert [path.parent.name for path in files_holding(home, "secret-filed")] == ["live"]
    client.send(job.id, "secret-typed", until="never")
    eventually(lambda: os.listdir(home / "live") == [])
    assert files_holding(home, "secret-") == []
