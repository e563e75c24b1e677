import os
import random
import signal
import subprocess

import pytest

from tests.support.commands import refused
from tests.support.processes import eventually, gate, kill, kill_supervisor
from tests.support.systems import IS_PORTABLE, linux_only


def test_run_is_like_the_bare_command(cli):
    data = os.urandom(12_000_000)
    done = cli("run", "-c", "cat; printf err >&2; exit 3", input=data, status=3)
    assert (done.stdout == data, done.stderr) == (True, b"err")
    assert cli.json("run", "--pty", "-c", "printf '> '; cat" if IS_PORTABLE else "cat", status=124)["reason"] == "input"
    assert (
        subprocess.run(
            "prockeep run -- yes | head -1", shell=True, capture_output=True, stdin=subprocess.DEVNULL
        ).stdout
        == b"y\n"
    )


@pytest.mark.parametrize("flags", [[], ["--retries", "5"]])
def test_ctrl_c_reaches_the_job(cli, flags):
    running = cli.spawn("run", *flags, "-c", "trap 'echo bye; exit 9' INT; echo up; while :; do sleep .05; done")
    assert running.stdout.readline() == b"up\n"
    running.send_signal(signal.SIGINT)
    assert (running.communicate()[0], running.returncode) == (b"bye\n", 9)


def test_the_job_goes_on_when_the_cli_is_killed(cli, workspace):
    running = cli.spawn("run", "--name", "a", "-c", f"echo up; {gate()}; echo on; exit 4")
    running.stdout.readline()
    running.kill()
    (workspace / "go").touch()
    assert cli("wait", "a", status=4).out == "up\non\n"


def test_a_signal_without_a_name_gives_its_exit_status(cli):
    assert cli.json("run", "-c", "kill -40 $$", status=168)["job"]["signal"] == "SIG40"


def shell(script, status=0):
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", script], stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert (done.returncode, "Traceback" in done.stderr) == (status, False), done.stderr
    return done


@pytest.mark.parametrize("flags", ["", "--json", "--pty"])
def test_output_that_cannot_be_written_is_a_failure(home, flags):
    assert "No space left" in shell(f"prockeep run {flags} -- echo hi >/dev/full", status=125).stderr


def test_a_broken_pipe_ends_the_job_and_its_retries(client):
    assert shell("prockeep run --restart always -- yes | head -1", status=141).stdout == "y\n"
    job = client.history().jobs[0]
    assert (job.live, job.attempt, "output is closed" in job.error) == (False, 1, True)
    assert shell("prockeep run --pty -- yes | head -1", status=141).stdout == "y\n"


@pytest.mark.own_home
def test_a_slow_reader_slows_the_job_and_gets_every_byte_past_retention_and_a_crash(cli, client, configure, workspace):
    configure('[retention]\nmax_job_size = "1MB"\n')
    (workspace / "data").write_bytes(data := random.Random(1).randbytes(20_000_000))
    running = cli.spawn("run", "--name", "a", "-c", "cat data; touch printed")
    first = running.stdout.read(5_000_000)
    client.wait("a", quiet=0.2)
    assert not (workspace / "printed").exists()
    kill_supervisor(client)
    assert (first + running.stdout.read() == data, running.wait()) == (True, 0)
    assert client.status("a").dropped_bytes > 0


def test_the_callers_pipeline_ends_when_it_is_killed_and_the_job_keeps_its_input(cli, client, workspace):
    running = cli.spawn("run", "--name", "a", "-c", "seq 2000000; cat", stdin=subprocess.PIPE)
    running.stdout.readline()
    running.kill()
    running.stdout.read()
    running.stdin.write(b"later\n")
    running.stdin.close()
    reply = client.wait("a")
    assert (reply.job.exit_code, reply.job.lines, reply.output.endswith("later\n")) == (0, 2_000_001, True)


@pytest.mark.parametrize(
    "flags", ["", "--brief", *(pytest.param(each, marks=linux_only("tee(2)")) for each in ("--pty", "--retries 1"))]
)
def test_input_that_the_command_does_not_read_stays(home, flags):
    loop = f'seq 3 | while read v; do prockeep run {flags} -c "sleep .1" >/dev/null; echo $v; done'
    assert shell(loop).stdout == "1\n2\n3\n"


@pytest.mark.parametrize("feed", ["cat rows |", "<rows"])
def test_each_retry_gets_the_same_input(home, workspace, feed):
    (workspace / "rows").write_text("".join(f"{number}\n" for number in range(50_000)))
    reads_more = "if [ -e again ]; then cksum; else read first; echo $first; fi; touch again; exit 1"
    done = shell(f"{feed} prockeep run --retries 2 --backoff 0 -c '{reads_more}'", status=1)
    assert done.stdout == "0\n" + 2 * shell("cksum <rows").stdout


def test_a_retry_that_cannot_get_the_same_input_is_refused(home):
    done = shell("head -c 34000000 /dev/zero | prockeep run --retries 1 -c 'wc -c; exit 1'", status=126)
    assert done.stdout.strip() == "34000000"
    assert "attempt 1 exited with code 1, and attempt 2 was refused: its input was a pipe" in done.stderr
    done = shell("prockeep run --retries 1 -- grep -v a <(echo a)", status=126)
    assert "descriptor 63 was a pipe" in done.stderr


@pytest.mark.parametrize("has_input", [True, False])
def test_a_retry_after_the_callers_death_runs_only_if_it_had_no_input(cli, client, workspace, has_input):
    script = f"echo up; {gate()}; [ -e again ] || {{ touch again; exit 1; }}"
    running = cli.spawn(
        "run", "--name", "a", "--retries", "1", "-c", f"{'read x; ' * has_input}{script}", stdin=subprocess.PIPE
    )
    running.stdin.write(b"input\n" * has_input)
    running.stdin.flush()
    running.stdout.readline()
    kill(running.pid)
    (workspace / "go").touch()
    job = client.wait("a").job
    assert (job.state, job.attempt) == (("failed_to_start", 1) if has_input else ("exited", 2))


def test_an_attempt_waits_for_a_suspended_caller(cli, client, workspace):
    first = client.start(gate()).job
    (workspace / "rows").write_text("row\n")
    with open(workspace / "rows") as rows:
        running = cli.spawn("run", "--name", "a", "--after", first.id, "cat", stdin=rows)
    eventually(lambda: client.history(name="a").jobs)
    running.send_signal(signal.SIGSTOP)
    (workspace / "go").touch()
    assert client.wait("a", max_wait=2.5).job.state == "queued"
    running.send_signal(signal.SIGCONT)
    assert (running.communicate()[0], running.returncode) == (b"row\n", 0)


@pytest.mark.parametrize(
    ("feed", "name"), [("<rows", "rows"), ("(until [ -e out ]; do sleep .02; done; cat rows) |", "a pipe")]
)
def test_a_job_that_had_input_is_not_restarted_without_it(client, workspace, feed, name):
    (workspace / "rows").write_text("row\n")
    shell(f"{feed} prockeep run --name imp -c 'cat > out'")
    with refused("input_missing", name):
        client.restart("imp")
    assert (workspace / "out").read_text() == "row\n"


def test_a_stdin_that_stays_silent_is_no_input(cli, client):
    running = cli.spawn("run", "--name", "a", "-c", "echo up; exec sleep 60", stdin=subprocess.PIPE)
    running.stdout.readline()
    client.restart("a")
    assert running.stdout.readline() == b"up\n"
    running.stdin.write(b"now there is some")
    running.stdin.flush()
    with refused("input_missing", "a pipe"):
        client.restart("a")
    assert client.job("a").state == "running"


def test_the_output_of_a_child_that_outlives_the_main_process_arrives(home):
    assert shell("prockeep run -c 'exec > >(sleep .1; tac); seq 3'").stdout == "3\n2\n1\n"
    done = shell("prockeep run -c 'sleep 600 & echo left'")
    assert (done.stdout, "still has its stdout" in done.stderr) == ("left\n", True)
    assert shell("prockeep run -c 'sleep 600 >/dev/null 2>&1 &'").stderr == ""


def test_the_caller_gets_the_real_bytes_of_a_masked_job(cli, client):
    done = cli("run", "--mask", "--name", "a", "-e", "API_KEY=k7Qm2xV9pL4w", "-c", "echo $API_KEY")
    assert (done.out, client.logs("a").output) == ("k7Qm2xV9pL4w\n", "[masked API_KEY]\n")


def test_a_run_that_returns_early_has_printed_the_output_so_far(cli, client):
    assert cli("run", "--name", "a", "--until", "^9999$", "-c", "seq 9999; sleep 60").out.split()[-1] == "9999"
    assert client.job("a").live


def test_a_command_gets_no_locale_that_its_caller_lacks(home):
    assert shell("env -u LANG -u LC_ALL -u LC_CTYPE prockeep run -c 'echo ${LC_CTYPE-none}'").stdout == "none\n"


@pytest.mark.parametrize(
    ("words", "status", "is_json"),
    [
        ("--timeout bad echo --quiet --json", 125, False),
        ("--timeout bad -c --until --name --json", 125, False),
        ("--no-such-flag echo --brief --idle --json", 125, False),
        ("--no-such-flag --json echo", 125, True),
        ("--timeout bad --quiet=1 echo", 2, False),
    ],
)
def test_a_childs_arguments_are_no_flags_of_ours(cli, words, status, is_json):
    done = cli("run", *words.split(), status=status)
    assert (done.out.startswith('{"error"'), done.err.startswith("prockeep: bad_argument")) == (is_json, not is_json)


def test_a_keeper_that_dies_with_output_in_hand_fails_the_call(cli, client):
    running = cli.spawn("run", "--name", "a", "-c", "echo $PPID; head -c 300000000 /dev/zero")
    keeper = int(running.stdout.readline())
    client.wait("a", quiet=0.2)
    client.stop("a")
    kill(keeper)
    assert (b"output_lost" in running.communicate()[1], running.returncode) == (True, 125)


def test_a_job_whose_reader_had_gone_from_the_start_is_not_retried(cli, client):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing) as unread:
        assert cli.spawn("run", "--name", "a", "--retries", "2", "yes", stdout=unread).wait() == 141
    assert client.job("a").attempt == 1


@pytest.mark.parametrize("redirection", ["7<rows", "7< <(cat rows)"])
def test_input_on_another_descriptor_is_missed_too(client, workspace, redirection):
    (workspace / "rows").write_text("row\n")
    shell(f"prockeep run --name imp -c 'cat <&7 >out' {redirection}")
    with refused("input_missing", "on descriptor"):
        client.restart("imp")


@linux_only("a signal for each write to a pipe")
def test_input_that_was_read_as_it_came_is_missed_too(cli, client):
    running = cli.spawn("run", "--name", "a", "-c", "echo up; head -1", stdin=subprocess.PIPE)
    running.stdout.readline()
    running.stdin.write(b"row\n")
    running.stdin.flush()
    assert running.wait() == 0
    with refused("input_missing"):
        client.restart("a")


def test_a_queued_job_whose_caller_has_left_with_its_pipe_does_not_run(cli, client, workspace):
    first = client.start(gate()).job
    running = cli.spawn(
        "run", "--name", "a", "--after", first.id, "--max-wait", "0", "-c", "cat >out", stdin=subprocess.PIPE
    )
    assert running.wait() == 124
    (workspace / "go").touch()
    assert ("its input was a pipe" in client.wait("a").job.error, (workspace / "out").exists()) == (True, False)


@linux_only("a way to see that a job waits for input")
def test_a_terminal_does_not_echo_input_that_its_job_never_wants(home):
    assert shell("seq 3 | prockeep run --pty -c 'sleep .2; echo only'").stdout == "only\n"


def test_an_ignored_ctrl_c_stays_ignored(cli, workspace):
    running = cli.spawn("-c", f"trap '' INT; exec prockeep run -c 'echo up; {gate()}'", program="bash")
    running.stdout.readline()
    running.send_signal(signal.SIGINT)
    cli("wait", "--quiet", "0.2", cli.json("ps")["jobs"][0]["id"])
    (workspace / "go").touch()
    assert running.wait() == 0


@pytest.mark.own_home
def test_daemon_stop_fails_a_run_and_names_its_job(cli, client):
    running = cli.spawn("run", "-c", "echo up; sleep 60")
    running.stdout.readline()
    client.daemon("stop")
    assert (b"`prockeep wait j1`" in running.communicate()[1], running.returncode) == (True, 125)
