"""Files of a home, or the installation, vanish under a running supervisor."""

import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.support.commands import python_path_with, refused
from tests.support.installs import Installation
from tests.support.processes import eventually, gate, is_alive, kill_supervisor, marked

pytestmark = pytest.mark.own_home

ECHO = "echo up; while read x; do echo got $x; done; exit 7"


def delete(home, *patterns):
    paths = [path for pattern in patterns for path in home.glob(pattern)]
    assert paths
    for path in paths:
        shutil.rmtree(path) if path.is_dir() else path.unlink()


@pytest.mark.parametrize(
    "patterns",
    [
        "supervisor.sock",
        "supervisor.lock",
        "supervisor.*",
        "prockeep.db-wal",
        "prockeep.db-*",
        "live",
        "live/*/keeper.sock",
        "live/*/spool.*",
        "live/*/report live/*.json",
    ],
)
@pytest.mark.exhaustive
def test_nothing_is_lost_with_a_deleted_file(client, home, patterns):
    earlier, job = client.run("echo history").job, client.start(ECHO, until="up", env={"KEPT": "1"}).job
    delete(home, *patterns.split())
    assert client.send(job.id, "a", until="got").output == "got a\n"
    assert client.run("echo new").output == "new\n"
    eventually((home / "live" / f"{job.id}.json").exists)
    kill_supervisor(client)
    ended = client.send(job.id, "b", eof=True, until="never").job
    assert (ended.exit_code, ended.pid, client.logs(job.id).output) == (7, job.pid, "up\ngot a\ngot b\n")
    assert (client.logs(earlier.id).output, client.doctor().ok) == ("history\n", True)


def test_a_supervisor_with_no_socket_is_seen_and_can_be_stopped(client, home):
    pid = client.daemon("start").pid
    delete(home, "supervisor.sock")
    assert client.daemon().pid == pid
    delete(home, "supervisor.sock")
    client.daemon("stop")
    eventually(lambda: not is_alive(pid))


@pytest.mark.parametrize("pattern", ["live", "live/*/keeper.sock"])
def test_a_keeper_mends_its_files_while_no_supervisor_runs(client, home, pattern):
    job = client.start(ECHO, until="up").job
    client.daemon("stop")
    delete(home, pattern)
    ended = client.send(job.id, "a", eof=True, until="never")
    assert (ended.job.exit_code, ended.output) == (7, "got a\n")


def test_a_job_outlives_commits_that_are_lost_with_the_wal(client, home, workspace):
    job = client.start(f"[ -e again ] || exit; {ECHO}", until="never").job
    client.daemon("stop")
    before = (home / "prockeep.db").read_bytes()
    (workspace / "again").touch()
    again = client.restart(job.id, until="up").job
    client.daemon("stop")
    (home / "prockeep.db").write_bytes(before)
    ended = client.send(job.id, "a", eof=True, until="never").job
    assert (ended.attempt, ended.pid, ended.exit_code) == (2, again.pid, 7)


def damage_the_only_chunk(client, home):
    client.daemon("stop")
    with closing(sqlite3.connect(home / "prockeep.db")) as db, db:
        ((body,),) = db.execute("SELECT body FROM bodies")
        db.execute("UPDATE bodies SET body = ?", [body.replace(b"up", b"Up")])


@pytest.mark.parametrize("pty", [False, pytest.param(True, marks=pytest.mark.exhaustive)])
def test_a_damaged_chunk_is_named_and_its_job_still_stops(client, home, pty):
    job = client.start(ECHO, until="up", pty=pty).job
    damage_the_only_chunk(client, home)
    assert client.stop(job.id).jobs[0].state == "stopped"
    eventually(lambda: not client.job(job.id).live)
    assert [event.detail["reason"] for event in client.events(job.id).events if event.kind == "gap"] == [
        "damaged chunk"
    ]
    assert [each.check for each in client.doctor().checks if not each.ok] == ["database"]
    assert client.repair().saved == [job.id]


@pytest.mark.exhaustive
def test_a_screen_names_damage_and_then_its_gap(client, cli, home):
    job = client.start(ECHO, until="up", pty=True).job
    damage_the_only_chunk(client, home)
    with refused("corrupt_database", "prockeep repair"):
        client.screen(job.id)
    client.repair()
    assert client.screen(job.id).dropped_bytes == len("up\r\n")
    assert b"4 bytes" in cli("screen", job.id).stderr and b"4 bytes" in cli("--brief", "screen", job.id).stdout


def test_a_spool_that_is_cut_short_is_one_gap(client, home, workspace):
    job = client.start(f"{gate()}; {ECHO}").job
    spool = home / "live" / f"{job.id}.1" / "spool.0"
    client.daemon("stop")
    (workspace / "go").touch()
    eventually(lambda: spool.exists() and b"up" in spool.read_bytes())
    os.truncate(spool, 5)
    assert [client.send(job.id, text, until="got").output for text in "ab"] == ["got a\n", "got b\n"]
    assert [event.kind for event in client.events(job.id).events].count("gap") == 1


def test_a_job_whose_environment_is_deleted_unseen_names_the_cure(client, home):
    job = client.start("read x; exit 1", retries=1, backoff=0).job
    client.daemon("stop")
    delete(home, "live/*.json")
    ended = client.send(job.id, "x", until="never").job
    assert (ended.state, "`restart`" in ended.error) == ("failed_to_start", True)
    assert client.restart(job.id).job.state == "running"


def test_a_changed_byte_in_a_spool_is_a_gap_and_line_numbers_hold(client, home, workspace):
    job = client.start(f"{gate()}; echo first; echo second >&2; {gate('more')}; echo third").job
    spool = home / "live" / f"{job.id}.1" / "spool.0"
    client.daemon("stop")
    (workspace / "go").touch()
    eventually(lambda: spool.exists() and b"second" in spool.read_bytes() and b"first" in spool.read_bytes())
    with open(spool, "r+b") as file:
        file.seek(file.read().index(b"second"))
        file.write(b"S")
    (workspace / "more").touch()
    reply = client.wait(job.id)
    assert (reply.job.exit_code, reply.dropped_bytes, "econd" in reply.output) == (0, len("second\n"), False)
    assert [client.search(word).matches[0].line for word in ("first", "third")] == [1, 3]


@pytest.mark.exhaustive
def test_a_supervisor_whose_installation_is_deleted_is_replaced(client, tmp_path, wheel):
    installed = Installation(tmp_path / "venv", wheel)
    job = installed.json("start", "-c", ECHO)["job"]
    old = client.daemon().pid
    assert client.ps().jobs and client.daemon().pid == old
    shutil.rmtree(tmp_path / "venv")
    assert client.run("echo hi", pty=True).output == "hi\n"
    assert (client.stop(job["id"]).jobs[0].state, is_alive(old)) == ("stopped", False)


@pytest.fixture
def faulty_keepers(cli, tmp_path):
    """Keepers raise in a function of `os` while the workspace has a file of that name."""
    (tmp_path / "sitecustomize.py").write_text(f"""
import os, sys
def faulty(real):
    def call(*arguments):
        if os.path.exists({str(tmp_path / "workspace")!r} + "/" + real.__name__):
            raise ZeroDivisionError("on purpose")
        return real(*arguments)
    return call
if "prockeep.keeper" in sys.orig_argv:
    os.pwritev, os.tcgetpgrp = faulty(os.pwritev), faulty(os.tcgetpgrp)
""")
    cli("daemon", "start", env={**os.environ, "PYTHONPATH": python_path_with(tmp_path)})
    yield (log := tmp_path / "home" / "supervisor.log")
    log.write_text("")


def test_a_fault_in_a_keeper_is_named_and_its_traceback_logged(client, faulty_keepers, workspace):
    job = client.start(f"{gate('pwritev')}; echo hi; exec sleep 60").job
    (workspace / "pwritev").touch()
    lost = client.wait(job.id).job
    assert (lost.state, "ZeroDivisionError: on purpose" in lost.error, lost.leftovers) == ("lost", True, 1)
    assert all(part in faulty_keepers.read_text() for part in ("Traceback", "spool.py", "on purpose"))


def test_a_job_outlives_a_request_that_fails_in_its_keeper(client, faulty_keepers, workspace):
    job = client.start(ECHO, pty=True, until_input=True).job
    (workspace / "tcgetpgrp").touch()
    with refused("keeper_failed", "on purpose"):
        client.send(job.id, "a")
    (workspace / "tcgetpgrp").unlink()
    assert client.send(job.id, "b").output == "got b\n"


def test_a_keeper_that_is_slow_to_leave_does_not_make_its_folder_again(client, cli, home, workspace, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("""
import os, sys, time
def write(descriptor, data, real=os.write):
    size = real(descriptor, data)
    while b'"done": true' in data and "/live/" in (folder := here()) and os.path.exists(folder):
        time.sleep(0.01)
    return size
def here():
    try:
        return os.getcwd()
    except OSError:
        return ""
if "prockeep.keeper" in sys.orig_argv:
    os.write = write
""")
    cli("daemon", "start", env={**os.environ, "PYTHONPATH": python_path_with(tmp_path)})
    client.run(["sh", "-c", "echo $PPID > keeper"])
    keeper = int((workspace / "keeper").read_text())
    eventually(lambda: not is_alive(keeper))
    eventually(lambda: os.listdir(home / "live") == [])


def test_nothing_is_made_in_the_home_after_daemon_stop_so_it_can_be_deleted_at_once(client, home, workspace):
    client.start(gate())  # with a live job, a new supervisor starts its fork server at once
    for action in ("stop", "start", "stop"):
        client.daemon(action)
    changed_at = home.stat().st_mtime_ns
    (workspace / "go").touch()
    eventually(lambda: not marked())
    assert home.stat().st_mtime_ns == changed_at
