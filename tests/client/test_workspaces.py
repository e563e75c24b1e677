import os
from pathlib import Path

import pytest

from prockeep import Client
from tests.support.commands import refused
from tests.support.services import declare

STRANGER, OWNER = 54321, 54322

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can make the files of other users")
each_marker = pytest.mark.parametrize("marker", [".git", "prockeep.toml"])


@pytest.fixture
def workspace_in(workspace, monkeypatch):
    def enter(folder):
        folder.mkdir(parents=True, exist_ok=True)
        monkeypatch.chdir(folder)
        return Path(Client().workspace)

    return enter


@each_marker
def test_the_nearest_marker_wins(workspace, workspace_in, marker):
    app = workspace / "apps" / "web"
    assert workspace_in(app) == workspace
    (app / marker).touch()
    assert workspace_in(app) == workspace_in(app / "src" / "deep") == app


@each_marker
@pytest.mark.parametrize("spelling", ["user", "user/", "link"])
def test_the_users_folder_and_those_above_it_capture_nothing(workspace_in, tmp_path, monkeypatch, marker, spelling):
    (tmp_path / "link").symlink_to(user := tmp_path / "user")
    monkeypatch.setenv("HOME", f"{tmp_path}/{spelling}")
    for folder in (tmp_path, user):
        (folder / marker).touch()
        assert [workspace_in(each) for each in (user, user / "a", user / "a/b")] == [user, user / "a", user / "a/b"]
    (user / "a" / marker).touch()
    assert workspace_in(user / "a/b") == user / "a"


def test_a_project_that_holds_the_users_folder_keeps_its_other_folders(workspace, workspace_in, monkeypatch):
    monkeypatch.setenv("HOME", str(workspace / ".home"))
    assert workspace_in(workspace / "src") == workspace


def test_stop_all_beside_a_repository_of_dotfiles_stops_only_this_project(client, cli, workspace_in, tmp_path):
    (tmp_path / "user" / ".git").mkdir()
    jobs = [workspace_in(tmp_path / "user" / name) and client.start("cat").job.id for name in "ab"]
    assert [job["id"] for job in cli.json("stop", "--all")["jobs"]] == jobs[1:]


@as_root
@each_marker
def test_a_strangers_marker_is_passed_over(workspace, workspace_in, marker):
    (shared := workspace / "shared").mkdir()
    (shared / marker).symlink_to(workspace / ".git")
    for each in (shared, shared / marker):
        os.lchown(each, STRANGER, STRANGER)
    assert workspace_in(shared / "mine") == workspace


@as_root
def test_roots_marker_captures_no_other_users_folder(workspace, workspace_in, monkeypatch):
    (mine := workspace / "mine").mkdir()
    os.chown(mine, OWNER, OWNER)
    monkeypatch.setattr(os, "geteuid", lambda: OWNER)
    assert workspace_in(mine) == mine


@as_root
def test_up_runs_your_file_and_not_one_planted_above(client, workspace_in, tmp_path):
    workspace_in(mine := tmp_path / "shared" / "mine")
    (mine / "Procfile").write_text("mine: cat\n")
    declare(mine.parent, theirs={"command": "cat"})
    (mine.parent / ".git").mkdir()
    for name in (".git", "prockeep.toml"):
        os.chown(mine.parent / name, STRANGER, STRANGER)
    assert [job.name for job in client.up().jobs] == ["mine"]


@as_root
@pytest.mark.parametrize("name", ["prockeep.toml", "Procfile", ".env"])
@pytest.mark.parametrize("theirs", ["file", "link", "target"])
def test_a_strangers_file_is_refused(client, workspace, name, theirs):
    Path("Procfile").write_text("web: cat\n")
    declare(web={"command": "cat"}) if name == "prockeep.toml" else Path(name).touch()
    if theirs != "file":
        Path(name).symlink_to(Path(name).rename("target"))
    os.lchown("target" if theirs == "target" else name, STRANGER, STRANGER)
    with refused("bad_config", str(workspace / name), f"uid {STRANGER}", "chown"):
        client.up()
    assert f"uid {STRANGER}" in client.status().note and not client.history().jobs


@as_root
def test_root_works_in_a_mounted_repository_of_another_user(client, workspace, workspace_in):
    declare(web={"command": "echo $WORD; cat", "ready": {"pattern": "hello"}})
    Path(".env").write_text("WORD=hello\n")
    Path("src").mkdir()
    for each in (workspace, *workspace.iterdir()):
        os.chown(each, OWNER, OWNER)
    assert workspace_in(workspace / "src") == workspace
    assert [job.ready for job in client.up().jobs] == [True]
