"""In real bubblewrap, prockeep works or says what the sandbox prevents."""

import json
import os
import subprocess

import psutil
import pytest

from tests.support.commands import PYTHON, need
from tests.support.processes import eventually, gate, is_alive, marked
from tests.support.systems import bubblewrap, linux_only, seccomp_filter, unshare

pytestmark = [pytest.mark.own_home, linux_only("bubblewrap")]

WARNING = "cannot outlive this sandbox"
PIDS = "readlink /proc/self/ns/pid"


@pytest.fixture
def sandbox(home, workspace):
    """Makes the command for a sandbox. The home in it is `shared`, its `own`, or `read-only`."""
    home.mkdir(0o700)

    def make(kind, *flags):
        mount = {"shared": ["--bind", home, home], "own": ["--tmpfs", home], "read-only": []}[kind]
        mount += ["--perms", "0700", "--dir", home / "own", "--setenv", "PROCKEEP_HOME", home / "own"] * (kind == "own")
        return bubblewrap("--proc", "/proc", "--bind", workspace, workspace, *mount, *flags)

    return make


def assert_names_the_sandbox(error, *words):
    assert (error["code"], "MCP" in error["hint"], "kill" in error["hint"]) == ("sandboxed", True, False), error
    assert all(word in error["message"] for word in ("sandbox", *words)), error


def test_c7_no_form_of_a_start_reports_plain_success(cli, sandbox, workspace):
    (workspace / "Procfile").write_text("web: sleep 60\n")
    calls = ["start sleep 60", "--brief start sleep 60", "start --json sleep 60", "run --max-wait 0.1 sleep 60"]
    calls += ["restart j1", "up", "--brief up", "up --json"]
    script = "".join(f"prockeep {call} 2>&1 | tr '\\n' ' '; echo\n" for call in calls) + "prockeep --brief run true"
    *warned, finished = subprocess.check_output([*sandbox("own"), "sh", "-c", script], text=True).splitlines()
    assert [(line.count(WARNING), "MCP" in line) for line in warned] == [(1, True)] * len(calls), warned
    assert ("exited 0" in finished, "sandbox" in finished) == (True, False)


def test_c7_any_pid_namespace_that_ends_with_the_command_counts(cli):
    alone = unshare("--pid", "--fork", "--mount-proc")
    assert WARNING in cli("start", "sleep", "60", under=alone).err
    assert WARNING in cli("start", "sleep", "60", under=[*alone, "sh", "-c", '"$@"; exit', "sh"]).err
    container = [*alone, PYTHON, "-c", "import subprocess, sys; subprocess.run(sys.argv[1:])"]
    assert cli("start", "sleep", "60", under=container).err == ""


def test_doctor_explains_the_same(cli, sandbox):
    checks = {each["check"]: each for each in cli.json("doctor", under=sandbox("own"), status=1)["checks"]}
    assert [name for name, each in checks.items() if not each["ok"]] == ["sandbox"]
    assert (WARNING in checks["sandbox"]["detail"], "MCP" in checks["sandbox"]["hint"]) == (True, True)
    last = cli.json("doctor", under=sandbox("read-only"), status=1)["checks"][-1]
    assert (last["check"], "read-only" in last["detail"], "MCP" in last["hint"]) == ("sandbox", True, True)


@pytest.mark.parametrize("has_supervisor", [False, True])
@pytest.mark.parametrize(("call", "verb"), [("socket", "connect to"), ("connect", "connect to"), ("bind", "listen on")])
def test_c8_a_sandbox_that_denies_sockets(cli, client, sandbox, call, verb, has_supervisor):
    under = sandbox("shared", "--seccomp", program := seccomp_filter(call))
    if has_supervisor:
        client.daemon("start")
    with open(program):
        error = cli.json("run", "touch", "ran", under=under, pass_fds=[program], status=125)["error"]
    assert_names_the_sandbox(error, verb)
    assert not os.path.exists("ran")


@pytest.mark.parametrize("state", ["no home", "no supervisor", "supervisor"])
def test_c8_a_read_only_home(cli, client, sandbox, home, state):
    under = sandbox("read-only")
    if state == "no home":
        home.rmdir()
    else:
        client.run("echo history")
    if state == "no supervisor":
        client.daemon("stop")
    assert_names_the_sandbox(cli.json("run", "touch", "ran", under=under, status=125)["error"], "read-only")
    assert not os.path.exists("ran")
    if state != "no home":
        shown = cli("history", under=under)
        assert ("echo history" in shown.out, "sandbox" in shown.err) == (True, state == "no supervisor")


def test_history_can_be_read_where_sockets_are_denied(cli, client, sandbox):
    under = sandbox("read-only", "--seccomp", program := seccomp_filter("connect"))
    client.start("echo history; sleep 60", until="history")
    with open(program):
        header, output = cli("--brief", "logs", "j1", under=under, pass_fds=[program]).out.splitlines()
    assert ("this sandbox does not let" in header, output) == (True, "history")


@pytest.mark.parametrize("flags", [[], ["--tmpfs", "/proc"]], ids=["the machine's", "none"])
def test_a_sandbox_with_no_proc_of_its_own(cli, home, flags):
    home.mkdir()
    under = bubblewrap("--bind", home, home, *flags)
    for words in (["start", "sleep", "60"], ["daemon", "start"]):
        assert_names_the_sandbox(cli.json(*words, under=under, status=2)["error"], "/proc")


def test_a_job_stays_in_its_callers_sandbox_though_the_supervisor_is_outside(cli, client, sandbox, workspace, tmp_path):
    subprocess.run([need("git"), "init", "-q"], check=True)
    client.daemon("start")
    script = f"touch {tmp_path}/outside; {PIDS}"
    done = cli("run", "-c", script, under=[*sandbox("shared"), "sh", "-c", f'{PIDS}; "$@"', "sh"])
    callers, jobs = done.out.split()
    assert (callers == jobs, "Read-only" in done.err, (tmp_path / "outside").exists()) == (True, True, False)
    assert client.run("false").job.id == "j2"
    assert client.diff("j2", "j1").other.commit_now is None  # git was not run on the sandbox's behalf


@pytest.mark.parametrize("supervisor", ["inside", "outside"])
def test_a_job_in_a_sandbox_is_seen_and_stopped_from_outside(cli, client, sandbox, workspace, supervisor):
    under = sandbox("shared")
    if supervisor == "outside":
        client.daemon("start")
    script = f"prockeep start --name in --tied-to $$ sleep 601; prockeep start sleep 602; touch begun; {gate()}"
    command = cli.spawn(*under[1:], "sh", "-c", script, program=under[0])
    eventually((workspace / "begun").exists)
    assert client.run(PIDS).output.strip() == os.readlink("/proc/self/ns/pid")
    outer = client.start(["sleep", "600"]).job
    (process,) = client.status("in").processes
    assert psutil.Process(process.pid).cmdline() == ["sleep", "601"]
    assert client.job("in").pid == process.pid
    assert client.stop("in").jobs[0].state == "stopped"
    (workspace / "go").touch()
    command.wait()
    ended = client.wait("j2").job
    assert (ended.state, "sandbox" in ended.error, is_alive(outer.pid)) == ("lost", True, True)


def test_no_supervisor_starts_in_a_sandbox_while_jobs_live_outside(cli, client, sandbox):
    under = sandbox("shared")
    job = client.start(["sleep", "600"]).job
    client.daemon("stop")
    assert_names_the_sandbox(cli.json("run", "true", under=under, status=125)["error"], "outside")
    assert client.job(job.id).state == "running"


def test_no_job_runs_in_another_sandbox(cli, sandbox, workspace):
    under = sandbox("shared")
    first = cli.spawn(*under[1:], "prockeep", "run", "-c", f"touch begun; {gate()}", program=under[0])
    eventually((workspace / "begun").exists)
    refusal = cli("run", "--json", "true", under=under, status=125)
    assert_names_the_sandbox(json.loads(refusal.out)["error"], "another")
    (workspace / "go").touch()
    assert first.wait() == 0
    eventually(lambda: not marked())
