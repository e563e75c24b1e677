import os

import pytest

from tests.support.processes import is_alive
from tests.support.systems import IS_PORTABLE


def test_a_jobs_life(cli):
    job = cli("start", "--name", "echo", "--env", "TOKEN=hunter2", "--", "cat").out.strip()
    assert cli("send", "echo", "-", input=b"one\ntwo\n").out == "one\ntwo\n"
    assert cli.json("status", job)["waiting_for_input"] is (None if IS_PORTABLE else True)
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


def test_a_bad_value_is_named_by_its_flag(cli):
    assert "--max-wait cannot be 'soon'" in cli("start", "--max-wait", "soon", "--", "true", status=2).err
    assert "-n cannot be 'few'" in cli("logs", "web", "-nfew", status=2).err


def test_a_hint_names_the_flag_in_every_form(cli):
    for form in ([], ["--brief"]):
        assert "pass `--fleet` too" in cli(*form, "history", "--host", "a", status=2).err
    error = cli.json("history", "--host", "a", status=2)["error"]
    assert (error["code"], error["hint"]) == ("bad_argument", "pass `--fleet` too")


@pytest.mark.own_home
def test_a_max_age_of_0_is_refused_and_never_is_no_limit(cli, configure):
    configure("[retention]\nmax_age = 0\n")
    assert '"never"' in cli("start", "--", "true", status=2).err
    configure('[retention]\nmax_age = "never"\n')
    cli("run", "--", "true")
    assert cli.json("prune")["removed"] == []


@pytest.mark.parametrize(
    "words",
    ["run -- true", "--brief run --timeout=5 -c true", "status done", "logs done -n5", "ps -a --json", "why done"],
)
def test_an_everyday_command_loads_nothing_heavy(cli, client, words):
    client.run("echo hi", name="done")
    report = cli(*words.split(), env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}).err
    loaded = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "prockeep.client.session" in loaded
    assert loaded.isdisjoint({"sqlalchemy", "asyncio", "prockeep.model.results.admin", "prockeep.client.keywords"})


@pytest.mark.parametrize(
    ("words", "is_json"),
    [
        ("ps --bogus --json", True),
        ("--bogus 5 --json ps", True),
        ("nonsense --json", True),
        ("--json logs --tail", True),
        ("run --bogus --name --json -- true", False),
        ("run --bogus echo --json", False),
    ],
)
def test_a_wrong_command_line_is_refused_in_json_only_if_that_flag_is_prockeeps_own(cli, words, is_json):
    done = cli(*words.split(), status=125 if words.startswith("run") else 2)
    assert (done.out.startswith('{"error"'), "bad_argument" in done.err) == (is_json, not is_json)
