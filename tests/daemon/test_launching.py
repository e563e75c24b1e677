import os
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest

from prockeep import Client
from tests.support.commands import refused
from tests.support.processes import eventually, gate, is_alive, kill_supervisor


def test_a_name_is_started_once(client):
    with ThreadPoolExecutor(8) as threads:
        replies = list(threads.map(lambda _: client.start("echo up; sleep 60", name="web", until="up"), range(8)))
    assert sorted(reply.reason for reply in replies) == ["matched"] + ["reused"] * 7
    assert len({reply.job.pid for reply in replies}) == 1
    with refused("name_in_use", replies[0].job.id, "replace"):
        client.start("sleep 61", name="web")
    with refused("not_found", "left alone"):
        client.start(["no-such-program"], name="web", replace=True)
    new = client.start("sleep 61", name="web", replace=True).job
    assert (is_alive(replies[0].job.pid), client.status("web").job.id) == (False, new.id)


def test_references_and_workspaces(client, workspace, tmp_path):
    job = client.start("sleep 60", name="web").job
    (workspace / "deep").mkdir()
    os.chdir("deep")
    assert client.status("web").job.id == client.status(f"pid:{job.pid}").job.id == job.id
    other = Client(workspace=tmp_path)
    assert (other.ps().jobs, other.ps().elsewhere, other.stop(all=True).jobs) == ([], 1, [])
    assert other.status(job.id).job.live
    with refused("not_found", job.id, str(workspace)):
        other.status("web")
    with refused("not_found", "did you mean web?"):
        client.status("wbe")
    with refused("bad_argument", f"j{job.pid}", f"pid:{job.pid}"):
        client.status(job.pid)


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"cwd": "nowhere"}, "not_found"),
        ({"env_file": "nowhere"}, "not_found"),
        ({"after": "nothing"}, "not_found"),
        ({"until": "("}, "bad_argument"),
        ({"name": "j7"}, "bad_argument"),
        ({"name": "a b"}, "bad_argument"),
        ({"env": ["NO_VALUE"]}, "bad_argument"),
        ({"timeout": "soon"}, "bad_argument"),
        ({"timeout": float("nan")}, "bad_argument"),
        ({"rows": 0}, "bad_argument"),
        ({"retries": 1, "restart": "always"}, "bad_argument"),
        ({"args": ["a\0b"]}, "bad_argument"),
        ({"timeuot": 1}, "bad_argument"),
        ({"stdin": "x" * (33 << 20)}, "too_large"),
        ({"until": "x" * 20_000}, "too_large"),
    ],
    ids=lambda each: each if isinstance(each, str) else next(iter(each)),
)
def test_bad_input_changes_nothing(client, options, code):
    with refused(code):
        client.run("touch ran", **options)
    assert (client.history().jobs, os.path.exists("ran")) == ([], False)


def test_a_bad_cursor_is_refused(client):
    one, two = client.run("echo one"), client.run("true")
    for cursor in ("nonsense", one.cursor, two.cursor[:-1]):
        with refused("bad_argument", "cursor"):
            client.logs(two.job.id, cursor=cursor)


def test_a_program_that_cannot_start(client, workspace):
    (workspace / "plain").write_text("text")
    (workspace / "crlf").write_text("#!/bin/sh\r\necho hi\r\n")
    (workspace / "crlf").chmod(0o755)
    for program, status, word in (
        ("no-such-program", 127, "PATH"),
        ("./plain", 126, "executable"),
        ("./crlf", 127, "CRLF"),
    ):
        job = client.run([program], retries=2).job
        assert (job.state, job.exit_status, job.pid, word in job.error) == ("failed_to_start", status, None, True)


def test_arguments_meet_no_shell(client):
    words = ["$(touch ran)", "; touch ran", "*", "a b", "", os.fsdecode(b"\xff")]
    reply = client.run("printf", args=["<%s>", *words])
    assert b"".join(client.iter_output(reply.job.id, raw=True)) == b"<$(touch ran)><; touch ran><*><a b><><\xff>"
    assert not os.path.exists("ran")


def test_a_folder_whose_name_is_no_utf8(client, workspace):
    os.mkdir(folder := os.fsdecode(os.fsencode(workspace) + b"/caf\xe9"))
    job = client.run("pwd", workspace=folder).job
    assert (job.cwd, [each.id for each in client.history(workspace=folder).jobs]) == (folder, [job.id])


def test_retries_are_attempts_of_one_job(client):
    reply = client.run("cat; echo . >> count; [ $(wc -l < count) = 3 ]", retries=5, backoff=1.5, stdin="in\n")
    assert (reply.job.exit_code, reply.job.attempt, reply.output) == (0, 3, "in\n" * 3)
    attempts = client.status(reply.job.id).attempts
    assert [(each.exit_code, each.first_line) for each in attempts] == [(1, 1), (1, 2), (0, 3)]
    waited = datetime.fromisoformat(attempts[2].started_at) - datetime.fromisoformat(attempts[1].ended_at)
    assert waited.total_seconds() >= 1.49
    assert client.logs(reply.job.id, attempt=2).output == "in\n"


@pytest.mark.own_home
def test_retries_go_on_across_a_crash_and_end_leftovers_first(client):
    job = client.start("sleep 60 & echo $!; sleep 60", timeout=1, retries=2, backoff=1).job.id
    eventually(lambda: client.status(job).job.state == "backoff")
    kill_supervisor(client)
    ended = client.wait(job).job
    assert (ended.state, ended.attempt) == ("timed_out", 3)
    assert [is_alive(int(pid)) for pid in client.logs(job).output.split()] == [False] * 3


def test_leftovers_end_before_the_next_attempt(client):
    reply = client.run("kill -0 $(cat pid 2>&-) 2>/dev/null && echo alive; sleep 60 & echo $! > pid; exit 1", retries=1)
    assert (reply.job.attempt, reply.output) == (2, "")


def test_a_stop_is_never_retried(client):
    running, waiting = client.start("sleep 60", restart="always").job, client.start("exit 1", retries=9, backoff=60).job
    eventually(lambda: client.status(waiting.id).job.state == "backoff")
    assert [job.state for job in client.stop([running.id, waiting.id]).jobs] == ["stopped", "stopped"]


def test_a_crash_loop_is_plain_to_see(client, cli):
    job = client.start("exit 3", restart="on-failure", backoff=0.1).job.id
    eventually(lambda: client.status(job).job.crash_loop)
    assert "crash loop" in cli("ps").out
    assert "exited with code 3" in cli("status", job).out


def test_restart_keeps_the_id_and_says_whose_environment_it_used(client, monkeypatch):
    monkeypatch.setenv("V", "first")
    job = client.start("echo $V; sleep 60", until=".").job
    monkeypatch.setenv("V", "second")
    own = client.restart(job.id, until=".")
    fresh = client.restart(job.id, until=".", fresh_env=True)
    client.stop(job.id)
    monkeypatch.setenv("V", "third")
    ended = client.restart(job.id, until=".")
    seen = [(reply.job.id, reply.job.attempt, reply.environment, reply.output) for reply in (own, fresh, ended)]
    assert seen == [(job.id, 2, "own", "first\n"), (job.id, 3, "caller", "second\n"), (job.id, 4, "caller", "third\n")]
    assert not is_alive(job.pid)


@pytest.mark.own_home
def test_a_queue_runs_its_jobs_in_order_n_at_a_time_across_a_crash(client, configure, workspace):
    configure("[queues]\nbuild = 2\n")
    jobs = [client.start(gate(f"go{number}"), queue="build").job for number in range(4)]
    unlisted = [client.start("sleep 60", queue="other").job for _ in range(2)]
    assert [job.state for job in jobs + unlisted] == ["running", "running", "queued", "queued", "running", "queued"]
    kill_supervisor(client)
    (workspace / "go1").touch()
    eventually(lambda: client.status(jobs[2].id).job.state == "running")
    assert [client.status(job.id).job.state for job in jobs] == ["running", "exited", "running", "queued"]
    assert client.stop(all=True).jobs[2].pid is None


def test_after_waits_for_success(client, workspace):
    good, bad = client.start(gate(), name="good").job, client.start(f"{gate()}; exit 2").job
    next_one, never = client.start("echo ran", after="good").job, client.start("echo ran", after=[good.id, bad.id]).job
    assert next_one.state == never.state == "queued"
    assert client.status(next_one.id).why.cause == f"it is queued, and waits for {good.id}"
    (workspace / "go").touch()
    assert client.wait(next_one.id).output == "ran\n"
    failed = client.wait(never.id).job
    assert (failed.state, f"{bad.id}, which exited with code 2" in failed.error) == ("failed_to_start", True)


def test_a_name_means_its_live_holder_before_a_newer_namesake(client):
    older = client.run("test -e again && exec sleep 60; touch again", name="twin").job.id
    newer = client.run("true", name="twin").job.id
    assert client.job("twin").id == newer
    client.restart(older)
    assert (client.job("twin").id, client.job("twin").state) == (older, "running")


def test_a_mistyped_workspace_runs_nothing(client, workspace):
    with refused("not_found", "typo"):
        client.run("touch ran", workspace=workspace / "typo")
    assert not (workspace / "ran").exists()


def test_why_names_the_crash_that_a_job_healed_from(client):
    job = client.start("test -e again || { touch again; exit 3; }; echo up; sleep 60", restart="always", until="up").job
    assert client.why(job.id).cause.endswith("; attempt 1 exited with code 3")
