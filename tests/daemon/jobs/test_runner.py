from datetime import datetime

import pytest

from tests.support.processes import eventually, is_alive, kill_supervisor
from tests.support.systems import IS_PORTABLE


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
    # With no subreaper, it is PID 1 that reaps a leftover, and that may take its time.
    look = "ps -o stat= -p $(cat pid 2>&-) 2>&- | grep -qv Z" if IS_PORTABLE else "kill -0 $(cat pid 2>&-) 2>/dev/null"
    reply = client.run(f"{look} && echo alive; sleep 60 & echo $! > pid; exit 1", retries=1)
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
