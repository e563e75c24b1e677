"""What needs a real terminal around the CLI."""

import os
import signal
import subprocess

import pytest

from tests.support.commands import need
from tests.support.processes import eventually, gate, marked
from tests.support.systems import linux_only


class Tmux:
    def __call__(self, *words):
        return subprocess.run(
            [need("tmux"), "-S", "tmux.sock", "-f", os.devnull, *words], capture_output=True, text=True
        ).stdout

    def type(self, line):
        self("send-keys", line, "Enter")

    def shows(self, text, *flags):
        return eventually(lambda: text in (screen := self("capture-pane", "-p", *flags)) and screen)


@pytest.fixture
def tmux(home):
    tmux = Tmux()
    tmux("new-session", "-d", "-x", "70", "-y", "20", "env PS1='outer$ ' bash --norc")
    tmux.shows("outer$")
    yield tmux
    tmux("kill-server")


@pytest.mark.parametrize("way_out", ["key", "signal", "end"])
def test_attach(client, tmux, way_out):
    job = client.start(["bash", "--norc"], pty=True, env={"PS1": "inner$ "}, until_input=True).job.id
    client.send(job, "echo from the $((6 * 7)) agent")
    tmux.type(f'before=$(stty -g); prockeep attach {job}; [ "$before" = "$(stty -g)" ] && echo RESTORED-$?')
    tmux.shows("from the 42 agent")
    tmux.type("stty size")
    tmux.shows("20 70")
    tmux("resize-window", "-x", "90", "-y", "25")
    eventually(lambda: client.screen(job).cols == 90)
    tmux.type(r"printf '\033[?1049h\033[6n'; read -rsdR; echo ANSWERED-$?")
    assert ";" not in tmux.shows("ANSWERED-0\ninner$")  # tmux did not answer as well
    if way_out == "key":
        tmux("send-keys", "C-]")
    elif way_out == "signal":
        next(each for each in marked() if "attach" in each.cmdline()).send_signal(signal.SIGTERM)
    else:
        tmux.type("exit")
    tmux.shows("RESTORED-0")
    assert (tmux("display", "-p", "#{alternate_on}"), client.status(job).job.live) == ("0\n", way_out != "end")


def test_run_with_pty_takes_the_terminal(tmux):
    tmux.type("prockeep run --pty -c 'stty size; read -p name: x; echo hi $x; exit 5'; echo status $?")
    tmux.shows("20 70\nname:")
    tmux.type("you")
    tmux.shows("name:you\nhi you\nstatus 5")


def test_tables_fit_and_have_colour(client, tmux):
    client.start(f"sleep 60 # {'long ' * 50}", name="web")
    tmux.type("clear; prockeep ps")
    assert [line[-1] for line in tmux.shows("…").splitlines() if "sleep" in line or "long" in line] == ["…"]
    tmux.shows("\x1b[32mrunning", "-e")


def test_an_export_shows_progress(client, home):
    client.run("seq 100000")
    reply = client.run("prockeep export out.db", pty=True)
    assert b"exporting" in b"".join(client.iter_output(reply.job.id, raw=True))


@linux_only("a way to see that a job waits for input")
def test_run_leaves_what_is_typed_ahead_to_the_shell(tmux, workspace):
    tmux.type(f"prockeep run -c 'echo up-$((6 * 7)); read x; echo got-$x; {gate()}'")
    tmux.shows("up-42")  # while the shell still edits its line, Enter gives no newline
    tmux.type("one")
    tmux.shows("got-one")
    tmux.type("echo next-$((6 * 7))")
    tmux.shows("next-$((")
    (workspace / "go").touch()
    tmux.shows("next-42")


def test_ctrl_c_ends_a_loop_of_runs(tmux, client):
    tmux.type("for each in 1 2; do prockeep run -c 'echo up-$((6 * 7)); exec sleep 60'; done")
    tmux.shows("up-42")
    tmux("send-keys", "C-c")
    tmux.shows("^C\nouter$")
    assert [job.signal for job in client.history().jobs] == ["SIGINT"]


def test_a_run_in_the_background_gets_its_input_after_fg(tmux):
    tmux.type("prockeep run -c 'echo up-$((6 * 7)); read x; echo got-$x' &")
    tmux.shows("up-42")
    tmux.type("fg")
    tmux.shows("fg\nprockeep run")
    tmux.type("one")
    tmux.shows("got-one")


def test_run_with_pty_passes_other_descriptors_on(tmux):
    tmux.type("prockeep run --pty cat <(echo sub-$((6 * 7)))")
    tmux.shows("sub-42")
