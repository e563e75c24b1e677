"""The manual's commands run, and print what the manual shows."""

import json
import os
import re
import shutil
import signal
import subprocess
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.support.commands import BIN, ROOT, need
from tests.support.hooks import Conversation, run_hook
from tests.support.manual import Shell, Step, steps_in
from tests.support.registered import entry_in, start_server

# The README's commands that are not run here.
SKIPPED = {
    "prockeep setup claude-code --shell      # or codex, gemini or opencode",  # a later step runs it in the example
    # These download every dependency. client/admin/test_own_command.py runs prockeep from a wheel and from git.
    "pipx install .",
    "pipx install prockeep-1.2.0-py3-none-any.whl",
    "pipx install git+https://HOST/PATH/prockeep.git",
}
PAGES_ON_THE_EXAMPLE = ["brief.md", "history.md", "jobs.md", "notices.md", "scripts.md", "secrets.md", "services.md"]
BUILD_ERROR = "the price of scarf is not a number"
LEFT_BY_A_RUN = shutil.ignore_patterns("site", "__pycache__")


@pytest.fixture
def clone(workspace, monkeypatch):
    """What the manual needs of a clone, with a .venv that counts as set up. `prockeep` is not on the PATH yet."""
    shutil.copytree(ROOT / "examples", workspace / "examples", ignore=LEFT_BY_A_RUN)
    shutil.copytree(ROOT / "scripts", workspace / "scripts", ignore=LEFT_BY_A_RUN)
    (workspace / ".venv" / "bin").mkdir(parents=True)
    (workspace / ".venv" / "bin" / "prockeep").symlink_to(BIN / "prockeep")
    for copy in ("pyproject.toml", ".venv/installed-plain"):
        shutil.copy(ROOT / "pyproject.toml", workspace / copy)
    (tools := workspace.parent / "tools").mkdir()
    (tools / "python3").symlink_to(os.path.realpath(BIN / "python"))
    others = [folder for folder in os.get_exec_path() if not Path(folder, "prockeep").exists()]
    monkeypatch.setenv("PATH", os.pathsep.join([str(tools), *others]))
    monkeypatch.setenv("no_proxy", "*")
    return workspace


@pytest.fixture
def shell(home, clone, tmp_path):
    return Shell(clone, Path.home(), tmp_path / "shell-state")


def put_prockeep_on_the_path(shell):
    shell.follow(Step('export PATH="$PWD/.venv/bin:$PATH"', None))


def ask_the_agent(command, project):
    """Run it in a stand-in for Claude Code's shell. Return what that shows, and what the registered hook adds."""
    hooks = json.loads((project / ".claude" / "settings.local.json").read_text())["hooks"]

    def tell(payload):
        (entry,) = hooks[payload["hook_event_name"]]
        return run_hook("claude-code", payload, entry["hooks"][0]["command"])

    conversation = Conversation()
    tell(conversation.payload("SessionStart", source="startup"))
    failure = conversation.after(command)
    return failure["error"], tell(failure)


@contextmanager
def dashboard(shell, step):
    """Run the command that serves it, and end that with Ctrl-C."""
    script = shell.script(f"exec {step.command}")
    with subprocess.Popen(script, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as server:
        try:
            shell.compare(step, address := server.stdout.readline())
            yield urlsplit(address.strip())
            server.send_signal(signal.SIGINT)
            server.wait(30)
        finally:
            server.kill()


def fetch(address, path):
    connection = HTTPConnection(address.netloc, timeout=30)
    try:
        connection.request("GET", f"{path}?{address.query}")
        response = connection.getresponse()
        assert response.status == 200, path
        return response.read()
    finally:
        connection.close()


@pytest.mark.own_home
def test_the_readme_leads_to_a_failing_build_that_an_agent_and_the_dashboard_explain(shell, tmp_path, monkeypatch):
    readme, project = (ROOT / "README.md").read_text(), Path.home() / "shop"
    _, *steps = steps_in(readme)
    (command,) = re.findall(r'"Run\s+`(.+?)`, and tell me', readme)
    assert {step.command for step in steps} >= {*SKIPPED, "prockeep web"}
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    for step in steps:
        if step.command == "prockeep web":
            monkeypatch.chdir(project)
            shown, added = ask_the_agent(command, project)
            assert (BUILD_ERROR in shown, BUILD_ERROR in added) == (False, True)
            assert f"```text\n{added.rstrip()}\n```" in readme
            with dashboard(shell, step) as address:
                assert b"prockeep" in fetch(address, address.path)
                assert json.loads(fetch(address, "/api/jobs/j1"))["failed"]
                assert BUILD_ERROR.encode() in fetch(address, "/api/jobs/j1/why")
            with start_server(entry_in((project / ".mcp.json").read_text())) as server:
                assert BUILD_ERROR in server.text("run", command=command, workspace=str(project))
        elif step.command not in SKIPPED:
            shell.follow(step)


@pytest.mark.own_home
@pytest.mark.exhaustive
def test_the_tutorial_goes_as_it_is_written(shell, client):
    need("git"), need("curl")
    put_prockeep_on_the_path(shell)
    steps = steps_in((ROOT / "docs" / "tutorial.md").read_text())
    assert steps_in((ROOT / "README.md").read_text())[0] in steps, "the README opens with a step of the tutorial"
    for step in steps:
        shell.follow(step)
    assert client.ps(everywhere=True).jobs == []


@pytest.mark.exhaustive
@pytest.mark.own_home
@pytest.mark.parametrize("page", PAGES_ON_THE_EXAMPLE)
def test_a_page_shows_what_the_example_prints(shell, page):
    """Only `console` blocks are run, since these pages' other blocks show commands for the reader's own project."""
    put_prockeep_on_the_path(shell)
    shell.follow(Step("cp -r examples/shop ~/shop && cd ~/shop && mkdir .git", None))
    steps = [step for step in steps_in((ROOT / "docs" / page).read_text()) if step.output is not None]
    assert steps
    for step in steps:
        shell.follow(step)


@pytest.mark.parametrize(
    "page",
    [
        "```console\n$ echo j1: exited 1 after 9ms\nj1: exited 0 after 9ms\n```",
        "```console\n$ echo one; echo two\none\n```",
        "```console\n$ echo unexpected\n```",
        "```console\n$ echo port 1111, port 2222\nport 3333, port 3333\n```",
        "```sh\ntrue\nfalse\n```",
    ],
)
def test_a_page_that_has_drifted_fails(tmp_path, page):
    shell = Shell(tmp_path, tmp_path, tmp_path / "shell-state")
    with pytest.raises(AssertionError, match=r"printed:|exited 1:"):
        for step in steps_in(page):
            shell.follow(step)
