import os
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing

import pytest

from prockeep import Client
from prockeep.model import protocol
from tests.support.commands import python_path_with, refused
from tests.support.hooks import Conversation
from tests.support.processes import eventually, gate, is_alive, keeper_of, kill, kill_supervisor, named

pytestmark = pytest.mark.own_home


def test_a_killed_keeper_makes_the_job_lost_and_its_tree_can_still_be_stopped(client, daemons):
    reply = client.start("(setsid sleep 60 & echo $!); exec sleep 60", until=r"\d")
    kill(keeper_of(reply.job))
    lost = client.wait(reply.job.id)
    assert (lost.job.state, lost.job.exit_code, lost.job.leftovers, lost.output) == ("lost", None, 2, reply.output)
    assert "keeper" in client.why(reply.job.id).cause
    assert client.stop(reply.job.id).jobs[0].state == "lost"
    assert not is_alive(int(reply.output)) and not is_alive(reply.job.pid)


def test_after_a_reboot_jobs_are_lost_and_only_resume_starts_anything(client, home, workspace):
    (workspace / "Procfile").write_text("web: echo . >> spawns; exec sleep 60\nold: exec sleep 60\n")
    client.up()
    client.down("old")
    jobs = [client.status("web").job, client.start(["sleep", "60"], restart="always", queue="q").job]
    waiting = client.start("true", queue="q").job
    client.daemon("stop")
    for job in jobs:
        kill(keeper_of(job))
        kill(job.pid)
    with closing(sqlite3.connect(home / "prockeep.db")) as db, db:
        db.execute("UPDATE jobs SET boot_id = 'an earlier boot'")
    assert client.ps().jobs == []
    assert [client.status(job.id).job.state for job in (*jobs, waiting)] == ["lost"] * 3
    client.daemon("start", resume=True)
    assert ([job.name for job in client.ps().jobs], (workspace / "spawns").read_text()) == (["web"], ".\n.\n")


def test_a_clock_that_jumps_changes_no_wait_and_no_duration(client, cli, home, tmp_path):
    """The supervisor and its keepers see a wall clock that leaps an hour, back and forth, at each look."""
    jumpy = "import itertools, time\nreal, n = time.time, itertools.count()\n"
    jumpy += "time.time = lambda: real() + 3600 * (next(n) % 3 - 1)\n"
    (tmp_path / "sitecustomize.py").write_text(jumpy)
    cli("daemon", "start", env={**os.environ, "PYTHONPATH": python_path_with(tmp_path)})
    job = client.run("echo a; sleep .3; echo b", timeout=30).job
    assert (job.exit_code, 0.3 <= job.duration_s < 30, client.logs(job.id).output) == (0, True, "a\nb\n")
    retried = client.run("exit 1", retries=2, backoff=1, max_wait=30).job
    assert (retried.state, retried.attempt) == ("exited", 3)


def test_clients_give_up_on_a_frozen_supervisor_and_jobs_run_on(client, monkeypatch, workspace):
    job, pid = client.start(f"{gate()}; seq 200000; touch finished").job, client.daemon().pid
    os.kill(pid, signal.SIGSTOP)
    try:
        (workspace / "go").touch()
        with monkeypatch.context() as patch, refused("daemon_unresponsive", f"kill -CONT {pid}"):
            patch.setattr(protocol, "SILENCE_LIMIT_S", 0.5)
            client.start("true", name="abandoned")
        eventually((workspace / "finished").exists)
    finally:
        os.kill(pid, signal.SIGCONT)
    assert client.wait(job.id).job.lines == 200_000
    assert client.history(name="abandoned").jobs == []


def test_a_supervisor_leaves_when_its_home_is_deleted(client, home):
    job, old = client.start(["sleep", "60"]).job, client.daemon().pid
    shutil.rmtree(home)
    new = client.start("read x; echo $x").job
    eventually(lambda: not is_alive(old))
    kill(job.pid)
    assert (new.id, client.send(new.id, "fresh", until="never").output) == ("j1", "fresh\n")


def test_a_dead_supervisor_comes_back_with_no_client(client, workspace):
    client.start(f"echo . >> runs; {gate()}; rm go; exit 1", restart="on-failure")
    kill_supervisor(client)
    (workspace / "go").touch()
    eventually(lambda: (workspace / "runs").exists() and (workspace / "runs").read_text() == ".\n.\n")


def test_an_idle_supervisor_leaves(client, configure):
    configure('[supervisor]\nidle_exit = "100ms"\n')
    client.run("true")
    eventually(lambda: not named("prockeep-daemon"))
    assert client.status("j1").job.exit_code == 0


def test_with_no_supervisor_the_spool_drops_its_oldest_and_line_numbers_hold(client, configure, workspace):
    configure('[retention]\nmax_job_size = "1MB"\n')
    job = client.start(f"printf 1; {gate()}; echo; seq 2 1000000", until="1").job
    client.daemon("stop")
    (workspace / "go").touch()
    eventually(lambda: not is_alive(job.pid))
    reply = client.wait(job.id)
    assert (reply.job.exit_code, reply.job.lines, reply.dropped_bytes > 5_000_000) == (0, 1_000_000, True)
    assert client.logs(job.id, from_line=999_990, tail=1).output == "999990\n"


@pytest.mark.parametrize("damage", ["overwritten", "cut short"])
def test_a_torn_spool_is_a_gap_and_the_file_is_kept(client, home, workspace, damage):
    job = client.start(f"{gate()}; for i in 1 2 3; do echo line$i; sleep .1; done; exit 4").job
    client.daemon("stop")
    (workspace / "go").touch()
    eventually(lambda: not named("prockeep-keeper"))
    spool = home / "live" / f"{job.id}.1" / "spool.0"
    data = spool.read_bytes()
    spool.write_bytes(b"XXXX" + data[4:] if damage == "overwritten" else data[:-3])
    reply = client.wait(job.id)
    assert (reply.job.exit_code, reply.dropped_bytes > 0, len(list(home.glob("*.damaged")))) == (4, True, 1)
    assert [event.detail["reason"] for event in client.events(job.id).events if event.kind == "gap"] == [
        "damaged spool"
    ]


@pytest.mark.parametrize("place", ["header", "schema", "output"])
@pytest.mark.exhaustive
def test_repair_keeps_the_damaged_database_and_the_live_jobs(client, home, place):
    old = client.run("seq 1000000").job
    live = client.start("echo up; read x; echo got $x; exit 7", name="live", until="up").job
    client.daemon("stop")
    with closing(sqlite3.connect(home / "prockeep.db")) as db:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    with open(home / "prockeep.db", "r+b") as file:
        data = file.read()
        of_schema = [at for at in range(0, len(data), 4096) if b"CREATE TABLE" in data[at : at + 4096]]
        for at in {"header": [0], "schema": [0, *of_schema], "output": [len(data) // 2]}[place]:
            file.seek(at)
            file.write(b"\xff" * (9000 if place == "output" else 4096))
    with refused("corrupt_database", "prockeep repair"):
        list(client.iter_output(old.id))
    repaired = client.repair()
    assert os.path.getsize(repaired.damaged_file) > 100_000
    assert repaired.saved == ([] if place == "schema" else [old.id, live.id])
    reply = client.send("live", "hi", until="never")
    assert (reply.job.pid, reply.job.exit_code, reply.output) == (live.pid, 7, "got hi\n")
    assert (client.run("true").job.id, client.repair().damaged_file) == ("j3", None)


@pytest.fixture
def small_disk(home):
    home.mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=16m,mode=700", "tmpfs", home], capture_output=True
    ).returncode:
        pytest.skip("mounting a tmpfs is not permitted here")
    yield home
    try:
        (home / "filler").unlink(missing_ok=True)
        Client().stop(all=True, grace=0)
        Client().daemon("stop")
    finally:
        subprocess.run(["umount", "--lazy", home], check=True)


def test_on_a_full_disk_a_hook_adds_nothing_and_later_records_again(client, small_disk, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    (talk := Conversation()).run("echo before")
    fill(small_disk)
    assert talk.run("echo lost; exit 1") == ""
    (small_disk / "filler").unlink()
    eventually(lambda: talk.run("echo after") or client.history().jobs[0].command[-1] == "echo after")


def test_on_a_full_disk_jobs_run_on_outcomes_are_kept_and_capture_resumes(client, small_disk, workspace):
    client.run("echo history")
    ending = client.start(f"{gate()}; seq 300000; exit 9").job
    lasting = client.start(f"{gate()}; seq 300000; touch printed; read x; echo resumed; read x").job
    fill(small_disk)
    (workspace / "go").touch()
    reply = client.wait(ending.id, max_wait=60)
    assert (reply.job.exit_code, reply.dropped_bytes > 0, reply.job.lines) == (9, True, 300_000)
    eventually((workspace / "printed").exists)
    with refused("storage_full"):
        client.run("true")
    kill_supervisor(client)
    assert client.logs("j1").output == "history\n"
    (small_disk / "filler").unlink()
    assert client.send(lasting.id, "", until="resumed", max_wait=60).reason == "matched"
    assert (client.search("resumed").matches[0].line, client.status(lasting.id).dropped_bytes > 0) == (300_001, True)


def test_a_flood_that_fills_the_disk_still_ends_with_its_exit_code(client, small_disk):
    reply = client.run("head -c 40000000 /dev/urandom | base64; echo END; exit 3", max_wait=120)
    assert (reply.job.exit_code, reply.dropped_bytes > 0) == (3, True)
    client.rm(reply.job.id)
    eventually(lambda: shutil.disk_usage(small_disk).free > 8_000_000)
    assert client.run("echo again").output == "again\n"


def fill(disk):
    subprocess.run(["dd", "if=/dev/zero", f"of={disk}/filler", "bs=4k"], capture_output=True)


def test_a_foreground_run_gets_every_byte_while_the_disk_is_full(cli, client, small_disk, workspace):
    running = cli.spawn("run", "-c", f"echo up; {gate()}; seq 1000000")
    running.stdout.readline()
    fill(small_disk)
    (workspace / "go").touch()
    assert (running.stdout.read().split() == [b"%d" % each for each in range(1, 1_000_001)], running.wait()) == (
        True,
        0,
    )


@pytest.mark.parametrize("works", [True, False])
def test_a_stop_command_runs_on_a_full_disk(client, small_disk, workspace, works):
    job = client.start(gate(), stop_command="touch go" if works else "exit 4").job
    fill(small_disk)
    stopped = client.stop(job.id)
    assert stopped.jobs[0].signal == (None if works else "SIGTERM")
    assert stopped.note == (
        None if works else f"{job.id}: SIGTERM was sent in place of its stop_command: its command exited with code 4"
    )
