"""What a release stored opens whole. Each archive is from that release's scripts/make_fixture_home.py."""

import json
import os
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from prockeep import Client
from scripts.make_fixture_home import READER, WORKSPACE, answers
from tests.support.commands import ROOT, refused
from tests.support.git import commit, git
from tests.support.installs import Installation
from tests.support.processes import eventually
from tests.support.stores import ask_database, overwrite_page
from tests.support.suites import QUICK, SUITES, counts

pytestmark = pytest.mark.own_home

ARCHIVES = sorted(Path(__file__).parent.glob("release_*/home.tar.xz"))


@pytest.fixture(params=ARCHIVES, ids=lambda archive: archive.parent.name)
def recorded(request, home, configure):
    """Unpack a release's home, and return what that release said about its jobs."""
    configure('[retention]\nmax_age = "never"\n')
    return unpack(request.param, home)


def unpack(archive, home):
    subprocess.run(["tar", "-x", "--no-same-owner", "-f", archive, "-C", home], check=True)
    return json.loads((home / "answers.json").read_text())


def without_additions(new, old):
    """Drop the fields that a later release has added."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {name: without_additions(new[name], old[name]) for name in old if name in new}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(without_additions, new, old))
    return new


def assert_same_answers(client, recorded):
    jobs = [job for job in recorded if job != "search"]
    assert without_additions(answers(client, jobs), recorded) == recorded
    ended = [job.id for job in reversed(client.history(everywhere=True).jobs) if job.lines and not job.live]
    assert {line.job for line in client.iter_lines(everywhere=True, on_gap=lambda *_: None)} >= set(ended) > set()


def test_a_home_opens_whole(recorded, home):
    client = Client(home, WORKSPACE)
    assert_same_answers(client, recorded)
    spooled = client.wait("spooled")
    assert (spooled.job.exit_code, spooled.output) == (4, "before\nwith no supervisor\n")
    failed = {job.id for job in client.history(failed=True).jobs if job.attempt}
    assert {job.id for job in client.history().jobs if job.crashes} >= failed > set()
    assert {each.id for each in client.status().failures} & failed
    assert Client(home, WORKSPACE, reader="new").ps().notices == []
    assert client.restart("exited", until="never").job.attempt == 2
    assert client.run("true", cwd="/").job.id == f"j{int(spooled.job.id[1:]) + 1}"
    assert client.repair().damaged_file is None


@pytest.mark.exhaustive
def test_a_home_and_an_export_that_the_installed_release_1_1_writes_open_whole(home, tmp_path, released_wheel):
    """The frozen archive may be older than the release's last commit."""
    old, archive = Installation(tmp_path / "venv", released_wheel("1.1.0")), tmp_path / "home.tar.xz"
    assert "1.1.0" in subprocess.check_output([old.bin / "prockeep", "--version"], text=True)
    subprocess.run([old.bin / "python", ROOT / "scripts" / "make_fixture_home.py", archive], check=True)
    home.mkdir()
    recorded = unpack(archive, home)
    assert_same_answers(Client(db=home / "export.db"), recorded)
    assert_same_answers(client := Client(home, WORKSPACE), recorded)
    spooled = client.wait("spooled")
    assert (spooled.job.exit_code, spooled.output) == (4, "before\nwith no supervisor\n")


@pytest.mark.exhaustive
def test_the_index_of_release_1_1_is_carried_over_and_redact_clears_it_in_the_backup(home, tmp_path, released_wheel):
    old, backup = Installation(tmp_path / "venv", released_wheel("1.1.0")), home / "prockeep.db.backup-0009"
    for command in ("seq -f 'request %.0f done' 900000", "echo request 17 done"):
        subprocess.run([old.bin / "prockeep", "run", "-c", command], stdout=subprocess.DEVNULL, check=True)
    eventually(lambda: ask_database(home, "SELECT count(slot) FROM chunks") > 8)
    old.json("daemon", "stop")

    def assert_found(client):
        numbers = range(17, 900_000, 29_989)
        found = [[each.line for each in client.search(f"request {number} done").matches] for number in numbers]
        assert found == [[1, 17], *([number] for number in numbers[1:])]

    assert_found(Client(db=home / "prockeep.db"))
    assert_found(client := Client(home))
    eventually(lambda: not ask_database(home, "SELECT count(*) FROM chunks WHERE stage < 2"))
    eventually(lambda: ask_database(home, "SELECT count(slot) FROM chunks") > 8)
    assert_found(client)
    assert ask_database(home, "SELECT jobs FROM totals") == 2
    assert client.redact("request 424242").files == [str(backup)]
    with closing(sqlite3.connect(backup)) as db:
        assert db.execute("SELECT count(*) FROM signature_stripes").fetchone() == (0,)
    assert_found(Client(db=backup))


@pytest.mark.parametrize("recorded", ARCHIVES[1:], indirect=True, ids=lambda archive: archive.parent.name)
def test_a_reader_keeps_its_place_and_its_notices(recorded, home):
    agent = Client(home, WORKSPACE, reader=READER)
    (notice,) = (each for each in agent.notices().notices if "spooled" not in each.text)
    assert "unseen: exited 5" in notice.text
    assert agent.wait("unseen").output == "unseen\n"


@pytest.mark.parametrize("recorded", ARCHIVES[2:], indirect=True, ids=lambda archive: archive.parent.name)
def test_verdicts_and_recorded_commands_are_kept(recorded, home):
    for client in (Client(db=home / "export.db"), Client(home, WORKSPACE)):
        assert counts(why := client.why("tests")) == {"new": 1, "fixed": 1}
        assert why.verdict.since.changed_files == ["report"]
        assert [(each.id[-1], each.status) for each in client.tests().tests] == [("b", "failing"), ("a", "fixed")]
        (conversation,) = client.conversations().conversations
        assert [job.exit_code for job in client.history(owner=conversation.owner).jobs] == [2]


def test_an_export_opens_whole_and_is_not_changed(recorded, home):
    before = (home / "export.db").read_bytes()
    assert_same_answers(Client(db=home / "export.db"), recorded)
    assert (home / "export.db").read_bytes() == before
    briefing = Client(db=home / "export.db").status()
    (live,) = (job for job in briefing.jobs if job.live)
    assert live.started_at <= briefing.exported_at and live.duration_s < 60


@pytest.mark.parametrize("is_migrated", [False, True], ids=["as released", "migrated"])
@pytest.mark.exhaustive
def test_a_home_whose_first_page_is_gone_is_repaired(recorded, home, is_migrated):
    client = Client(home, WORKSPACE)
    if is_migrated:
        client.wait("spooled")
        client.daemon("stop")
    overwrite_page(home)
    assert len(client.repair().saved) == len(recorded)
    assert_same_answers(client, recorded)


@pytest.mark.exhaustive
def test_a_repair_keeps_the_rows_of_a_table_that_has_gained_a_column(recorded, home):
    job = next(job for job, said in recorded.items() if "screen" in said)
    with closing(sqlite3.connect(home / "prockeep.db")) as db, db:
        row = [int(recorded[job]["screen"]["job"]["id"][1:]), 1 << 30, 7, 30, b"saved"]
        db.execute("REPLACE INTO screens (job, at_offset, height, width, drawing) VALUES (?, ?, ?, ?, ?)", row)
    overwrite_page(home)
    (client := Client(home, WORKSPACE)).repair()
    assert (client.screen(job).rows, client.screen(job).screen) == (7, "saved")


@pytest.mark.exhaustive
def test_a_home_that_is_too_damaged_to_migrate_is_repaired(recorded, home):
    client = Client(home, WORKSPACE)
    overwrite_page(home, of_table="attempts")
    with refused("corrupt_database", "prockeep repair"):
        client.attempts("exited")
    assert len(client.repair().saved) == len(recorded)
    assert client.logs("large", tail=1).output == "request 40000 done\n"


@pytest.mark.exhaustive
def test_runs_of_release_1_1_get_verdicts(home, workspace, tmp_path, released_wheel):
    old, suite = Installation(tmp_path / "venv", released_wheel("1.1.0")), SUITES["unittest"]
    git("init")
    commit()
    for fates in ({"a": "pass", "b": "fail", "c": "fail"}, {"a": "fail", "b": "fail", "c": "pass"}):
        suite.write(workspace, **fates)
        for words in (["run", "-c", suite.command], ["diff", "j1"]):  # the second waits for git
            subprocess.run([old.bin / "prockeep", *words], env=os.environ | QUICK, stdin=subprocess.DEVNULL)
    subprocess.run([old.bin / "prockeep", "export", "../old.db"], check=True)
    for client in (Client(db=tmp_path / "old.db"), Client(home)):
        assert counts(why := client.why("j2")) == {"new": 1, "still": 1, "fixed": 1}
        assert why.verdict.since.changed_files == ["test_shop.py"]
        listed = {each.id[-1]: (each.status, each.first_failed) for each in client.tests().tests}
        assert listed == {"a": ("failing", "j2"), "b": ("failing", "j1"), "c": ("fixed", "j1")}
    suite.write(workspace, a="fail", b="pass", c="pass")
    assert counts(suite.run(client)) == {"still": 1, "fixed": 1}
