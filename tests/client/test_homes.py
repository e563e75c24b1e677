"""A user who has no folder of their own, as in a container that runs under any uid."""

import os
import pwd
from functools import partial

import pytest

from prockeep import Client
from prockeep.config.settings import load_settings
from prockeep.fleet.settings import FLEET_TABLE
from tests.support.commands import refused
from tests.support.systems import linux_only, unshare

pytestmark = pytest.mark.own_home


@pytest.fixture(params=[None, "", "relative"])
def unusable_home_variable(request, home, monkeypatch):
    monkeypatch.delenv("HOME")
    if request.param is not None:
        monkeypatch.setenv("HOME", request.param)


@pytest.fixture
def nameless(cli, unusable_home_variable):
    """Runs the CLI under a uid that passwd lacks."""
    uid = max(each.pw_uid for each in pwd.getpwall() if each.pw_uid < 60000) + 1
    return partial(cli, under=unshare("--user", f"--map-user={uid}"))


@linux_only("user namespaces")
def test_with_no_folder_for_the_home_the_error_names_the_variable(nameless, workspace, monkeypatch):
    monkeypatch.delenv("PROCKEEP_HOME")
    assert "set PROCKEEP_HOME" in nameless("run", "true", status=125).err
    for given in ("", "~/state", "~no-such-user/state"):
        monkeypatch.setenv("PROCKEEP_HOME", given)
        assert "set PROCKEEP_HOME" in nameless("ps", status=2).err
    assert os.listdir(workspace) == [".git"]


@linux_only("user namespaces")
@pytest.mark.exhaustive
def test_a_given_home_or_file_is_enough_and_other_tildes_are_refused(nameless, workspace, monkeypatch):
    assert nameless("run", "echo", "hi").out == "hi\n"
    nameless("export", "jobs.db")
    for words in (
        ("export", "~/jobs.db"),
        ("setup", "codex"),
        ("--db", "~/jobs.db", "history"),
        ("--workspace", "~/project", "ps"),
        ("start", "--cwd", "~", "true"),
        ("start", "--env-file", "~/.env", "true"),
    ):
        assert "cannot expand the ~" in nameless(*words, status=2).err
    with monkeypatch.context() as patch:
        patch.delenv("PROCKEEP_HOME")
        assert nameless("--db", "jobs.db", "logs", "j1").out == "hi\n"
        assert "set PROCKEEP_HOME" in nameless("--db", "jobs.db", "setup", "cursor", status=2).err
    assert sorted(os.listdir(workspace)) == [".git", "jobs.db"]


def test_passwd_stands_in_for_home(unusable_home_variable):
    assert Client("~/state").home == os.path.join(pwd.getpwuid(os.getuid()).pw_dir, "state")


def test_the_tilde_of_an_unknown_user_is_refused(client, home, configure):
    with refused("bad_argument", "no such user", "./"):
        client.run("true", schema="~no-such-user/schema.json")
    configure('[fleet]\nca_file = "~no-such-user/ca.pem"')
    with refused("bad_config", "fleet.ca_file", "no such user"):
        load_settings(str(home / "config.toml"), [FLEET_TABLE])


@pytest.mark.own_home
@pytest.mark.exhaustive
def test_a_home_whose_path_is_too_long_for_sqlite_says_so(cli, tmp_path):
    environment = os.environ | {"PROCKEEP_HOME": str(tmp_path.joinpath(*["x" * 200] * 3))}
    assert "path is too long" in cli("run", "true", status=125, env=environment).err
    checks = {each["check"]: each["detail"] for each in cli.json("doctor", status=1, env=environment)["checks"]}
    assert "path is too long" in checks["supervisor"] and "path is too long" in checks["database"]
