import json
import os
import signal
import subprocess

import click
import pytest

from prockeep.cli.app import app
from tests.support.processes import eventually, gate, is_alive

EVIL = "\x1b]0;title\x07\x9b31m\x1b[2J"


@pytest.mark.parametrize(
    ("words", "status"),
    [
        (["run", "-c", "exit 3"], 3),
        (["run", "-c", "kill -TERM $$"], 143),
        (["run", "--timeout", "100ms", "--", "sleep", "60"], 124),
        (["run", "--max-wait", "0.1", "--", "sleep", "60"], 124),
        (["run", "--", "no-such-program"], 127),
        (["start", "--", "no-such-program"], 127),
        (["run", "--", "/"], 126),
        (["run", "--cwd", "nowhere", "--", "true"], 125),
        (["run", "--no-such-flag"], 125),
        (["wait", "nothing"], 125),
        (["wait", "nothing", "--until", "x"], 2),
        (["start", "--until", "READY", "-c", "exit 0"], 1),
        (["start", "--until", "READY", "-c", "echo READY; sleep 60"], 0),
        (["start"], 2),
        (["search", "nothing"], 1),
        (["logs", "nothing"], 2),
        (["stop"], 2),
        (["statsu"], 2),
    ],
    ids=str,
)
def test_exit_status_is_the_same_with_json(cli, words, status):
    text, answer = cli(*words, status=status), cli.json(*words, status=status)
    if status in (2, 125):
        assert set(answer["error"]) == {"code", "message", "hint"}
        assert answer["error"]["hint"] in text.err


def test_run_is_like_the_bare_command(cli):
    data = os.urandom(12_000_000)
    done = cli("run", "-c", "cat; printf err >&2; exit 3", input=data, status=3)
    assert (done.stdout == data, done.stderr) == (True, b"err")
    assert cli.json("run", "--pty", "--", "cat", status=124)["reason"] == "input"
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


def test_a_jobs_life(cli):
    job = cli("start", "--name", "echo", "--env", "TOKEN=hunter2", "--", "cat").out.strip()
    assert cli("send", "echo", "-", input=b"one\ntwo\n").out == "one\ntwo\n"
    assert cli.json("status", job)["waiting_for_input"] is True
    assert cli("logs", job, "-n", "1").out == cli("logs", job, "--max-chars", "5").out == "two\n"
    assert cli("logs", job, "--timestamps").out.splitlines()[0].endswith("Z one")
    assert cli("search", "-i", "TWO", "-C", "1").out == f"{job}-1-one\n{job}:2:two\n"
    assert "its own environment" in cli("restart", job).out
    cli("signal", job, "USR1")
    assert cli.json("wait", job, status=138)["job"]["signal"] == "SIGUSR1"
    shown = [
        cli(*words, *flag).out
        for words in (["ps", "-a"], ["history"], ["status", job], ["why", job], ["events"])
        for flag in ([], ["--json"])
    ]
    assert [(job in text, "hunter2" in text, "\x1b" in text) for text in shown] == [(True, False, False)] * 10
    assert cli.json("rm", "--ended") == {"removed": [job]}


def test_no_table_carries_a_jobs_escape_sequences(cli, workspace):
    (folder := workspace / EVIL).mkdir()
    job = cli(
        "start", "--until", "ERROR", "--cwd", folder, "--", "sh", "-c", 'echo "ERROR $0"; sleep 60', EVIL
    ).out.strip()
    for words in (["ps"], ["history"], ["status", job], ["why", job], ["search", "ERROR"], ["events"]):
        assert not set(cli(*words).out) & set("\x1b\x07\x9b")
    assert "\x1b" not in cli("run", "--", EVIL, status=127).err


def test_logs_merge_by_time_and_follow_new_jobs(cli, client):
    jobs = [client.start(["cat"], name=name).job.id for name in ("api", "db")]
    for index, text in enumerate(["one", "two", "three"]):
        client.send(jobs[index % 2], text)
    assert cli("logs", "api", "db").out == cli("logs").out == "api | one\ndb  | two\napi | three\n"
    since = client.search("two").matches[0].time
    assert [line["text"] for line in cli.json("logs", "--since", since, "--until-time", since)["lines"]] == ["two"]
    lines, events = cli.spawn("logs", "-f", "-n", "1"), cli.spawn("events", "-f", "--json")
    assert lines.stdout.readline() == b"api | three\n"
    new = client.run("echo four", name="new").job.id
    assert lines.stdout.readline() == b"new | four\n"
    assert next(event for event in map(json.loads, events.stdout) if event["kind"] == "ended")["job"] == new


@pytest.mark.own_home
def test_a_bad_setting_is_named_and_does_not_lock_anyone_out(cli, configure):
    job = cli.json("start", "--", "sleep", "60")["job"]
    configure('[retention]\nmax_totl_size = "1GB"\n')
    error = cli.json("start", "--", "true", status=2)["error"]
    assert (error["code"], "retention.max_totl_size" in error["message"], error["hint"]) == (
        "bad_config",
        True,
        "did you mean max_total_size?",
    )
    assert "FAIL settings" in cli("doctor", status=1).out
    cli("stop", job["id"])
    assert not is_alive(job["pid"])


@pytest.mark.own_home
def test_daemon_status_starts_nothing_and_run_stays_in_the_foreground(cli, home):
    assert (cli.json("daemon", "status")["running"], home.exists()) == (False, False)
    foreground = cli.spawn("daemon", "run")
    assert eventually(lambda: cli.json("daemon", "status")["pid"]) == foreground.pid
    assert cli.json("daemon", "run", status=2)["error"]["code"] == "already_running"
    assert cli.json("doctor")["ok"]
    foreground.terminate()
    assert foreground.wait() == 0


def test_the_quick_ps_equals_the_full_one(cli, workspace):
    cli("run", "--name", "a", "-c", "exit 3", status=3)
    for flags in (["-a"], ["-a", "--json"], []):
        assert cli("ps", *flags).out == cli("--workspace", workspace, "ps", *flags).out


def test_completion_knows_job_names(cli):
    cli("start", "--name", "webserver", "--", "sleep", "60")
    script = 'eval "$(prockeep completion bash)"; COMP_WORDS=(prockeep logs we); COMP_CWORD=2'
    script += "; _prockeep_completion prockeep; echo $COMPREPLY"
    assert subprocess.run(["bash", "-c", script], capture_output=True, text=True).stdout == "webserver\n"


def test_every_command_has_an_example():
    context = click.Context(app)
    for name in app.list_commands(context):
        assert f"prockeep {name}" in app.get_command(context, name).help.partition("Example:")[2]


def test_a_bad_value_is_named_by_its_flag(cli):
    assert "--max-wait cannot be 'soon'" in cli("start", "--max-wait", "soon", "--", "true", status=2).err


def test_a_signal_without_a_name_gives_its_exit_status(cli):
    assert cli.json("run", "-c", "kill -40 $$", status=168)["job"]["signal"] == "SIG40"


@pytest.mark.parametrize("redirection", [">/dev/full", ">&-"])
def test_output_that_cannot_be_written_is_a_failure(home, redirection):
    done = subprocess.run(f"prockeep run -- echo hi {redirection} </dev/null", shell=True, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr.startswith(b"prockeep: cannot write the output")) == (2, True)


@pytest.mark.own_home
def test_a_max_age_of_0_is_refused_and_never_is_no_limit(cli, configure):
    configure("[retention]\nmax_age = 0\n")
    assert '"never"' in cli("start", "--", "true", status=2).err
    configure('[retention]\nmax_age = "never"\n')
    cli("run", "--", "true")
    assert cli.json("prune")["removed"] == []


def test_completion_knows_service_names(cli, workspace):
    (workspace / "Procfile").write_text("web: true\nworker: true\ndb: true\n")
    asked = {"_PROCKEEP_COMPLETE": "bash_complete", "COMP_WORDS": "prockeep up w", "COMP_CWORD": "2"}
    assert cli(env=os.environ | asked).out.split() == ["plain,web", "plain,worker"]
