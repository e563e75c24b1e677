"""A `run` joins a live job of its name only if that job's result would be its own."""

import os
import socket

import pytest

from tests.support.commands import refused
from tests.support.processes import eventually, gate

COMMAND = f"echo once; {gate()}; exit 4"


@pytest.fixture
def live(client, workspace, monkeypatch):
    # pytest changes this variable between a fixture and its test, which would make the two runs differ.
    monkeypatch.setenv("PYTEST_CURRENT_TEST", os.environ["PYTEST_CURRENT_TEST"].replace("(setup)", "(call)"))
    (workspace / ".gitignore").write_text("go\nbuild/\n")
    (workspace / "src").mkdir()
    (workspace / "src" / "app.py").write_text("first")
    return client.run(COMMAND, name="tests", until="once").job


def test_the_same_run_joins_and_says_so(cli, client, workspace, live, monkeypatch):
    (workspace / "build").mkdir()
    (workspace / "build" / "out").touch()
    monkeypatch.setenv("SHLVL", "7")
    assert "running already" in client.run(COMMAND, name="tests", max_wait=0.01).note
    running = cli.spawn("run", "--name", "tests", "-c", COMMAND)
    assert running.stdout.readline() == b"once\n"
    (workspace / "go").touch()
    assert (b"running already" in running.stderr.read(), running.wait(), len(client.history().jobs)) == (True, 4, 1)


@pytest.mark.parametrize(
    ("options", "named"),
    [({"env": {"TARGET": "x"}}, "env (TARGET)"), ({"timeout": 60}, "timeout"), ({"stdin": "rows"}, "stdin")],
)
def test_another_option_is_refused(client, live, options, named):
    with refused("name_in_use", live.id, named):
        client.run(COMMAND, name="tests", **options)


def test_another_inherited_variable_or_input_is_refused_and_no_value_is_shown(cli, client, live, monkeypatch):
    assert (
        "differs in stdin or other input" in cli("run", "--name", "tests", "-c", COMMAND, input=b"rows", status=125).err
    )
    monkeypatch.setenv("TARGET", "production")
    done = cli("run", "--name", "tests", "-c", COMMAND, status=125)
    assert (done.out, "env (TARGET)" in done.err, "production" in done.err) == ("", True, False)
    assert "env (TARGET)" in client.start(COMMAND, name="tests").note


@pytest.mark.parametrize("change", ["edit", "add", "delete"])
def test_a_changed_file_is_refused(client, workspace, live, change):
    path = workspace / "src" / ("new.py" if change == "add" else "app.py")
    # A file's time is taken from a clock that moves in ticks.
    eventually(lambda: client.job(live.id).duration_s > 0.05)
    path.unlink() if change == "delete" else path.write_text("second")
    with refused("name_in_use", "files have changed", "(src)" if change == "delete" else f"src/{path.name}"):
        client.run(COMMAND, name="tests")


@pytest.mark.own_home
def test_a_run_that_joins_fails_on_output_that_is_no_longer_stored(cli, client, configure):
    configure('[retention]\nmax_job_size = "100kB"\n')
    command = "head -c 1000000 /dev/urandom | base64; echo END; sleep 60"
    client.run(command, name="a", until="^END")
    assert "output_lost" in cli("run", "--name", "a", "-c", command, status=125).err


@pytest.mark.parametrize(
    ("first", "second", "named"), [("7< <(echo a)", "7< <(echo b)", "other input"), ("2>&1", "", "2>&1")]
)
def test_other_redirections_are_refused(cli, client, first, second, named):
    def start(redirection):
        return cli.spawn("-c", f"exec prockeep run --name a -c 'echo up; sleep 60' {redirection}", program="bash")

    start(first).stdout.readline()
    assert (named in (other := start(second)).stderr.read().decode(), other.wait()) == (True, 125)


def test_runs_whose_stdins_are_silent_sockets_are_the_same(cli):
    """That is what Node gives to each of its children."""
    for _ in range(2):
        ours, theirs = socket.socketpair()
        with ours, theirs:
            assert cli.spawn("run", "--name", "a", "-c", "echo up; sleep 60", stdin=theirs).stdout.readline() == b"up\n"
