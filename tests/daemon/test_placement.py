"""A job runs where, and as, its own caller would run it: whoever has started the supervisor."""

import os
import shutil
import subprocess

import pytest

from tests.support.commands import PYTHON, need
from tests.support.processes import eventually, free_port, gate, is_alive, kill, kill_supervisor, named
from tests.support.systems import linux_only, unshare

pytestmark = pytest.mark.own_home

LIMITS = "ulimit -Sa; ulimit -Ha; umask; ps -o nice= -p $$"
SCHEDULING = "grep Cpus_allowed: /proc/self/status; ionice; chrt -p $$ | cut -d: -f2; cat /proc/self/oom_score_adj"
NETWORK = "readlink /proc/self/ns/net"


def after(setting):
    return ["bash", "-c", f'{setting}; exec "$@"', "bash"]


def directly(script, under=()):
    return subprocess.run([*under, "bash", "-c", script], capture_output=True, text=True, check=True).stdout


def fork_servers():
    return named("prockeep-forks")


@pytest.mark.parametrize("pty", [[], ["--pty"]], ids=["pipes", "pty"])
def test_c1_each_job_has_its_own_callers_limits(cli, client, pty):
    held_back = ["nice", "-n", "12", *after("ulimit -f 20000 -t 900 -n 300; ulimit -Ss 4000; umask 027")]

    def job(under=()):
        return cli("run", *pty, "-c", LIMITS, under=under).out.replace("\r", "")

    assert job(held_back) == directly(LIMITS, held_back) != directly(LIMITS)
    first = client.daemon("status").pid
    assert job() == directly(LIMITS)
    assert (second := client.daemon("status").pid) != first  # the database must not stay under `ulimit -f`
    assert (job(held_back), client.daemon("status").pid) == (directly(LIMITS, held_back), second)


@linux_only("CPU sets, I/O priorities and OOM scores")
@pytest.mark.parametrize("is_first", [True, False])
def test_c1_each_job_has_its_own_callers_scheduling(cli, is_first):
    held_back = ["taskset", "-c", str(min(os.sched_getaffinity(0))), "ionice", "-c3", "chrt", "-i", "0"]
    held_back += after("echo 900 >/proc/self/oom_score_adj")
    for under in ([held_back, []] if is_first else [[], held_back]) * 2:
        assert cli("run", "-c", SCHEDULING, under=under).out == directly(SCHEDULING, under)


def test_a_higher_hard_limit_than_the_supervisors_holds_for_later_attempts(cli, client, workspace):
    cli("run", "true", under=after("ulimit -n 512"))
    job = client.start(f"ulimit -Hn; {gate()}; rm go; exit 1", retries=1, backoff=0, until=r"\d").job.id
    kill(client.daemon("status").pid)
    cli("ps", under=after("ulimit -n 512"))
    (workspace / "go").touch()
    eventually(lambda: client.logs(job).output == directly("ulimit -Hn") * 2)


def test_a_file_size_limit_that_the_database_cannot_live_with_is_named(cli):
    assert "ulimit -f" in cli("run", "true", under=after("ulimit -f 8"), status=125).err
    assert cli("run", "echo", "free").out == "free\n"


def test_a_call_that_waits_goes_on_when_a_freer_caller_takes_over(cli, client, workspace):
    waiting = cli.spawn("-n", "12", "prockeep", "run", "-c", f"touch begun; {gate()}; echo done", program="nice")
    eventually((workspace / "begun").exists)
    first = client.daemon("status").pid
    assert client.run("touch go; ps -o nice= -p $$").output == directly("ps -o nice= -p $$")
    assert (waiting.communicate()[0], is_alive(first)) == (b"done\n", False)


@linux_only("namespaces")
@pytest.mark.parametrize(("flag", "kind"), [("--net", "net"), ("--mount", "mnt"), ("--uts", "uts"), ("--ipc", "ipc")])
@pytest.mark.exhaustive
def test_c3_jobs_run_in_their_callers_namespaces(cli, flag, kind):
    show = f"readlink /proc/self/ns/{kind}"
    both = [*unshare(flag), "bash", "-c", f'{show}; "$@"', "bash"]
    for _ in range(2):  # the first starts the supervisor, and the second finds one outside
        callers, jobs = cli("run", "-c", show, under=both).out.split()
        assert callers == jobs != directly(show).strip()
        assert cli("run", "-c", show).out == directly(show)


@linux_only("namespaces")
def test_later_attempts_stay_in_the_namespace_after_its_caller_and_its_supervisor_have_gone(cli, client, workspace):
    job = cli("start", "--until", "net", "-c", f"{NETWORK}; sleep 600", under=unshare("--net")).out.strip()
    inside = client.logs(job).output
    assert client.run(NETWORK).output == directly(NETWORK) != inside
    assert client.restart(job, until="net").output == inside
    kill_supervisor(client)
    assert client.restart(job, until="net").output == inside
    assert client.restart(job, until="net", fresh_env=True).output == directly(NETWORK)


@linux_only("namespaces")
def test_a_context_that_is_gone_fails_the_attempt_and_says_so(cli, client):
    client.run("true")
    own = fork_servers()
    job = cli("start", "sleep", "600", under=unshare("--net")).out.strip()
    kill(next(each.pid for each in fork_servers() if each not in own))
    failed = client.restart(job).job
    assert (failed.state, "network namespace" in failed.error) == ("failed_to_start", True)
    assert client.restart(job).job.state == "running"


@linux_only("namespaces")
@pytest.mark.exhaustive
def test_a_callers_fork_server_outlasts_its_socket_and_leaves_with_its_last_job(cli, client, home):
    client.run("true")
    job = cli("start", "sleep", "600", under=unshare("--net")).out.strip()
    shutil.rmtree(home / "fork-servers")
    eventually(lambda: list(home.glob("fork-servers/*.sock")))
    assert client.restart(job).job.state == "running"
    client.stop(job)
    eventually(lambda: len(fork_servers()) == 1)


@linux_only("namespaces")
def test_a_job_sees_the_files_of_its_callers_mounts(cli, client, workspace):
    client.run("true")
    (workspace / "own").mkdir()
    mounted = "mount -t tmpfs none own; mkdir own/deep; cd own/deep; echo A=inside >.env; echo 'web: true' >Procfile"
    under = [*unshare("--mount"), *after(mounted)]
    assert cli("run", "--env-file", ".env", "-c", "echo $A; ls", under=under).out == "inside\nProcfile\n"
    assert "your mounts" in cli("up", "--workspace", ".", under=under, status=2).err


@linux_only("namespaces")
def test_a_service_is_checked_from_its_own_network(cli, client, workspace):
    client.run("true")
    (workspace / "prockeep.toml").write_text(f"""
        [services.web]
        command = "{PYTHON} -m http.server {(port := free_port())} --bind 127.0.0.1"
        ready = {{ http = "http://localhost:{port}/", timeout = 30 }}
        health = {{ command = "{NETWORK} >checked.new; mv checked.new checked", interval = 0.05 }}
    """)
    inside = cli("up", under=[*unshare("--net"), *after(f"{need('ip')} link set lo up; {NETWORK}")]).out.split()[0]
    eventually((workspace / "checked").exists)
    assert ((workspace / "checked").read_text().strip(), client.job("web").ready) == (inside, True)


@linux_only("namespaces")
def test_reusing_a_job_of_another_network_says_so(cli, client):
    client.start(["sleep", "600"], name="web")
    reply = cli.json("start", "--name", "web", "sleep", "600", under=unshare("--net"))
    assert (reply["reason"], "network namespace" in reply["note"]) == ("reused", True)


@linux_only("setpriv")
@pytest.mark.skipif(os.getuid() != 0, reason="only root can join a group")
def test_a_job_has_the_groups_that_its_caller_has_gained_and_the_privileges_that_it_has_lost(cli):
    show = "id -G; grep -E 'NoNewPrivs|CapBnd' /proc/self/status"
    for under in ([], ["setpriv", "--groups", "4242"], ["setpriv", "--no-new-privs", "--bounding-set", "-kill"], []):
        assert cli("run", "-c", show, under=under).out == directly(show, under)


# It forbids itself to make named pipes, and then becomes the command in its arguments.
LANDLOCKED = """
import ctypes, os, struct, sys
call = ctypes.CDLL(None).syscall
rules = call(444, struct.pack("Q", 1 << 10), 8, 0)
os.execvp(sys.argv[1], sys.argv[1:]) if rules >= 0 and call(446, rules, 0) == 0 else sys.exit(99)
"""


@linux_only("Landlock")
def test_a_job_keeps_its_callers_landlock_rules_where_all_callers_have_no_new_privs(client, home, workspace):
    """The supervisor's caller has no rules, and nothing in /proc tells the two callers apart."""
    script = """prockeep daemon start && "$@" prockeep start --until never mkfifo confined; prockeep run mkfifo free"""
    confining = [PYTHON, "-c", LANDLOCKED]
    if subprocess.run([need("setpriv"), "--no-new-privs", *confining, "true"]).returncode == 99:
        pytest.skip("this kernel has no Landlock")
    # A process 1 that has no_new_privs too, as in a container with that option.
    container = [*unshare("--pid", "--fork", "--mount-proc"), "setpriv", "--no-new-privs", "bash", "-c"]
    done = subprocess.run(
        [*container, f"{script}; prockeep logs j1", "bash", *confining], capture_output=True, text=True
    )
    assert "Permission denied" in done.stdout, done.stdout + done.stderr
    assert ((workspace / "confined").exists(), (workspace / "free").exists()) == (False, True)
