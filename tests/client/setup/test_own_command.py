"""`setup` under the real uv, which downloads prockeep's dependencies from the package index."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.commands import BIN, PYTHON, ROOT, need
from tests.support.processes import MARK
from tests.support.registered import BARE_PATH, entry_in, start_server

pytestmark = [pytest.mark.own_home, pytest.mark.exhaustive]

UV = BIN / "uv"
WITH_PYTHON = ("--python", os.path.realpath(PYTHON))
UVX, UV_RUN = ("tool", "run", *WITH_PYTHON, "--from"), ("run", "--no-project", *WITH_PYTHON, "--with")
# As after an install by name, which no test may try: the name on the index is not ours.
FORGET_ORIGIN = """
from importlib.metadata import files
next(each for each in files("prockeep") if each.name == "direct_url.json").locate().unlink()
"""


@pytest.fixture
def network(home, monkeypatch):
    """Give uv a scratch cache, and return the variables by which it reaches the index from this machine."""
    for name in (
        "UV_CACHE_DIR",
        "UV_NO_CACHE",
        "UV_TOOL_DIR",
        "UV_PYTHON",
        "VIRTUAL_ENV",
        "XDG_CACHE_HOME",
        "XDG_DATA_HOME",
    ):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", BARE_PATH)
    words = ("CERT", "INDEX", "PROXY")
    return {name: value for name, value in os.environ.items() if any(word in name.upper() for word in words)}


@pytest.fixture
def source(wheel, network):
    (folder := Path.home() / "my downloads").mkdir()
    return Path(shutil.copy(wheel, folder))


def uv(*words, status=0):
    done = subprocess.run([UV, "--quiet", *words], capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def set_up(*launcher, words=("claude-code", "--hook"), status=0):
    return json.loads(uv(*launcher, "prockeep", "setup", "--json", *words, status=status))


def run_hook(result, network):
    command = json.loads(result["hook"]["content"])["hooks"]["Stop"][0]["hooks"][0]["command"]
    env = network | {name: os.environ[name] for name in ("HOME", "PATH", MARK)}
    return subprocess.run(command, shell=True, input=b'{"session_id": "s"}', env=env, capture_output=True)


@pytest.mark.parametrize("launcher", [UVX, UV_RUN], ids=["uvx", "uv run"])
def test_c10_the_server_and_the_hook_outlive_the_cache(source, network, launcher):
    result = set_up(*launcher, source)
    cache = str(Path.home() / ".cache/uv")
    assert cache not in result["content"] + result["hook"]["content"]
    again = set_up(*launcher, source)
    assert (again["changed"], again["hook"]["changed"], len(again["warnings"])) == (False, False, 1)
    for _ in range(2):  # the second time, a supervisor runs from the cache that is cleaned
        assert any(Path(cache).rglob("bin/prockeep"))
        uv("cache", "clean", "--force")
        assert not any(Path(cache).rglob("bin/prockeep"))
        with start_server(entry_in(result["content"]), **network) as server:
            path = server.text("run", command='echo "$PATH"')
        assert (BARE_PATH in path, cache in path) == (True, False)
    assert run_hook(result, network).returncode == 0


def test_a_hook_that_cannot_be_installed_does_not_wake_the_agent(source, network):
    result = set_up(*UVX, source)
    source.unlink()
    assert run_hook(result, network).returncode == 1


def test_a_git_origin_is_pinned_to_its_commit(network, tmp_path):
    clone, ignored = tmp_path / "clone", shutil.ignore_patterns(".*", "tests", "node_modules", "__pycache__")
    shutil.copytree(ROOT, clone / "inner", ignore=ignored)
    script = "git init -q && git add . && git -c user.name=a -c user.email=a@b commit -qm a && git rev-parse HEAD"
    need("git")
    commit = subprocess.check_output(script, shell=True, cwd=clone, text=True).strip()
    result = set_up(*UVX, f"git+{clone.as_uri()}#subdirectory=inner", words=["codex"])
    entry = entry_in(result["content"])
    assert f"prockeep @ git+{clone.as_uri()}@{commit}#subdirectory=inner" in entry["args"]
    assert entry["startup_timeout_sec"] == 120
    uv("cache", "clean")
    with start_server(entry, **network) as server:
        assert "42" in server.text("run", command="echo $((6 * 7))")


def test_with_no_origin_that_lasts_nothing_is_written(source, workspace, monkeypatch):
    uv(*UVX, source, "python", "-c", FORGET_ORIGIN)
    unknown = set_up(*UVX, source, status=2)["error"]
    uv("cache", "clean")
    monkeypatch.setenv("TMPDIR", str(source.parent))
    temporary = set_up(*UVX, source, status=2)["error"]
    assert ("where it came from" in unknown["message"], "is temporary" in temporary["message"]) == (True, True)
    assert "uv tool install" in unknown["hint"]
    assert os.listdir(workspace) == [".git"]


def test_an_installed_copy_is_named_directly(source, workspace):
    uv("venv", *WITH_PYTHON)
    uv("pip", "install", "--python", workspace / ".venv/bin/python", source)
    for launcher in (["run"], ["run", "--with", "iniconfig"]):
        result = set_up(*launcher, "python", "-m")
        assert entry_in(result["content"])["command"] == str(workspace / ".venv/bin/prockeep")
        assert "warnings" not in result
