import uuid

import pytest

from tests.support.commands import PYTHON


@pytest.mark.parametrize(
    ("command", "options", "cause"),
    [
        ("exit 3", {}, "exited with code 3"),
        ("kill -SEGV $$", {}, "killed by SIGSEGV"),
        ("sleep 60", {"timeout": 0.1}, "time limit of 100ms"),
        (
            [PYTHON, "-c", "import time; x = b'x' * 200_000_000; time.sleep(60)"],
            {"max_memory": "50MB"},
            "memory limit of 50 MB",
        ),
        (["no-such-program"], {}, "command not found: no-such-program"),
    ],
)
def test_causes(client, command, options, cause):
    assert cause in client.why(client.run(command, **options).job.id).cause


def test_the_cause_names_who_stopped_it(client, cli):
    job = client.start("sleep 60").job.id
    cli("stop", job)
    assert client.why(job).cause.startswith("stopped by prockeep stop (PID ")


def test_only_the_last_attempt_counts_and_repeats_are_folded(client):
    script = "[ -e second ] || { touch second; echo 'ERROR first'; exit 1; }"
    script += "; echo 0 errors; yes 'ERROR again' | head -500; exit 1"
    why = client.why(client.run(script, retries=1).job.id)
    assert [(error.line, error.text, error.count) for error in why.errors] == [(3, "ERROR again", 500)]
    assert why.tail == "0 errors\nERROR again  [500 times]\n"
    assert why.peak_rss_bytes > 0


def test_why_names_the_crash_that_a_job_healed_from(client, cli):
    script = "test -e again || { touch again; echo 'error: no db'; exit 3; }; echo 'error: harmless'; echo up; sleep 60"
    job = client.start(script, restart="always", until="up").job
    why = client.why(job.id)
    assert why.cause.endswith("; attempt 1 exited with code 3")
    assert (why.main_error.line, why.main_error.text) == (1, "error: no db")
    assert "it said at line 1: error: no db" in cli("--brief", "why", job.id).out


@pytest.mark.parametrize("handled", ["KeyError: 'user'", "ValueError: no", "KeyError: 'user' is missing from row {n}"])
def test_d14_the_main_error_is_the_one_that_ended_the_job(client, workspace, handled):
    traceback = 'Traceback (most recent call last):\n  File "app.py", line {line}, in main\n    step()\n{error}\n'
    survived = [traceback.format(line=3, error=handled.format(n=name)) + "retrying\n" for name in "abcde"]
    (workspace / "log").write_text("".join(survived) + traceback.format(line=9, error="KeyError: 'user'"))
    job = client.run("cat log; exit 1").job
    why = client.why(job.id)
    assert (why.main_error.line, why.main_error.text) == (job.lines, "KeyError: 'user'")
    assert max(error.last_line for error in why.errors) == job.lines
    assert client.status().failures[0].error_line == "KeyError: 'user'"


def test_the_main_error_of_a_compiler_is_its_first(client):
    errors = [f"main.c:{number}:1: error: expected a name before the token" for number in range(1, 9)]
    job = client.run(["sh", "-c", 'printf "%s\\n" "$@"; exit 1', "cc", *errors]).job
    assert client.why(job.id).main_error.line <= 2
    assert client.why(client.run("echo 'error: survived'").job.id).main_error is None


def test_r3_a_repeated_exception_is_not_crowded_out_and_omissions_are_counted(client, workspace):
    lines = []
    for number in range(59):
        lines.append(f'{{"level": "error", "id": "{uuid.UUID(int=number**21)}", "path": "/orders/{number}"}}')
        lines += ["ValueError: the pool is closed"] * (number < 41)
    (workspace / "log").write_text("\n".join(lines) + "\n")
    why = client.why(client.run("cat log; exit 1").job.id)
    assert [(error.text, error.count) for error in why.errors] == [(lines[0], 59), (lines[1], 41)]
    assert why.omitted_errors == 0

    why = client.why(client.run("echo {g..p}{q..z} | xargs -n1 echo fatal: no; exit 1").job.id)
    assert (len(why.errors), why.omitted_errors) == (30, 70)


def test_no_cause_is_counted_from_the_end_of_a_log_alone(client):
    errors = "seq -f 'a.c:%g:1: error: no name' "
    job = client.run(f"{errors} 3; seq 200000; {errors} 4 5; exit 1").job
    assert [each.count for each in client.why(job.id, causes=5).causes] == [5]
    assert client.status(job.id, causes=5).why.causes == []
