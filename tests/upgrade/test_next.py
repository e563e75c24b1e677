"""What this release does when a later one is installed under its running processes."""

import json
import shutil
import urllib.request

import pytest

from prockeep import __version__
from tests.support.installs import Installation
from tests.support.processes import is_alive
from tests.support.services import fetch

pytestmark = [pytest.mark.own_home, pytest.mark.exhaustive]


@pytest.fixture
def installed(home, tmp_path, wheel):
    return Installation(tmp_path / "venv", wheel)


def test_servers_load_none_of_their_code_late(installed, client, mcp, cli):
    client.daemon("start")
    server, exec_mcp, exec_json, procman = (
        mcp(str(installed.bin / program), *words)
        for program, *words in (["prockeep", "mcp"], ["exec-mcp"], ["exec-json-mcp"], ["mcp_procman"])
    )
    dashboard = json.loads(cli.spawn("web", "--json", program=installed.bin / "prockeep").stdout.readline())
    for module in (installed.site / "prockeep").rglob("*.py"):
        module.write_text("raise SystemExit('this is a file of another release')")
        shutil.rmtree(module.parent / "__pycache__", ignore_errors=True)

    assert server("run", command="echo [1]", schema='{"type": "array"}')["schema_valid"]
    assert server("read", is_error=True, job="j9")["error"]["code"] == "not_found"
    assert exec_mcp.raw("run_command", command="echo", args=["hi"]).structured_content["stdout"] == "hi\n"
    assert exec_json("run_command", cmd="echo [1]", schema='{"type": "array"}')["schema_valid"]
    _, pid = json.loads(procman.raw("process_start", command=["sh", "-c", "echo line; cat"]).content[0].text)
    client.wait(f"pid:{pid}", until="line")
    assert json.loads(procman.raw("stdio_get_lines", pid=pid).content[0].text) == ["line\n"]
    request = urllib.request.Request(dashboard["url"].replace("/?", "/api/jobs/j1/lines?"))
    request.add_header("Authorization", f"Bearer {dashboard['token']}")
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as page:
        assert b"[1]" in page.read()
    shutil.rmtree(installed.site / "prockeep/web/static")
    assert "import " in fetch(dashboard["url"].replace("/?", "/static/scripts/main.js?"))


def test_a_supervisor_makes_way_instead_of_starting_a_worker_of_a_later_release(installed, mcp):
    server = mcp(str(installed.bin / "prockeep"), "mcp")
    job = server("start", command="cat")["job"]
    old_pid = installed.json("daemon", "status")["pid"]
    version_file = installed.site / "prockeep" / "__init__.py"
    version_file.write_text(version_file.read_text().replace(__version__, "99.0.0"))

    assert server("run", command="echo [1]", schema='{"type": "array"}')["schema_valid"]

    assert not is_alive(old_pid)
    assert server("send", job=job["id"], text="hi")["output"] == "hi\n"
