import json
import os
import subprocess
from datetime import datetime

import pytest

from prockeep import Client
from tests.support.commands import PYTHON, refused
from tests.support.processes import files_holding


def test_a_failure_is_diagnosed_from_the_file_alone(client, cli, tmp_path):
    job = client.run([PYTHON, "-c", "print('loading'); {}['user']"], name="api", env={"TOKEN": "hunter2-secret"}).job
    client.run("echo other")
    (folder := tmp_path / "handed over?").mkdir()
    assert cli.json("export", folder / "night.db", "api")["jobs"] == [job.id]
    before, elsewhere = (folder / "night.db").read_bytes(), {**os.environ, "PROCKEEP_HOME": str(tmp_path / "none")}

    def ask(*words, **options):
        return json.loads(cli("--db", folder / "night.db", *words, "--json", env=elsewhere, cwd="/", **options).out)

    assert [each["id"] for each in ask("history", "--failed")["jobs"]] == [job.id]
    assert ask("why", "api")["errors"][-1]["text"] == "KeyError: 'user'"
    assert ask("search", "loading")["matches"][0]["job"] == job.id
    assert [event["kind"] for event in ask("events", job.id)["events"]] == ["started", "attempt_ended", "ended"]
    assert ask("stop", job.id, status=2)["error"]["code"] == "read_only"
    assert (os.listdir(folder), (folder / "night.db").read_bytes()) == (["night.db"], before)
    assert not (tmp_path / "none").exists()
    assert files_holding(folder, "hunter2-secret") == []


def test_json_lines_and_text(client, tmp_path):
    job = client.run("echo one; echo two >&2; printf three; exit 4", name="task").job
    client.export(tmp_path / "a.jsonl")
    entries = [json.loads(line) for line in (tmp_path / "a.jsonl").read_text().splitlines()]
    assert (entries[0]["type"], entries[0]["exit_code"]) == ("job", 4)
    lines = {(each["stream"], each["text"]) for each in entries if each["type"] == "line"}
    assert lines == {("stdout", "one"), ("stderr", "two"), ("stdout", "three")}
    with refused("corrupt_database", "in the db format"):
        Client(db=tmp_path / "a.jsonl").ps()
    client.export(tmp_path / "a.txt", format="text")
    assert (tmp_path / "a.txt").read_text().endswith(f"three\n== task ({job.id}): exited with code 4\n\n")


def test_a_live_job_is_exported_as_it_stands(client, tmp_path):
    job = client.start("seq 100000; printf 'prompt> '; sleep 60", until="prompt").job
    client.export(tmp_path / "live.db")
    assert Client(db=tmp_path / "live.db").logs(job.id, tail=2).output == "100000\nprompt> "


def test_d11_an_export_keeps_its_time_and_its_live_jobs_do_not_age(client, tmp_path):
    job = client.start("cat").job
    client.export(tmp_path / "first.db")
    (first := Client(db=tmp_path / "first.db")).export(tmp_path / "second.db")
    moment, duration = first.status().exported_at, first.job(job.id).duration_s
    assert 0 < duration < client.job(job.id).duration_s and client.status().exported_at is None
    assert (datetime.fromisoformat(moment) - datetime.fromisoformat(job.started_at)).total_seconds() == pytest.approx(
        duration, abs=0.003
    )
    for file in (first, Client(db=tmp_path / "second.db")):
        assert (file.status().exported_at, file.ps().jobs[0].duration_s, file.why(job.id).duration_s) == (
            moment,
            duration,
            duration,
        )


def test_no_file_is_overwritten_unasked(client, home, tmp_path):
    (precious := tmp_path / "notes").write_text("mine")
    with refused("file_exists", "--force"):
        client.export(precious)
    with refused("bad_argument"):
        client.export(home / "prockeep.db", force=True)
    with refused("not_found"):
        client.export(tmp_path / "no" / "folder.db")
    assert precious.read_text() == "mine"


@pytest.mark.parametrize(
    ("content", "code"), [(None, "not_found"), ("", "bad_database"), ("text " * 99, "corrupt_database")]
)
def test_a_file_that_is_no_export_is_named(tmp_path, content, code):
    if content is not None:
        (tmp_path / "file").write_text(content)
    with refused(code, str(tmp_path / "file")):
        Client(db=tmp_path / "file").ps()


@pytest.mark.own_home
def test_queries_answer_when_no_supervisor_can_start(client, home):
    client.run("echo history")
    client.daemon("stop")
    (home / "live").rmdir()
    (home / "live").write_text("a file in the way")
    page = client.logs("j1")
    assert (page.output, page.stale) == ("history\n", True)
    assert "out of date" in subprocess.run(["prockeep", "history"], capture_output=True, text=True).stderr
    with refused("storage_error"):
        client.run("true")
    (home / "live").unlink()
