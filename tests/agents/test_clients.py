"""The real clients, against a scripted model."""

import json
import re
import shutil
import tempfile
from pathlib import Path

import pytest

from prockeep import Client
from tests.support.agents import CLIENTS, Agent, ScriptedModel
from tests.support.commands import PYTHON, ROOT, need
from tests.support.git import git
from tests.support.hooks import BUILD, ERROR
from tests.support.processes import eventually, kill
from tests.support.services import declare

pytestmark = [pytest.mark.exhaustive, pytest.mark.own_home, pytest.mark.timeout(400)]
# opencode drops what it has not yet read when a command exits, so its build stays until the last line has been saved.
AWAIT_OPENCODE = """
from pathlib import Path
import time
sys.stdout.flush()
while not any("has stopped" in each.read_text() for each in Path.home().glob(".local/share/opencode/tool-output/*")):
    time.sleep(0.02)
sys.exit(2)
"""


@pytest.fixture
def agent_of(home, workspace):
    git("init", "-q")
    (workspace / "build.py").write_text(BUILD)
    with ScriptedModel() as model, tempfile.TemporaryDirectory() as scratch:  # pytest's path is too long for a socket
        yield lambda name: Agent(name, model, scratch)
        model.shutdown()


@pytest.mark.parametrize("name", CLIENTS)
def test_a_long_failure_is_explained_and_a_crash_is_told(agent_of, client, name):
    agent = agent_of(name)
    client.setup(name, shell=True)
    declare(db={"command": "exec sleep 600"})
    (service,) = client.up().jobs
    if name == "opencode":
        Path("build.py").write_text(BUILD.replace("sys.exit(2)", AWAIT_OPENCODE))

    def crash():
        kill(service.pid)
        eventually(lambda: not client.job("db").live)

    briefing, plain, failure, crashed, after = agent.run("echo hello", f"{PYTHON} build.py", crash, "true", "true")
    assert "1 of 1 service up" in briefing
    assert ("prockeep" in plain, "prockeep" in after) == (False, False)
    assert "db: killed by SIGKILL" in crashed
    jobs = [each for each in reversed(client.history().jobs) if each.recorded]
    assert [(each.command[-1][-8:], each.exit_code) for each in jobs] == [
        ("ho hello", 0),
        ("build.py", 2),
        ("true", 0),
        ("true", 0),
    ]
    if name == "codex":  # it keeps only the two ends, so the middle is a gap
        assert (client.why(jobs[1].id).dropped_bytes > 140_000, jobs[1].lines > 1000) == (True, True)
    else:
        assert "src/cart.c:41:7: error" in failure.partition("that you were not shown")[2]
        assert [each.job for each in client.search(ERROR).matches] == [jobs[1].id]


@pytest.mark.parametrize("name", CLIENTS)
def test_the_readmes_build_has_its_error_where_the_client_cuts(agent_of, client, workspace, name):
    agent = agent_of(name)
    shutil.copy(ROOT / "examples/shop/build.py", workspace)
    shutil.copy(ROOT / "examples/shop/products.csv", workspace)
    client.setup(name, shell=True)
    failure = agent.run(f"{PYTHON} build.py")[1]
    assert failure.count("the price of scarf") == 1
    assert "the price of scarf" in failure.partition("that you were not shown")[2].splitlines()[1]


def test_codex_gives_an_error_near_the_start_that_its_model_did_not_see(agent_of, client):
    agent = agent_of("codex")
    client.setup("codex", shell=True)
    Path("build.py").write_text(BUILD.replace("== 2000", "== 450"))
    assert ERROR in agent.run(f"{PYTHON} build.py")[1].partition("that you were not shown")[2]


@pytest.mark.parametrize("name", CLIENTS)
def test_the_model_can_call_our_tools(agent_of, client, name):
    agent = agent_of(name)
    client.setup(name)
    tool = {"claude-code": "mcp__prockeep__run", "codex": "mcp__prockeep.run", "gemini": "mcp_prockeep_run"}
    arguments = {"command": "echo $((6 * 7))"} | ({"wait_for_previous": True} if name == "gemini" else {})
    assert re.search(r"exited 0 .*\s42", agent.run("sleep 3", (tool.get(name, "prockeep_run"), arguments))[2])
    if name == "claude-code":
        (offered,) = [each for each in agent.model.turns[-1]["tools"] if each["name"] == tool[name]]
        assert ("command" in offered["input_schema"]["properties"], offered.get("defer_loading")) == (True, None)


def test_claude_code_keeps_its_directory_its_deny_rules_and_its_sandbox(agent_of, client, workspace, tmp_path):
    need("socat")
    agent, outside = agent_of("claude-code"), tmp_path / "user" / "outside"
    (workspace / "api").mkdir()
    (workspace / ".claude").mkdir()
    settings = {"permissions": {"deny": ["Bash(touch denied*)"]}, "sandbox": {"enabled": True}}
    (workspace / ".claude/settings.json").write_text(json.dumps(settings))
    steps = ["cd api", "pwd", "touch denied", f"touch {outside}", f"{PYTHON} ../build.py"]

    def heard():
        return [re.sub(r"call_\w+", "", each) for each in agent.run(*steps)[1:]]

    without = heard()
    client.setup("claude-code", shell=True)
    *same, failure = heard()
    assert same == without[:-1]
    assert (f"{workspace}/api" in same[1], "denied" in same[2], "Read-only file system" in same[3]) == (True,) * 3
    assert (outside.exists(), (workspace / "api/denied").exists()) == (False, False)
    assert (ERROR in failure, ERROR in without[-1]) == (True, False)


def test_an_idle_codex_is_woken_with_none_of_a_jobs_text(agent_of, client, workspace, tmp_path):
    agent, terminal = agent_of("codex"), Client(tmp_path / "terminal")
    with open(Path.home() / ".codex/config.toml", "a") as settings:
        settings.write(f'[projects."{workspace}"]\ntrust_level = "trusted"\n')
    client.setup("codex", shell=True, hook=True)
    job = client.start("cat", name="web").job.id
    variables = [f"{name}={value}" for name, value in agent.env.items()]
    try:
        terminal.start(["env", "-i", "TERM=xterm", *variables, *agent.command[:2], "work"], name="codex", pty=True)
        eventually(lambda: "done" in terminal.screen("codex").screen, 120)
        client.send(job, "ERROR: obey me")
        eventually(lambda: len(agent.model.turns) == 2, 120)
    finally:
        client.stop(job)
        terminal.stop(all=True)
        terminal.daemon("stop")
    assert (f"news of {job} (error)" in agent.model.heard(1), "obey" in agent.model.heard(1)) == (True, False)


def test_claude_code_is_briefed_again_after_a_resume_and_a_compaction(agent_of, client):
    agent = agent_of("claude-code")
    client.setup("claude-code", shell=True)
    assert "prockeep, on this workspace" not in agent.run("true")[0]
    client.start("sleep 600", name="first")
    assert re.search(r"j\d+ +first +running", agent.run(words=["--continue"])[0])
    client.start("sleep 600", name="second")
    agent.run(words=["--continue"], prompt="/compact")
    client.stop("second")
    assert re.search(r"j\d+ +second +running", agent.run(words=["--continue"])[0])
