import json
import os
import shutil
from pathlib import Path

import pytest

from tests.support.commands import PYTHON, ROOT, refused
from tests.support.processes import eventually, gate, kill_supervisor
from tests.support.services import declare, details, lines_of, live_files

NIGHTLY = {"command": "true", "schedule": "30 1 * * *", "timezone": "America/New_York"}


@pytest.fixture
def set_clock(cli, home, tmp_path):
    def set_clock(text):
        (tmp_path / "draft").write_text(text)
        os.replace(tmp_path / "draft", tmp_path / "clock")

    set_clock("2027-03-13T12:00-05")
    home.mkdir()
    supervisor = cli.spawn(ROOT / "tests/support/clocked_supervisor.py", home, tmp_path / "clock", program=PYTHON)
    assert supervisor.stdout.readline() == b"serving\n"
    return set_clock


def await_next_runs(client, **expected):
    eventually(lambda: {each.name: each.next_run[:16] for each in client.status().services} == expected)
    eventually(lambda: not client.ps().jobs)


def count(client, name):
    return len(client.history(name=name).jobs)


@pytest.mark.own_home
def test_both_changes_of_the_clocks(set_clock, client, cli):
    declare(backup=NIGHTLY | {"schedule": "30 2 * * *"})
    assert (client.up().jobs, client.status().services[0].state) == ([], "scheduled")
    for call in (client.status, client.read, client.stop):
        with refused("not_found", "2027-03-14T07:00"):
            call("backup")
    set_clock("2027-03-14T03:00-04")  # there is no 2:30 in this night
    await_next_runs(client, backup="2027-03-15T06:30")
    assert (count(client, "backup"), client.status("backup").next_run) == (1, "2027-03-15T06:30:00.000Z")

    set_clock("2027-11-06T12:00-04")
    declare(backup=NIGHTLY)
    assert "backup runs next at 2027-11-0" in cli("up").out
    for moment in ("2027-11-07T01:30-04", "2027-11-07T01:30-05"):
        set_clock(moment)
        await_next_runs(client, backup="2027-11-08T06:30")
    set_clock("2027-11-08T01:30-05")
    await_next_runs(client, backup="2027-11-09T06:30")
    assert count(client, "backup") == 3


@pytest.mark.own_home
def test_after_a_sleep_only_catch_up_makes_up_for_missed_runs_and_only_once(set_clock, client):
    declare(plain=NIGHTLY, eager=NIGHTLY | {"catch_up": True}, hourly={"command": "true", "every": "1h"})
    client.up()
    set_clock("2027-03-14T01:30:30-05")
    await_next_runs(client, plain="2027-03-15T05:30", eager="2027-03-15T05:30", hourly="2027-03-14T07:00")
    set_clock("2027-03-20T12:00:10-04")
    await_next_runs(client, plain="2027-03-21T05:30", eager="2027-03-21T05:30", hourly="2027-03-20T17:00")
    assert [count(client, name) for name in ("plain", "eager", "hourly")] == [1, 2, 1]
    assert "catch_up" in details(client, "plain", "skipped")[0]["reason"]
    set_clock("2026-01-01T12:00Z")
    await_next_runs(client, plain="2026-01-02T06:30", eager="2026-01-02T06:30", hourly="2026-01-01T13:00")


@pytest.mark.parametrize("catch_up", [False, True])
def test_runs_never_overlap_and_each_is_in_the_history(client, catch_up):
    command = f"mkdir held || exit 9; cat; echo ran >> runs; {gate()}; sleep .25; rmdir held"
    declare(sync={"command": command, "every": "100ms", "catch_up": catch_up})
    client.up()
    eventually(lambda: lines_of("runs") and (catch_up or details(client, "sync", "skipped")))
    Path("go").touch()
    eventually(lambda: len(lines_of("runs")) >= 3)
    assert [each.name for each in client.down().schedules] == ["sync"]
    runs = client.history(name="sync").jobs
    assert (len(runs) >= 3, {job.exit_code for job in runs[1:]}) == (True, {0})
    assert client.status().services[0].next_run is None


@pytest.mark.own_home
@pytest.mark.exhaustive
def test_a_schedule_keeps_the_supervisor_and_goes_on_by_itself_after_a_kill(client, configure, home):
    configure('[supervisor]\nidle_exit = "100ms"')
    declare(tick={"command": "echo >> runs", "every": "3s"})
    client.up()
    pid = client.daemon("status").pid
    eventually(lambda: lines_of("runs") and len(live_files(home)) == 1)
    assert kill_supervisor(client) == pid
    eventually(lambda: len(lines_of("runs")) == 2)
    client.stop(all=True)
    eventually(lambda: not live_files(home))


@pytest.mark.own_home
def test_after_a_reboot_only_resume_brings_a_schedule_back(client, home, monkeypatch):
    monkeypatch.setenv("SECRET", "hunter2")
    declare(backup={"command": "true", "every": "1h", "catch_up": True})
    client.up()
    client.daemon("stop")
    (file,) = (home / "live").glob("schedule-*")
    file.write_text(json.dumps(json.loads(file.read_text()) | {"boot_id": "another", "due_at": 1000}))
    assert ([each.state for each in client.status().services], "hunter2" in file.read_text()) == (["down"], False)
    client.daemon("start", resume=True)
    eventually(lambda: count(client, "backup") == 1)


def test_a_cron_line_is_in_its_callers_zone(client, monkeypatch):
    declare(backup={"command": "true", "schedule": "@daily"})
    monkeypatch.setenv("TZ", "CET-1CEST")
    with refused("bad_config", "services.backup", "timezone"):
        client.up()
    monkeypatch.setenv("TZ", "Asia/Kolkata")
    assert client.up().schedules[0].next_run.endswith("T18:30:00.000Z")
    assert [(each.name, each.next_run) for each in client.stop(all=True).schedules] == [("backup", None)]


def test_a_schedule_ends_with_its_definition_or_its_folder(client, tmp_path):
    def scheduled(prefix):
        return [each.name for each in client.status(everywhere=True).services if each.next_run and prefix in each.name]

    (folder := tmp_path / "other").mkdir()
    hourly, name = {"command": "sleep 600", "every": "1h"}, f"s{os.getpid()}"
    declare(folder, **{f"{name}a": hourly, f"{name}b": hourly, f"{name}c": {"command": "sleep 600"}})
    client.up(workspace=folder)
    declare(folder, **{f"{name}a": {"command": "sleep 600"}, f"{name}c": hourly})
    client.up(workspace=folder)
    eventually(lambda: [job.name for job in client.ps(workspace=folder).jobs] == [f"{name}a"])
    assert scheduled(name) == [f"{name}c"]
    shutil.rmtree(folder)
    eventually(lambda: not scheduled(name))


@pytest.mark.own_home
def test_a_run_that_cannot_be_created_is_told(set_clock, client, reader, home):
    declare(backup={"command": "true", "every": "1h"})
    reader.up()
    (counter := home / "last-job").mkdir()  # so that no job can get an id
    set_clock("2027-03-13T13:00-05")
    eventually(lambda: "backup: the run of 2027-03-13T18:00:00.000Z could not start" in (client.status().note or ""))
    with refused("not_found", "no run yet", "could not start"):
        client.status("backup")

    counter.rmdir()
    set_clock("2027-03-13T14:00-05")
    await_next_runs(client, backup="2027-03-13T20:00")
    assert (count(client, "backup"), client.status().note) == (1, None)

    counter.unlink()
    counter.mkdir()
    set_clock("2027-03-13T15:00-05")
    (notice,) = reader.notices(wait=True, max_wait=20).notices
    assert "the run of 2027-03-13T20:00:00.000Z could not start" in notice.text
