import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support.commands import BIN, need
from tests.support.processes import eventually, gate, is_listening, kill_supervisor
from tests.support.services import declare, fetch, lines_of

PATIENT = f"trap 'echo signalled' TERM; echo up; {gate()}"


def test_a_stop_command_takes_the_place_of_the_signal(client):
    command = "echo $A $PROCKEEP_HOOK_PID; touch go"
    job = client.start(PATIENT, name="a", env={"A": "mine"}, until="up", stop_command=command, stop_grace=100).job
    assert (client.stop("a").jobs[0].exit_code, client.read("a").output) == (0, "up\n")
    assert client.wait("a.stop_command").output == f"mine {job.pid}\n"


@pytest.mark.parametrize(("command", "ending"), [("exit 1", "SIGTERM"), (["no-such"], "SIGTERM"), ("true", "SIGKILL")])
def test_the_signal_follows_a_command_that_fails_and_kill_one_that_does_nothing(client, command, ending):
    client.start(["sleep", "600"], name="a", stop_command=command, stop_grace=1 if command == "true" else 100)
    assert client.stop("a").jobs[0].signal == ending
    assert client.wait("a.stop_command").job.failed == (command != "true")


def test_a_chosen_signal_passes_the_command_over(client):
    client.start(["sleep", "600"], name="a", stop_command="true")
    assert client.stop("a", signal="INT").jobs[0].signal == "SIGINT"
    assert [job.name for job in client.history().jobs] == ["a"]


@pytest.mark.own_home
def test_it_runs_once_across_a_killed_supervisor(client):
    command = f"echo ran >> runs; {gate('proceed')}; exit 1"
    client.start(["sleep", "600"], name="a", stop_command=command, stop_grace=100)
    with ThreadPoolExecutor() as threads:
        stop = threads.submit(client.stop, "a")
        eventually(lambda: lines_of("runs"))
        kill_supervisor(client)
        Path("proceed").touch()
    assert (stop.result().jobs[0].signal, lines_of("runs")) == ("SIGTERM", ["ran"])


@pytest.mark.parametrize("daemonize", ["no", "yes"])
def test_redis_is_ready_even_as_a_daemon_and_saves_on_its_way_out(client, workspace, daemonize):
    program = shutil.copy(need("redis-server"), workspace)  # macOS would lose a daemon that is a system program
    server = f"{program} --port $PORT --bind 127.0.0.1 --set-proc-title no --pidfile pid"
    keys = {"port": "auto", "ready": {"port": "own"}, "stop_command": "redis-cli -p $PORT shutdown save"}
    declare(db={"command": f"{server} --daemonize {daemonize}", "stop_grace": 100, **keys})
    (job,) = client.up().jobs
    assert (job.ready, [each.id for each in client.up().jobs]) == (True, [job.id])
    (job,) = client.down().jobs
    assert (job.exit_code, job.ready, is_listening(job.port)) == (0, False, False)
    assert (workspace / "dump.rdb").exists()
    client.wait("db.stop_command")


SLOW_WORK = f"""
import os, subprocess
def work():
    open("begun", "w").close()
    subprocess.run(["sh", "-c", "{gate()}; touch finished"], check=True)
def app(environ, respond):
    work()
    respond("200 OK", [])
    return [b"whole"]
if "BROKER" in os.environ:
    import celery
    tasks = celery.Celery(broker=os.environ["BROKER"])
    tasks.task(name="work")(work)
"""


def stop_in_mid_work(client, name, draining):
    eventually(Path("begun").exists, 90)
    with ThreadPoolExecutor() as threads:
        stop = threads.submit(client.stop, name, grace=100)
        assert client.wait(name, until=draining, cursor="start").reason == "matched"
        Path("go").touch()
    assert (stop.result().jobs[0].exit_code, Path("finished").exists()) == (0, True)


@pytest.mark.exhaustive
def test_gunicorn_finishes_its_request(client, workspace):
    (workspace / "slow.py").write_text(SLOW_WORK)
    declare(web={"command": f"{BIN}/gunicorn -b 127.0.0.1:$PORT slow:app", "port": "auto", "ready": {"port": "own"}})
    with ThreadPoolExecutor() as threads:
        answer = threads.submit(fetch, client.up().jobs[0].url)
        stop_in_mid_work(client, "web", "Handling signal: term")
    assert answer.result() == "whole"


@pytest.mark.exhaustive
def test_celery_finishes_its_task(client, workspace):
    (workspace / "slow.py").write_text(SLOW_WORK)
    env, celery = {"BROKER": "redis://127.0.0.1:${services.db.port}"}, f"{BIN}/celery -A slow.tasks"
    declare(
        db={
            "command": f"{need('redis-server')} --port $PORT --bind 127.0.0.1",
            "port": "auto",
            "ready": {"port": "own"},
        },
        worker={"command": f"{celery} worker -c 2 --without-mingle", "env": env, "depends_on": ["db"]},
        call={"command": f"{celery} call work", "env": env, "depends_on": ["db"]},
    )
    client.up()
    stop_in_mid_work(client, "worker", "Warm shutdown")
