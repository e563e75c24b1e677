from tests.support.processes import is_alive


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


def test_the_brief_header_says_when_a_job_has_the_callers_environment(cli):
    cli("start", "--name", "a", "sleep", "60", under=["env", "TARGET=staging"])
    assert "environment" not in cli("--brief", "restart", "a").out
    cli("stop", "a")
    assert "it has this call's environment" in cli("--brief", "restart", "a").out.splitlines()[0]
