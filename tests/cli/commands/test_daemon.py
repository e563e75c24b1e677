import os

import pytest

from prockeep.system import backend
from tests.support.commands import python_path_with
from tests.support.processes import eventually
from tests.support.systems import IS_PORTABLE


@pytest.mark.own_home
def test_daemon_status_starts_nothing_and_run_stays_in_the_foreground(cli, home):
    assert (cli.json("daemon", "status")["running"], home.exists()) == (False, False)
    foreground = cli.spawn("daemon", "run")
    assert eventually(lambda: cli.json("daemon", "status")["pid"]) == foreground.pid
    assert cli.json("daemon", "run", status=2)["error"]["code"] == "already_running"
    assert cli.json("doctor")["ok"]
    foreground.terminate()
    assert foreground.wait() == 0


@pytest.mark.own_home
def test_doctor_names_the_back_end_and_a_broken_dependency(cli, tmp_path):
    (tmp_path / "sqlalchemy.py").write_text("raise RuntimeError('half installed')")
    checks = cli.json("doctor", status=1, env=os.environ | {"PYTHONPATH": python_path_with(tmp_path)})["checks"]
    found = {each["check"]: each for each in checks}
    assert (backend.NAME in found["system"]["detail"], bool(found["system"]["hint"])) == (True, IS_PORTABLE)
    assert "half installed" in found["supervisor"]["detail"]
