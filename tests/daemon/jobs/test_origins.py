import os
import shutil

import pytest

from prockeep import Client
from prockeep.daemon.jobs.origins import is_running
from prockeep.model.caller import ProcessId
from prockeep.system import backend
from tests.support.commands import PYTHON, refused
from tests.support.processes import eventually, kill, kill_supervisor

# An agent's client starts its MCP server through a shell, and makes two calls.
MCP_CLIENT = """
import time
from tests.support.mcp_client import McpSession
server = McpSession(("sh", "-c", "prockeep mcp --brief; true"))
server.text("start", command="sleep 600", name="left")
server.text("start", command="sleep 600", name="tied", tied_to="client")
print(flush=True)
time.sleep(600)
"""
SHELL_AGENT = """
import os, subprocess, time
subprocess.run("prockeep start --name left sleep 600; true", shell=True, env=os.environ | {"CODEX_THREAD_ID": "t1"})
time.sleep(600)
"""


def abandoned(client, **options):
    return [job.name for job in client.ps(**options).jobs if job.abandoned]


@pytest.mark.parametrize("agent", [MCP_CLIENT, SHELL_AGENT], ids=["mcp", "shell"])
def test_a_job_is_abandoned_once_its_agent_is_gone(client, cli, agent, request):
    cli("start", "--name", "by_hand", "sleep", "600")
    process = cli.spawn("-c", agent, program=PYTHON, env=os.environ | {"PYTHONPATH": str(request.config.rootpath)})
    process.stdout.readline()
    assert (client.job("left").live, abandoned(client), client.stop(abandoned=True).jobs) == (True, [], [])
    kill(process.pid)
    eventually(lambda: abandoned(client) == ["left"])
    if agent is MCP_CLIENT:
        assert "to which it was tied" in client.why("tied").cause
    assert client.status("left").job.abandoned
    assert [cli(*words).out.count("abandoned") for words in (["ps"], ["--brief", "status"])] == [3, 3]
    assert [job["name"] for job in cli.json("stop", "--abandoned")["jobs"]] == ["left"]
    assert [job.name for job in client.ps().jobs] == ["by_hand"]


def test_services_are_abandoned_only_with_their_folder_and_a_reused_job_has_a_new_agent(client, cli, tmp_path):
    (worktree := tmp_path / "worktree").mkdir()
    (worktree / "Procfile").write_text("web: sleep 600\n")
    agent = cli.spawn("600", program="sleep")
    Client(workspace=worktree, agent=agent.pid).up()
    Client(agent=agent.pid).start("sleep 600", name="reused")
    kill(agent.pid)
    assert abandoned(client, everywhere=True) == ["reused"]
    Client(agent=os.getpid()).start("sleep 600", name="reused")
    shutil.rmtree(worktree)
    assert (abandoned(client, everywhere=True), client.ps().abandoned_elsewhere) == (["web"], 1)
    assert [job.name for job in client.stop(abandoned=True).jobs] == ["web"]


@pytest.mark.own_home
def test_a_tie_holds_across_a_crash_and_not_for_a_later_restart(client, cli):
    owner = cli.spawn("600", program="sleep")
    running = client.start("sleep 600", tied_to=owner.pid, queue="one", restart="always").job.id
    queued = client.start("sleep 600", tied_to=owner.pid, queue="one").job.id
    kill_supervisor(client)
    owner.kill()
    assert [each.job.state for each in client.wait([running, queued], return_when="all").replies] == ["stopped"] * 2
    assert client.restart(running, quiet=1).reason == "quiet"
    with refused("not_found", str(owner.pid)):
        client.start("true", tied_to=owner.pid)
    with refused("bad_argument", "tied_to"):
        client.start("true", tied_to="parent")
    assert len(client.history().jobs) == 2


def test_a_later_process_with_the_same_pid_is_not_the_owner():
    started = backend.start_time(os.getpid())
    assert [is_running(ProcessId(os.getpid(), each)) for each in (started, started - 1)] == [True, False]
