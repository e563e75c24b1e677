"""Real servers: no notice while they are healthy, and one for each planted fault."""

import re
import tempfile
from pathlib import Path

import pytest

from tests.support.commands import node_package
from tests.support.live_servers import SERVERS, Trial, lay_out, replace_in
from tests.support.processes import eventually, kill_supervisor
from tests.support.services import declare

pytestmark = pytest.mark.exhaustive


@pytest.mark.timeout(400)
@pytest.mark.parametrize("name", SERVERS)
def test_a_healthy_run_gives_no_notice_and_each_fault_gives_one(new_reader, name):
    node_package("next")
    with tempfile.TemporaryDirectory() as folder:  # PostgreSQL's user cannot enter pytest's own
        reader = new_reader(workspace=folder)
        trial = Trial(SERVERS[name], reader, folder)
        assert trial.false_alarms() == []
        for fault in trial.server.faults:
            notices, _ = trial.plant(fault)
            assert [fault.is_told_by(each) for each in notices] == [True], (notices, trial.log)
            assert not fault.edit or trial.mend(fault) == (None, []), trial.log
        reader.stop(trial.job, grace=1)


@pytest.mark.own_home
@pytest.mark.parametrize("kills", [False, True])
def test_django_and_vite_in_one_workspace(cli, client, workspace, kills):
    def brief(*words):
        if kills:
            kill_supervisor(client)
        return cli("--brief", *words).out

    def curl(service, path):
        return brief(
            "run", "-c", f"curl -s -o /dev/null -w '%{{http_code}}' 127.0.0.1:${{services.{service}.port}}{path}"
        )

    def edit(*change):
        replace_in(*change)
        client.wait(idle=2)

    node_package("vite")
    servers = {"api": SERVERS["Django"], "ui": SERVERS["Vite"]}
    for server in servers.values():
        lay_out(server, workspace)
    declare(
        **{name: {"command": each.command, "port": "auto", "ready": {"port": "own"}} for name, each in servers.items()}
    )
    brief("up")
    client.wait(idle=2)
    for name, path in (("api", "/"), ("ui", "/main.ts")):
        fault = servers[name].faults[0]
        assert curl(name, path).endswith("\n200\n")
        edit(*fault.edit)
        notice, _, status = curl(name, path).splitlines()
        assert (fault.is_told_by(notice), status) == (True, "500")
        assert fault.place in brief("status")
        edit(fault.edit[0], fault.edit[2], fault.edit[1])
        assert re.fullmatch(r"j\d+: exited 0 .*\n200\n", curl(name, path))
        assert "error" not in brief("status")

    replace_in(*servers["api"].faults[1].edit)  # L3
    eventually(lambda: client.job("api").ready is False)
    briefing = brief("status")
    assert re.search(r"! j\d+ api: not ready: .* closed its port \d+\n! j\d+ api: new error.*SyntaxError", briefing)
    assert re.search(r"\napi +j\d+ not ready, 1 open error +-\n", briefing)
    Path("shop/views.py").write_text(servers["api"].files["shop/views.py"])
    eventually(lambda: client.job("api").ready)
    assert re.match(r"! j\d+ api: recovered, and is ready\n2 of 2 services up", brief("status"))


def test_a_failed_test_stays_open_while_vitest_runs_another_file(new_reader, workspace):
    server = SERVERS["vitest"]
    other = {"other.test.js": 'import { test } from "vitest";\ntest("is well", () => {});\n'}
    trial = Trial(server._replace(files=server.files | other), new_reader(), workspace)
    trial.plant(server.faults[0])
    trial.run("echo >> other.test.js")
    trial.settle()
    assert [each.test for each in trial.client.status(trial.job).open_errors.errors] == ["adds"]
