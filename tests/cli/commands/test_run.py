import os
import signal
import subprocess

import pytest

from tests.support.processes import gate
from tests.support.systems import IS_PORTABLE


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


@pytest.mark.parametrize("redirection", [">/dev/full", ">&-"])
def test_output_that_cannot_be_written_is_a_failure(home, redirection):
    done = subprocess.run(f"prockeep run -- echo hi {redirection} </dev/null", shell=True, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr.startswith(b"prockeep: cannot write the output")) == (2, True)
