"""Every test gets a workspace of its own, and fails if it leaves a process behind."""

import os
import shutil
import signal
import uuid
from contextlib import suppress
from functools import cache

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

from prockeep import Client, ProckeepError
from tests.support.commands import BIN, ROOT, Cli, need
from tests.support.installs import RELEASES, build_release, build_wheel
from tests.support.mcp_client import McpSession
from tests.support.processes import MARK, assert_none_left
from tests.support.systems import IS_PORTABLE

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# Hypothesis also draws the literals of whichever modules earlier tests have imported, which defeats the seed.
# It has no setting for that.
providers.is_local_module_file = lambda path: False

# A shell's `&` leaves these two ignored, and every program under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGQUIT, signal.SIG_DFL)

# Variables of whoever runs the tests, which would change what prockeep or a tested program does.
AMBIENT = """
    PROCKEEP_WORKSPACE PROCKEEP_JOB PROCKEEP_TOKEN PROCKEEP_READER CLAUDE_CODE_SESSION_ID CODEX_THREAD_ID CODEX_HOME
    CI BUILD_NUMBER GITHUB_ACTIONS NO_COLOR FORCE_COLOR COLUMNS TMUX PORT LESS PROCKEEP_HOOK
"""


def pytest_itemcollected(item):
    if "home" in item.fixturenames:
        item.add_marker("supervised")


@pytest.fixture(scope="session")
def shared_home(tmp_path_factory):
    """Starting a supervisor takes most of a second, so tests that do it no harm share one."""
    home, mark = tmp_path_factory.mktemp("shared-home"), uuid.uuid4().hex
    # If it left while no test needed it, the next test would start another, and be blamed for leaving that behind.
    (home / "config.toml").write_text('[supervisor]\nidle_exit = "1d"\n')
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(MARK, mark)
        Client(home).daemon("start")
    yield home
    Client(home).daemon("stop")
    assert_none_left(mark)
    assert "Traceback" not in (home / "supervisor.log").read_text()


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    return build_wheel(ROOT, tmp_path_factory.mktemp("wheel"))


@pytest.fixture(scope="session")
def released_wheel(tmp_path_factory):
    """Gives the wheel of an earlier release, by its version."""
    return cache(lambda version: build_release(RELEASES[version], tmp_path_factory.mktemp("release")))


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    folder = tmp_path / "workspace"
    (folder / ".git").mkdir(parents=True)
    (tmp_path / "user").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.setenv("PATH", f"{BIN}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("PYTEST_ADDOPTS", raising=False)  # some jobs run pytest
    monkeypatch.setenv("LANG", "C.UTF-8")
    for name in AMBIENT.split():
        monkeypatch.delenv(name, raising=False)
    return folder


@pytest.fixture
def home(request, tmp_path, workspace, monkeypatch):
    is_own = request.node.get_closest_marker("own_home")
    folder, mark = tmp_path / "home" if is_own else request.getfixturevalue("shared_home"), uuid.uuid4().hex
    monkeypatch.setenv("PROCKEEP_HOME", str(folder))
    monkeypatch.setenv(MARK, mark)
    yield folder
    try:
        with suppress(ProckeepError):
            if (folder / "live").exists() and os.listdir(folder / "live"):
                Client(folder).stop(all=True, everywhere=True, grace=0)
        if is_own:
            Client(folder).daemon("stop")
    finally:
        assert_none_left(mark)
    if is_own and (folder / "supervisor.log").exists():
        assert "Traceback" not in (folder / "supervisor.log").read_text(errors="replace")


@pytest.fixture
def daemons(workspace, tmp_path, monkeypatch):
    """For a test that uses `setsid`. macOS loses such a daemon if it is a system program, so there they are copies."""
    need("setsid")
    if IS_PORTABLE:
        (folder := tmp_path / "programs").mkdir()
        for name in ("sh", "sleep"):
            shutil.copy(need(name), folder)
        monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")


@pytest.fixture
def client(home):
    with Client() as client:
        yield client


@pytest.fixture
def new_reader(home):
    """Makes clients that each have a reader of their own, which has been to the workspace."""

    def make(**options):
        reader = Client(reader=uuid.uuid4().hex, **options)
        reader.ps()
        return reader

    return make


@pytest.fixture
def reader(new_reader):
    return new_reader()


@pytest.fixture
def cli(home):
    cli = Cli()
    yield cli
    cli.close()


@pytest.fixture
def mcp(home):
    """Opens real MCP sessions over stdio; by default with `prockeep mcp`."""
    sessions = []

    def open_session(*command, **options):
        sessions.append(McpSession(command or ("prockeep", "mcp"), **options))
        return sessions[-1]

    yield open_session
    for session in sessions:
        session.close()


@pytest.fixture
def brief_mcp(mcp):
    return mcp("prockeep", "mcp", "--brief", "--reader", uuid.uuid4().hex)


@pytest.fixture
def configure(home):
    def write(text):
        home.mkdir(exist_ok=True)
        (home / "config.toml").write_text(text)

    return write
