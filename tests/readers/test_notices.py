import json
import os
import re
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from prockeep import Client, ProckeepError
from prockeep.builds import own_build
from prockeep.model.caller import Caller
from prockeep.model.protocol import Envelope
from tests.support.commands import refused
from tests.support.processes import eventually, gate, kill, kill_supervisor
from tests.support.stores import overwrite_page

STACK = """
[services.redis]
command = "exec sleep 600"
[services.api]
command = "exec sleep 600"
depends_on = ["redis"]
"""


def crash(client, name, number=signal.SIGSEGV):
    job = client.job(name)
    os.kill(job.pid, number)
    eventually(lambda: client.job(job.id).crashes > job.crashes)
    return job.id


def told(reader):
    return [(notice.kind, notice.job) for notice in reader.ps().notices]


def notices_in(reply):
    return [line for line in reply.splitlines() if line.startswith("! ")]


@pytest.mark.own_home
@pytest.mark.exhaustive
def test_u1_two_agents_are_each_told_once_though_their_servers_and_the_supervisor_die(
    mcp, client, workspace, monkeypatch
):
    def agent(session):
        monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", session) if session else monkeypatch.delenv(
            "CLAUDE_CODE_SESSION_ID"
        )
        return mcp("prockeep", "mcp", "--brief")

    def kill_all():
        for server in servers:
            kill(server.pid)
        kill_supervisor(client)
        return [agent("first-session"), agent(None)]  # the second is known by its client's process

    (workspace / "prockeep.toml").write_text(STACK)
    servers = [agent("first-session"), agent(None)]
    servers[0].text("manage", action="up")
    servers[1].text("status")
    redis = crash(client, "redis")
    servers = kill_all()
    for server in servers:
        first, *later = (server.text("run", command="true") for _ in range(12))
        assert re.match(rf"! {redis} redis: killed by SIGSEGV \S+ ago; api depends on it\nj\d+: exited 0", first)
        assert notices_in("\n".join(later)) == []
    servers = kill_all()
    for server in servers:
        briefing = server.text("status")
        assert (notices_in(briefing), bool(re.search(rf"redis +{redis} +killed by SIGSEGV", briefing))) == ([], True)


def test_who_is_told_of_what(client, new_reader, tmp_path):
    starter, beside, elsewhere = new_reader(), new_reader(), new_reader(workspace=tmp_path)
    passes, fails, stopped = (starter.start(f"{gate()}; {end}").job.id for end in ("true", "exit 3", "sleep 600"))
    run, own_stop = starter.run(f"{gate()}; exit 4", max_wait=0).job.id, starter.start("sleep 600", name="x").job.id
    replacement = starter.start("sleep 601", name="x", replace=True)
    client.run("touch go; exit 5")
    client.wait([passes, fails, run], return_when="all")
    client.stop(stopped)
    assert (client.job(own_stop).state, replacement.notices) == ("stopped", [])
    assert told(starter) == [("failed", fails), ("failed", run), ("ended", passes), ("ended", stopped)]
    assert told(beside) == [("failed", fails)]
    assert (told(elsewhere), told(new_reader()), told(starter), told(beside), told(client)) == ([],) * 5


def test_a_reply_about_the_job_itself_is_enough(reader, workspace):
    assert reader.run("exit 1").notices == []
    awaited, asked = (reader.start(f"{gate(name)}; exit 1").job.id for name in "ab")
    (workspace / "a").touch()
    assert reader.wait(awaited).notices == []
    Client().run(f"touch b; prockeep wait {asked}")
    assert (reader.why(asked).notices, told(reader)) == ([], [])


def test_a_refusal_carries_notices(client, reader):
    client.wait(job := client.start("exit 1").job.id)
    with pytest.raises(ProckeepError) as caught:
        reader.send(job, "hello")
    assert [(each["kind"], each["job"]) for each in caught.value.to_json()["notices"]] == [("failed", job)]
    assert told(reader) == []


def test_a_crash_loop_is_one_line_and_so_is_its_end(client, reader, workspace):
    job = client.start("[ -e mended ] && exec sleep 600; exit 3", name="x", restart="always", max_backoff=0).job.id
    eventually(lambda: client.job(job).attempt > 30)
    (notice,) = reader.ps().notices
    assert re.fullmatch(rf"{job} x: in a crash loop, \d\d+ early endings in a row; the last exited 3 .*", notice.text)
    attempt = client.job(job).attempt
    eventually(lambda: client.job(job).attempt > attempt + 5)
    assert told(reader) == []
    (workspace / "mended").touch()
    assert [each.kind for each in reader.notices(wait=True, max_wait=30).notices] == ["recovered"]
    assert told(reader) == []


def test_u5_a_crash_that_has_healed_is_still_told_listed_and_counted(client, reader, workspace):
    (workspace / "prockeep.toml").write_text("""
        [services.db]
        command = "echo up; exec sleep 600"
        ready.pattern = "up"
        restart = "on-failure"
        max_backoff = 0
    """)
    client.up()
    for _ in range(2):
        job = crash(client, "db")
        client.wait("db", until_ready=True)
    (notice,) = reader.ps().notices
    assert re.fullmatch(r".* killed by SIGSEGV \S+ ago, with 2 crashes in all; recovered, and is ready", notice.text)
    assert (client.history(failed=True).jobs, [each.id for each in client.history(crashed=True).jobs]) == ([], [job])
    assert [(each.name, each.crashes) for each in client.status().services] == [("db", 2)]


def test_a_dead_service_that_someone_else_brings_up_has_recovered(client, new_reader, workspace):
    (workspace / "prockeep.toml").write_text(STACK)
    mender, other = new_reader(), new_reader()
    mender.up()
    dead = crash(client, "redis")
    assert told(mender) == told(other) == [("failed", dead)]
    new = mender.up().jobs[0].id
    assert [(each.kind, each.job) for each in other.notices(wait=True, max_wait=30).notices] == [("recovered", new)]
    assert told(mender) == told(other) == []


def test_a_stop_does_not_hide_the_crash_before_it(client, reader):
    job = client.start("read x; exit 3", restart="on-failure").job.id
    client.send(job, "", max_wait=0)
    eventually(lambda: client.job(job).crashes)
    client.stop(job)
    (notice,) = reader.ps().notices
    assert re.match(rf"{job}: exited 3 \S+ ago, then stopped by Python", notice.text)


def test_an_unhealthy_service_is_told(client, reader, workspace):
    health = 'health = { command = "test -e well", interval = 0.05, failures = 1 }'
    (workspace / "prockeep.toml").write_text(f'[services.db]\ncommand = "exec sleep 600"\n{health}')
    (workspace / "well").touch()
    job = client.up().jobs[0].id
    (workspace / "well").unlink()
    (notice,) = reader.notices(wait=True, max_wait=30).notices
    assert (notice.kind, notice.job, "unhealthy by its health check" in notice.text) == ("unhealthy", job, True)


def test_many_notices_fold_into_five_and_every_failure_is_named(client, reader):
    jobs = [reader.start(["sh", "-c", f"read x; exit {number % 2}"]).job.id for number in range(40)]
    for job in jobs:
        client.send(job, "", until="never")
    first, second, third = (reader.ps().notices for _ in range(3))
    assert (len(first), len(second), third) == (5, 4, [])
    assert first[-1].text.endswith("20 more ended with no failure, 4 more come with the next reply")
    assert [job for each in first + second for job in each.jobs or [each.job]] == jobs[1::2]


def test_calls_at_the_same_time_tell_it_once(client, reader, workspace):
    with ThreadPoolExecutor(8) as threads:
        awaited = reader.start(f"{gate()}; exit 1").job.id
        calls = [threads.submit(reader.run, f"touch in{number}; {gate('out')}") for number in range(6)]
        eventually(lambda: len(list(workspace.glob("in*"))) == 6)
        (workspace / "go").touch()
        client.wait(awaited)
        (workspace / "out").touch()
        assert [each.job for call in calls for each in call.result().notices] == [awaited]


def test_an_answer_that_is_lost_loses_no_notice(client, cli, home, workspace):
    cli("ps", "--reader", name := workspace.parent.name)
    client.wait(job := client.start("exit 1").job.id)
    request = Envelope("ps", "1", {}, Caller(str(workspace), reader=name), is_read=True)
    with socket.socket(socket.AF_UNIX) as connection:  # a client that dies with the answer in its hands
        connection.connect(str(home / "supervisor.sock"))
        connection.sendall(request.encode(own_build()))
        assert job.encode() in connection.recv(1 << 16)
    with open("/dev/full", "w") as full:
        assert subprocess.run(["prockeep", "--brief", "--reader", name, "ps"], stdout=full).returncode == 2
        assert subprocess.run(["prockeep", "--reader", name, "ps"], stderr=full).returncode == 0
    assert [each["job"] for each in cli.json("ps", "--reader", name)["notices"]] == [job]
    assert "notices" not in cli.json("ps", "--reader", name)


def test_a_run_whose_caller_is_killed_ends_in_a_notice(client, cli, workspace):
    script = f"kill -KILL $(cat caller); {gate()}; echo result; exit 3"  # at once, so in the first half of the call
    caller = cli.spawn("-c", f"echo $$ > caller; exec prockeep --brief run --name slow -c '{script}'", program="sh")
    assert caller.wait(60) == -signal.SIGKILL
    (workspace / "go").touch()
    client.wait("slow")
    waiter = cli.spawn("--brief", "notices", "--wait")
    assert re.fullmatch(rb"! j\d+ slow: exited 3 \S+ ago\n", waiter.communicate(timeout=60)[0])
    assert (waiter.returncode, cli("notices", status=1).out) == (0, "")
    assert cli("--brief", "wait", "slow", status=3).out.endswith("\nresult\n")


def test_a_cancelled_mcp_call_loses_no_notice(client, cli, workspace):
    server = cli.spawn("mcp", "--brief", "--reader", workspace.parent.name, stdin=subprocess.PIPE, bufsize=0)

    def send(method, number=None, **params):
        message = {"jsonrpc": "2.0", "method": method, "params": params} | ({"id": number} if number else {})
        server.stdin.write(json.dumps(message).encode() + b"\n")

    def answer(number):
        return next(each for each in map(json.loads, server.stdout) if each.get("id") == number)["result"]

    def notices(number):
        send("tools/call", number, name="history", arguments={})
        return len(notices_in(answer(number)["content"][0]["text"]))

    send("initialize", 1, protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "test", "version": "1"})
    answer(1)
    send("notifications/initialized")
    send("tools/call", 2, name="run", arguments={"command": "touch began; sleep 600"})
    eventually((workspace / "began").exists)
    client.wait(client.start("exit 1").job.id)
    send("notifications/cancelled", requestId=2)
    assert notices(3) == 1
    send("notifications/cancelled", requestId=3)  # it has crossed the answer, which the client drops
    assert (notices(4), notices(5)) == (1, 0)


def test_a_job_that_calls_prockeep_does_not_use_up_its_starters_notices(client, monkeypatch, workspace):
    monkeypatch.setenv("PROCKEEP_READER", workspace.parent.name)
    (reader := Client()).ps()
    client.wait(job := client.start("exit 1").job.id)
    assert [each.job for each in reader.run("prockeep ps").notices] == [job]


@pytest.mark.own_home
@pytest.mark.exhaustive
def test_an_old_reader_expires_and_others_survive_a_repair(client, new_reader, configure, home):
    old = new_reader()
    job = old.start("echo shown; sleep 600", until="shown").job.id
    client.daemon("stop")
    overwrite_page(home, of_table="screens")
    assert client.repair().damaged_file
    assert old.wait(job, max_wait=0).output == ""
    configure('[retention]\nmax_age = "1ms"\n')
    client.prune()
    assert old.wait(job, max_wait=0).output == "shown\n"


@pytest.mark.parametrize("name", ["", "a b", "../x", "x" * 129, "a\nb"])
def test_a_bad_name_is_refused(name):
    with refused("bad_argument", "reader"):
        Client(reader=name)


def test_a2_each_codex_thread_is_a_reader_that_its_shell_shares(mcp, client, cli, monkeypatch):
    session, threads = mcp("prockeep", "mcp", "--brief"), [os.urandom(8).hex() for _ in range(2)]

    def status(thread):
        return notices_in(session.raw("status", meta={"threadId": thread}).content[0].text)

    client.start("exec sleep 600", name="db")
    assert list(map(status, threads)) == [[], []]
    crash(client, "db")
    assert (len(status(threads[0])), status(threads[0])) == (1, [])
    monkeypatch.setenv("CODEX_THREAD_ID", threads[1])
    assert (len(notices_in(cli("--brief", "ps").out)), status(threads[1])) == (1, [])


@pytest.mark.parametrize("has_session", [True, False])
def test_a4_a_job_does_not_take_its_agents_notices(cli, client, monkeypatch, has_session):
    if has_session:
        monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", os.urandom(8).hex())
    cli("--brief", "start", "--name", "db", "--", "sleep", "600")
    crash(client, "db")
    assert notices_in(client.run("prockeep --brief ps; true").output) == []
    assert len(notices_in(cli("--brief", "ps").out)) == 1
