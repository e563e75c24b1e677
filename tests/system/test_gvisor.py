"""Smoke tests under gVisor, with no network. Each sandbox has its own processes and writes, and takes them along."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.support.commands import missing, need
from tests.support.services import SERVER, declare
from tests.support.systems import linux_only

pytestmark = [pytest.mark.exhaustive, linux_only("gVisor")]


@pytest.fixture
def sandbox(workspace, tmp_path):
    """Runs a script, and gives the lines that it printed."""
    if os.getuid():
        missing("runsc needs root")
    runsc = [need("runsc"), "--network=none", "--ignore-cgroups", "--root", tmp_path / "runsc", "do"]

    def run(script):
        script = f"export PROCKEEP_HOME={tmp_path}/home\nset -e\n{script}\ncat $PROCKEEP_HOME/*.log >&2"
        done = subprocess.run(
            [*runsc, "bash", "-c", script], stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=150
        )
        assert (done.returncode, "Traceback" in done.stderr) == (0, False), done.stdout + done.stderr
        return done.stdout.splitlines()

    return run


def test_doctor_passes_and_says_what_the_back_end_lacks(sandbox):
    (line,) = sandbox("prockeep doctor --json")
    system = next(each for each in json.loads(line)["checks"] if each["check"] == "system")
    assert ("portable" in system["detail"], "gVisor" in system["detail"], "guessed" in system["hint"]) == (True,) * 3


def test_a_run_passes_on_its_input_output_and_status(sandbox):
    assert sandbox("""
        seq 100000 | prockeep run -- cat | tail -1
        prockeep run -c 'exit 3' || echo $?
        prockeep search --count 99999
    """) == ["100000", "3", "1"]


def test_a_job_outlives_its_supervisor(sandbox):
    assert sandbox("""
        prockeep start --name job -c 'read word; echo got $word; exit 4' >/dev/null
        kill -9 $(prockeep daemon status --json | grep -o '"pid": *[0-9]*' | grep -o '[0-9]*')
        prockeep send job hello --until got
        prockeep wait job >/dev/null || echo $?
    """) == ["got hello", "4"]


def test_a_job_stays_in_its_callers_namespaces(sandbox):
    assert sandbox("""
        prockeep run hostname >/dev/null
        unshare --uts sh -c 'hostname inner; prockeep run hostname'
        unshare --pid --fork prockeep run true 2>&1 | grep -o 'sandboxed'
    """) == ["inner", "sandboxed"]


def test_git_is_not_run_outside_its_callers_namespaces(sandbox):
    """A repository can make git run commands."""
    assert sandbox("""
        git init -q; git -c user.name=a -c user.email=a@example.org commit -q --allow-empty -m first
        prockeep daemon start >/dev/null
        unshare --net sh -c 'prockeep run --name a true; prockeep run --name a false' || true
        prockeep diff a --json | grep -c "$(git rev-parse --short HEAD)" || true
    """) == ["0"]


def test_a_repl_takes_turns(sandbox):
    lines = sandbox("""
        prockeep start --name repl --pty --until-input --max-wait 60 -- python3 -q >/dev/null
        prockeep send repl '6 * 7' --json --max-wait 60
    """)
    assert (json.loads(lines[0])["reason"], "42" in json.loads(lines[0])["output"]) == ("input", True)


def test_services_come_up_reload_and_go_down_whole(sandbox):
    Path("word").write_text("first\n")
    command = f"cat word; sleep 600 & echo $! > child; {SERVER}"
    declare(web={"command": command, "port": "auto", "ready": {"port": "own"}, "watch": "word"})
    assert sandbox("""
        prockeep up >/dev/null
        echo second > word
        prockeep wait web --until second --max-wait 60 | grep -c second
        prockeep wait web --until-ready --max-wait 60 >/dev/null
        prockeep down
        grep -qs '^State:.[RS]' /proc/$(cat child)/status || echo gone
    """) == ["1", "j1 (web) stopped (attempt 2)", "gone"]
