import re

import pytest


@pytest.mark.parametrize(
    ("words", "status", "header"),
    [
        (["run", "-c", "exit 3"], 3, r"j\d+: exited 3 after \S+"),
        (["run", "-c", "kill -SEGV $$"], 139, r"j\d+: killed by SIGSEGV after \S+"),
        (["run", "--timeout", "0.05", "sleep", "60"], 124, r"j\d+: timed out after \S+"),
        (["run", "--max-wait", "0", "sleep", "60"], 124, r"j\d+: still .*; `prockeep wait` gives what comes next"),
        (["start", "no-such-program"], 127, r"j\d+: failed to start: command not found: no-such-program .*"),
        (["start", "--until", "never", "true"], 1, r"j\d+: exited 0 after \S+"),
        (["search", "nothing"], 1, "0 matches"),
    ],
)
def test_exit_statuses_are_as_without_it(cli, words, status, header):
    assert re.fullmatch(header + "\n", cli("--brief", *words, status=status).out)


def test_the_other_verbs_answer_with_a_header(cli, workspace):
    (workspace / "prockeep.toml").write_text('[services.web]\ncommand = "echo up; sleep 60"\nready.pattern = "up"\n')
    for words, header in [
        ("up", r"1 job"),
        ("ps", r"1 job"),
        ("logs web", r"j\d+ web: ready for \S+; lines 1-1 of 1"),
        ("logs", "the last 1 line"),
        # The trend is there once the job is old enough to have two samples.
        (
            "why web",
            r"j\d+ web: it has not ended, and is running; (silent for|it prints).+ CPU.*",
        ),
        ("events web", r"\d events"),
        ("signal web CONT", r"j\d+ web: ready for \S+"),
        ("restart web", r"j\d+ web: \w+, attempt 2.*"),
        ("down", r"j\d+ web: stopped .*"),
        ("rm web", r"removed j\d+"),
    ]:
        assert re.fullmatch(header, cli("--brief", *words.split()).out.partition("\n")[0]), words


def test_a_jobs_text_cannot_drive_the_terminal_or_break_the_header(cli):
    cli("--brief", "run", "--name", "x", "-c", "printf '\\033]0;title\\007\\033[2Jhi\\n' # \x1b[2J\n")
    for verb in ("status", "logs"):
        assert "\x1b" not in cli("--brief", verb, "x").out
    assert len(cli("--brief", "history").out.splitlines()) == 3


def test_it_does_not_go_with_json(cli):
    assert "--brief" in cli("--brief", "ps", "--json", status=2).out


def test_a_digest_can_be_asked_for_in_any_form(cli):
    script = "seq 5000; echo 'fatal: bad object'; seq 5000"
    reply = cli.json("run", "--digest", "--name", "x", "-c", script)
    assert (reply["omitted_lines"] + reply["shown_lines"], "fatal: bad object" in reply["output"]) == (10_001, True)
    assert cli.json("wait", "x", "--digest")["output"] == cli("logs", "x", "--digest").out == reply["output"]
    assert cli("run", "--digest", "-c", script).out == reply["output"]
    assert "fatal" not in cli("logs", "x", "--digest", "--from-line", "6000").out
