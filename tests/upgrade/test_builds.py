"""What this build does when its files change under its running processes, or another installation shares its home."""

import http.client
import json
import os
import shutil
import subprocess
import urllib.parse
import urllib.request
from contextlib import closing

import pytest

from prockeep import __version__
from tests.support.commands import PYTHON, ROOT
from tests.support.processes import eventually, gate, is_alive

pytestmark = pytest.mark.own_home


class Checkout:
    """A copy of the source, which an edit upgrades as `git pull` would."""

    def __init__(self, folder):
        self.package = folder / "prockeep"
        shutil.copytree(ROOT / "supervisor" / "prockeep", self.package)
        shutil.copytree(ROOT / "migrations", self.package / "_migrations")
        path = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
        self.python = ["env", f"PYTHONPATH={path}", PYTHON]
        self.command = [*self.python, "-m", "prockeep"]

    def edit(self, name, old="", new="# changed\n"):
        path = self.package / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new, 1))

    def change_contract(self):
        """Rename an operation, so that neither build could follow the other."""
        self.edit("model/requests.py", 'op = "ps"', 'op = "list"')

    def set_version(self, version):
        self.edit("__init__.py", __version__, version)

    def json(self, command, *words):
        done = subprocess.run([*self.command, command, "--json", *words], capture_output=True, text=True)
        return json.loads(done.stdout or pytest.fail(done.stderr))

    def supervisor(self):
        """Make a call, and return the PID of the supervisor that has answered it."""
        assert "jobs" in self.json("ps")
        return self.json("daemon", "status")["pid"]


@pytest.fixture
def checkout(home, tmp_path):
    return Checkout(tmp_path / "one")


@pytest.fixture
def other(home, tmp_path):
    return Checkout(tmp_path / "other")


def test_a_pull_that_keeps_the_version_replaces_the_supervisor_once_and_keeps_the_jobs(checkout):
    job, old = checkout.json("start", "-c", "read x; echo $x; exit 3")["job"], checkout.supervisor()
    checkout.edit("daemon/server.py")
    new = checkout.supervisor()
    assert (new != old, is_alive(old), checkout.supervisor()) == (True, False, new)
    ended = checkout.json("send", job["id"], "on", "--until", "never")
    assert (ended["job"]["pid"], ended["job"]["exit_code"], ended["output"]) == (job["pid"], 3, "on\n")


def test_installations_that_understand_each_other_share_one_supervisor(checkout, other):
    other.edit("cli/views.py")
    assert len({each.supervisor() for each in (checkout, other, checkout, other)}) == 1


@pytest.mark.parametrize(("older", "newer"), [("1.2.0rc1", "1.2.0"), ("1.9.0", "1.10.0")])
@pytest.mark.exhaustive
def test_the_newer_release_takes_the_home_over_and_keeps_it(checkout, other, older, newer):
    checkout.set_version(older)
    other.set_version(newer)
    first, second, third, fourth = (each.supervisor() for each in (checkout, other, checkout, other))
    assert first != second == third == fourth
    assert checkout.json("daemon", "status")["version"] == newer


@pytest.mark.exhaustive
def test_an_installation_that_would_misunderstand_the_newer_one_is_told_which_to_upgrade(checkout, other):
    old = checkout.supervisor()
    other.change_contract()
    assert (new := other.supervisor()) != old
    refusal = checkout.json("ps")["error"]
    assert (refusal["code"], str(other.package) in refusal["message"]) == ("upgraded", True)
    assert str(checkout.package) in refusal["hint"]
    assert other.supervisor() == new
    assert checkout.json("daemon", "stop")["running"] is False


@pytest.mark.parametrize("era", ["legacy", "auto"])
@pytest.mark.exhaustive
def test_an_mcp_server_starts_itself_again_as_the_new_build(checkout, mcp, era):
    server = mcp(*checkout.command, "mcp", mode=era)
    job = server("start", command="read x; echo got $x; exit 7")["job"]
    for word in ("second", "third"):
        checkout.edit("mcp/calls.py", 'return "it runs on: ', f'return "it runs on: {word} ')
        checkout.edit("model/requests.py")
        checkout.supervisor()
        assert word in server("wait", job=job["id"], max_wait=0)["next"]
    ended = server("send", job=job["id"], text="hi", until="never")
    assert (ended["job"]["pid"], ended["job"]["exit_code"], ended["output"]) == (job["pid"], 7, "got hi\n")
    assert "HANDOVER" not in server("run", command="env")["output"]


@pytest.mark.exhaustive
def test_an_mcp_server_whose_successor_cannot_start_stays_and_says_what_is_wrong(checkout, mcp):
    server = mcp(*checkout.command, "mcp", "--brief")
    assert "exited 0" in server.raw("run", command="true").content[0].text
    checkout.edit("mcp/server.py", new="import late_dependency\n")
    checkout.change_contract()
    checkout.supervisor()
    (line,) = server.raw("history").content[0].text.splitlines()
    assert line.startswith("error upgraded: prockeep has been upgraded") and "restart" in line
    (checkout.package.parent / "late_dependency.py").touch()
    eventually(lambda: "j1" in server.raw("history").content[0].text)


@pytest.mark.exhaustive
def test_the_dashboard_starts_itself_again_at_the_same_address(checkout, cli):
    dashboard = cli.spawn(*checkout.command[1:], "web", "--json", program=checkout.command[0])
    address = urllib.parse.urlsplit(json.loads(dashboard.stdout.readline())["url"])
    connections = [http.client.HTTPConnection(address.netloc)]

    def get(path):
        """The next connection is opened ahead, as a browser's is. So one is always waiting at the handover."""
        connections.append(http.client.HTTPConnection(address.netloc))
        connections[-1].connect()
        with closing(connections.pop(0)) as connection:
            connection.request("GET", f"{path}?{address.query}")
            return connection.getresponse().read().decode()

    checkout.json("daemon", "stop")
    before = json.loads(get("/api/pulse"))["build"]
    checkout.edit("web/static/scripts/main.js", new="// the next build\n")
    checkout.change_contract()
    eventually(lambda: "the next build" in get("/static/scripts/main.js"))
    assert json.loads(get("/api/pulse"))["build"] != before
    assert (json.loads(get("/api/jobs"))["jobs"], dashboard.poll()) == ([], None)
    connections.pop().close()
    assert not checkout.json("daemon", "status")["running"]


STALE_PROGRAM = """
import sys
from prockeep import Client, ProckeepError

client = Client()
client.ps()
for line in sys.stdin:
    try:
        eval(line)
        print("done", flush=True)
    except ProckeepError as error:
        print(error.code, flush=True)
"""


@pytest.mark.exhaustive
def test_a_stale_program_goes_on_until_it_would_mix_two_builds(checkout, cli):
    program = cli.spawn(*checkout.python[1:], "-c", STALE_PROGRAM, program=checkout.python[0], stdin=subprocess.PIPE)

    def outcome(code):
        os.write(program.stdin.fileno(), f"{code}\n".encode())
        return os.fsdecode(program.stdout.readline()).strip()

    assert outcome("client.ps()") == "done"
    checkout.edit("client/admin/doctor.py")
    checkout.supervisor()
    assert (outcome("client.ps()"), outcome("client.doctor()")) == ("done", "upgraded")
    checkout.json("daemon", "stop")
    assert outcome("client.ps()") == "done"
    checkout.change_contract()
    checkout.supervisor()
    assert outcome("client.ps()") == "upgraded"


@pytest.mark.parametrize("form", [[], ["--brief"]])
def test_a_run_that_upgrades_prockeep_gives_its_output_and_its_status(checkout, form):
    upgrade = f"echo '# next' >> {checkout.package}/model/requests.py; sleep 0.3; echo upgraded; exit 4"
    done = subprocess.run([*checkout.command, *form, "run", "-c", upgrade], capture_output=True, text=True)
    assert (done.returncode, done.stdout.splitlines()[-1], done.stderr) == (4, "upgraded", "")


@pytest.mark.exhaustive
def test_a_supervisor_makes_way_instead_of_starting_a_worker_of_another_build(checkout, cli, workspace):
    command = f"{gate()}; echo [1]"
    run = cli.spawn(
        *checkout.command[1:], "run", "--json", "--extract-json", "-c", f"seq 30000; {command}", program="env"
    )
    eventually(lambda: checkout.json("ps")["jobs"])
    old = checkout.supervisor()
    checkout.edit("store/output/json_values.py")
    (workspace / "go").touch()
    assert (json.load(run.stdout)["parsed_json"], is_alive(old)) == ([1], False)


def test_a_broken_emulator_is_an_error_and_no_other_takes_its_place(checkout):
    checkout.edit("terminal/ghostty.py", "from pyghostty", "from no_such_library")
    assert checkout.json("start", "--pty", "--", "cat")["error"]["code"] == "broken_install"
    assert [each["check"] for each in checkout.json("doctor")["checks"] if not each["ok"]] == ["terminals"]
    assert checkout.json("run", "--", "echo", "hi")["output"] == "hi\n"


@pytest.mark.exhaustive
def test_a_run_under_which_the_supervisor_changes_its_contract_delivers_to_the_end(checkout, cli, workspace):
    run = cli.spawn(*checkout.command[1:], "run", "-c", f"echo before; {gate()}; echo after; exit 7", program="env")
    assert run.stdout.readline() == b"before\n"
    checkout.change_contract()
    checkout.supervisor()
    (workspace / "go").touch()
    assert (run.stdout.read(), run.stderr.read(), run.wait()) == (b"after\n", b"", 7)
