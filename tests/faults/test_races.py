import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psutil
import pytest

from prockeep import ProckeepError
from prockeep.keeper.protocol import MAX_QUEUED_INPUT
from tests.support.commands import refused
from tests.support.processes import eventually, gate, is_alive, keeper_of, kill_supervisor, named

# It ends only once the test says so, or of KILL.
STUBBORN = f"trap 'echo TERM' TERM; echo up; {gate()}; rm go"


@pytest.fixture
def threads():
    with ThreadPoolExecutor() as threads:
        yield threads


@contextmanager
def frozen(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def code_of(call):
    error = call.exception()
    assert error is None or isinstance(error, ProckeepError), error
    return error and error.code


@pytest.mark.own_home
def test_of_a_restart_and_an_rm_one_is_refused_and_nothing_comes_back(client, threads, workspace):
    removed = set()
    for number in range(40):
        job = client.run(f"[ -e {number} ] && exec sleep 60; touch {number}").job.id
        calls = [(client.restart, client.rm), (client.rm, client.restart)][number % 2]
        started = {call: threads.submit(call, job) for call in calls}
        outcome = code_of(started[client.restart]), code_of(started[client.rm])
        assert outcome in (("not_found", None), (None, "still_running"))
        removed |= {job} if outcome[0] else set()
    kill_supervisor(client)
    assert {job.id for job in client.ps().jobs} == {f"j{number}" for number in range(1, 41)} - removed
    assert len(client.history().jobs) == 40 - len(removed)


def test_a_stop_answers_for_its_own_attempt_and_keeps_its_grace(client, threads, workspace):
    first = client.start(STUBBORN, until="up").job
    stop = threads.submit(client.stop, first.id, grace=60)
    client.wait(first.id, until="TERM")
    assert client.restart(first.id, max_wait=0).reason == "deadline"
    (workspace / "go").touch()
    (stopped,) = stop.result().jobs
    assert (stopped.state, stopped.live, stopped.attempt, stopped.pid) == ("stopped", False, 1, first.pid)
    eventually(lambda: (job := client.job(first.id)).attempt == 2 and job.state == "running")
    assert client.logs(first.id, attempt=1).output.count("TERM") == 1
    assert [each.detail["grace_s"] for each in client.events(first.id).events if "grace_s" in each.detail] == [60, 60]


@pytest.mark.exhaustive
@pytest.mark.own_home
def test_a_stop_that_a_restart_overtakes_leaves_the_new_processes_alone(client, threads):
    used = keeper_of(client.start("sleep 600").job)
    (spare,) = eventually(lambda: [each for each in named("prockeep-keeper") if each.pid != used])
    with frozen(spare):  # it holds up the spawn, for which the stop waits
        job = client.start("sleep 600", max_wait=0).job
        stop = threads.submit(client.stop, job.id, grace=0)
        eventually(lambda: "stop_requested" in [each.kind for each in client.events(job.id).events])
        client.restart(job.id, max_wait=0)
    assert code_of(stop) is None
    eventually(lambda: client.job(job.id).state == "running")
    assert is_alive(client.job(job.id).pid)


def test_a_down_affects_only_the_services_that_it_names(client, workspace):
    (workspace / "prockeep.toml").write_text(f"""
        [services.db]
        command = "{gate()}; echo READY; sleep 60"
        ready = {{ pattern = "READY" }}
        [services.api]
        command = "sleep 60"
        depends_on = ["db"]
        [services.docs]
        command = "sleep 60"
        depends_on = ["db"]
    """)
    with refused("still_starting"):
        client.up(max_wait=0)
    client.down("docs")
    (workspace / "go").touch()
    eventually(lambda: "api" in [job.name for job in client.ps().jobs])
    client.up("api")
    assert [job.name for job in client.history().jobs] == ["api", "db"]


def test_a_run_that_reuses_a_job_leaves_its_input_alone(client, cli):
    job = client.start("cat", name="srv").job
    reply = cli.json(
        "run", "--name", "srv", "--until", "never", "--max-wait", 0.3, "-c", "cat", input=b"hi\n", status=124
    )
    assert (reply["job"]["id"], reply["reason"], "stdin unread" in reply["note"]) == (job.id, "deadline", True)
    client.send(job.id, "mine", until="mine")
    assert client.logs(job.id).output == "mine\n"


@pytest.mark.own_home
def test_a_replacement_answers_by_its_deadline_and_outlives_the_supervisor(client, workspace):
    old = client.start(STUBBORN, name="web", until="up").job
    reply = client.start(f"kill -0 {old.pid} 2>&- || echo alone; sleep 60", name="web", replace=True, max_wait=0.2)
    assert (reply.reason, reply.job.state, old.id in reply.note, is_alive(old.pid)) == (
        "deadline",
        "queued",
        True,
        True,
    )
    assert [(job.name, job.state) for job in client.ps().jobs] == [(None, "stopping"), ("web", "queued")]
    with refused("name_in_use"):
        client.restart(old.id)
    kill_supervisor(client)
    (workspace / "go").touch()
    assert client.wait("web", until="alone", max_wait=30).reason == "matched"
    assert [(job.id, job.state) for job in client.history(name="web").jobs] == [
        (reply.job.id, "running"),
        (old.id, "stopped"),
    ]


def test_a_replacement_that_is_replaced_before_it_runs_has_ended(client, threads):
    first = client.start(STUBBORN, name="web", until="up").job
    second = threads.submit(client.start, "sleep 60", name="web", replace=True)
    eventually(lambda: client.job("web").state == "queued")
    client.start("sleep 61", name="web", replace=True, max_wait=0)
    assert (second.result().reason, second.result().job.state, second.result().job.attempt) == ("ended", "stopped", 0)
    client.stop("web")
    assert client.job("web").id == first.id or not is_alive(first.pid)


@pytest.mark.parametrize("ending", ["wait", "exit"])
def test_a_restart_answers_by_its_deadline_and_then_goes_on(client, workspace, ending):
    job = client.start(f"trap '' TERM; ({gate()}) & echo $!; {ending}", until=r"\d")
    eventually(lambda: client.job(job.job.id).live == (ending == "wait"))
    reply = client.restart(job.job.id, max_wait=0.2)
    assert (reply.reason, reply.job.attempt, is_alive(int(job.output))) == ("deadline", 1, True)
    (workspace / "go").touch()
    eventually(lambda: client.job(job.job.id).attempt == 2)
    assert not is_alive(int(job.output))


def test_an_up_answers_by_its_deadline_while_an_old_service_stops(client, workspace):
    (file := workspace / "Procfile").write_text(f"old: {STUBBORN}\n")
    client.up()
    old = client.wait("old", until="up").job
    file.write_text("new: sleep 60\n")
    with refused("still_starting"):
        client.up(max_wait=0.2)
    assert is_alive(old.pid)
    (workspace / "go").touch()
    eventually(lambda: [job.name for job in client.ps().jobs] == ["new"])


def test_a_feed_waits_for_a_start_and_for_room_until_its_deadline(client, threads, workspace):
    job = client.start(f"{gate('read')}; wc -c", after=[client.start(gate()).job.id]).job.id
    with refused("not_running", "queued"):
        client.feed(job, "never", max_wait=0.1)
    patient = threads.submit(client.feed, job, b"x" * MAX_QUEUED_INPUT)
    (workspace / "go").touch()
    patient.result()
    with refused("too_large", "unread"):
        client.feed(job, b"x" * MAX_QUEUED_INPUT, max_wait=0.1)
    (workspace / "read").touch()
    client.feed(job, eof=True)
    assert int(client.wait(job).output) == MAX_QUEUED_INPUT


def test_a_suspended_keeper_holds_up_no_wait_and_no_stop(client):
    job = client.start(["cat"], pty=True, until_input=True).job
    os.kill(keeper := keeper_of(job), signal.SIGSTOP)
    eventually(lambda: psutil.Process(keeper).status() == psutil.STATUS_STOPPED)
    assert client.wait(job.id, until_input=True, max_wait=0.1).reason == "deadline"
    with refused("keeper_unresponsive", f"kill -CONT {keeper}"):
        client.send(job.id, "hi", max_wait=0)
    with refused("keeper_unresponsive", "do not send it again"):
        client.feed(job.id, "hi", max_wait=0)
    assert client.stop(job.id).jobs[0].state == "stopped"


def test_a_flood_on_a_terminal_is_never_quiet(client):
    reply = client.start(["yes"], pty=True, quiet=0.5, max_wait=2)
    assert (reply.reason, client.stop(reply.job.id).jobs[0].state) == ("deadline", "stopped")


@pytest.mark.own_home
@pytest.mark.exhaustive
def test_a_resize_and_a_stop_do_not_wait_for_the_emulator(client, workspace):
    """Each of these sequences repeats a character 65,535 times, so they take the emulator minutes in all."""
    (workspace / "slow").write_bytes(b"x\x1b[65535b" * 100_000)
    job = client.start("cat slow; touch printed; sleep 60", pty=True).job
    eventually((workspace / "printed").exists)
    assert client.resize(job.id, 30, 100).job.live
    assert (client.stop(job.id).jobs[0].state, is_alive(job.pid), client.job(job.id).state) == (
        "stopped",
        False,
        "stopping",
    )


@pytest.mark.parametrize("draft", [b"\r\x1b[2Kstep %d", b"\x1b[2K\x1b[1Gstep %d", b"\rstep %d\x1b[K"])
def test_megabytes_of_progress_leave_their_last_draft(client, workspace, draft):
    (workspace / "progress").write_bytes(b"".join(draft % number for number in range(500_000)))
    assert client.run("cat progress; echo; echo done").output == "step 499999\ndone\n"


@pytest.mark.exhaustive
def test_a_spinner_of_backspaces_does_not_hold_up_the_reply(client, workspace):
    (workspace / "spinner").write_bytes(b"|\x08/\x08-\x08" * 10_000_000)
    job = client.run("cat spinner; echo; echo done", max_wait=0).job
    eventually(lambda: not client.job(job.id).live)
    reply = client.wait(job.id, max_wait=0)
    assert (reply.output.endswith("done\n"), reply.omitted_lines) == (True, 1)


@pytest.mark.own_home
@pytest.mark.parametrize(
    "call",
    [("send", "web", "TERM", "--until", "never"), ("stop", "web", "--grace", 60), ("rm", "web", "--force")],
    ids=lambda call: call[0],
)
@pytest.mark.exhaustive
def test_a_call_that_is_repeated_after_a_crash_leaves_the_next_holder_of_the_name_alone(client, cli, workspace, call):
    old = client.start(f"exec 3<&0; cat <&3 & {STUBBORN}; kill $!", name="web", until="up")
    caller = cli.spawn(*call, "--json")
    client.wait(old.job.id, until="TERM")
    with frozen(caller):
        kill_supervisor(client)
        (workspace / "go").touch()
        heir = client.start("cat", name="web", replace=True).job
    answer = str(caller.communicate()[0])
    assert (f'"{old.job.id}"' in answer, f'"{heir.id}"' in answer) == (True, False)
    client.send(heir.id, "mine", until="mine")
    assert client.logs(heir.id).output == "mine\n"


@pytest.mark.own_home
@pytest.mark.parametrize("call", ["start", "restart"])
@pytest.mark.exhaustive
def test_a_call_that_is_repeated_after_its_job_was_removed_starts_nothing(client, cli, workspace, call):
    script = f"[ -e armed ] || exit; echo . >> spawns; {gate()}"
    for _ in range(2):
        client.run(script, name="build")
    (workspace / "armed").touch()
    arguments = ["--name", "build", "-c", script] if call == "start" else ["build"]
    caller = cli.spawn(call, "--until", "never", *arguments, "--json")
    eventually((workspace / "spawns").exists)
    with frozen(caller):
        kill_supervisor(client)
        client.rm("build", force=True)
        (workspace / "go").touch()
    assert json.loads(caller.communicate()[0])["error"]["code"] == "not_found"
    assert (workspace / "spawns").read_text() == ".\n"
