"""Make a small home with one of everything that a release stores, for later releases to open in their tests.

Usage: python scripts/make_fixture_home.py ARCHIVE.tar.xz

Run it on the commit of the release. Extend it whenever a release stores a new kind of thing.
"""

import dataclasses
import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

from prockeep import Client

WORKSPACE, READER = "/fixture", "agent"
_SERVICES = """
[services.api]
command = "echo up on $PORT; cat"
port = "auto"
ready = { pattern = "up on" }
on_ready = "touch hooked"
"""
_REPORT = f"""F.
{"=" * 70}
FAIL: test_NAME (test_shop.Shop.test_NAME)
{"-" * 70}
Traceback (most recent call last):
  File "test_shop.py", line 4, in test_NAME
AssertionError: 1 != 2

{"-" * 70}
Ran 2 tests in 0.001s

FAILED (failures=1)
"""
_NOT_KEPT = ("reserve", "supervisor.lock", "supervisor.log", "stopped", "fork-servers", "prockeep.db-shm")


def fill(client: Client) -> None:
    client.run("echo out; echo err >&2; printf 'a\\377b'; exit 3", name="exited", env={"GIVEN": "value"})
    client.run("kill -KILL $$", name="killed")
    client.run("sleep 60", name="timed-out", timeout=0.05)
    client.run(["no-such-program"], name="failed")
    client.run("echo try; exit 1", name="retried", retries=1)
    client.run("printf '\\033[1mbold\\033[0m'", name="terminal", pty=True)
    client.run("seq -f 'request %g done' 40000", name="large")
    client.stop(client.start("sleep 60", name="stopped").job.id)
    client.run("echo queued", name="queued", queue="builds", after="large", owner="someone", max_memory="1GB")
    fill_for_agent(Client(client.home, WORKSPACE, brief=True, reader=READER))
    add_a_service(client, Path(client.home, "project"))
    if hasattr(client, "tests"):  # the upgrade tests also run this with release 1.1
        add_findings(client, Path(client.home, "repository"))
        add_a_recorded_command(client)
    time.sleep(3)  # nothing public says that the search index has been built


def fill_for_agent(agent: Client) -> None:
    """Store a masked secret, a pipeline's statuses, samples, a reader's place and a notice that is still due."""
    agent.run("echo $API_TOKEN; false | cat; sleep 1.5", name="masked", env={"API_TOKEN": "a-made-up-secret"})
    job = agent.start("echo shown; read line; echo unseen; exit 5", name="unseen", until="shown").job
    Client(agent.home, WORKSPACE).send(job.id, "", until="never")


def add_a_service(client: Client, project: Path) -> None:
    """Store a kept port and a hook's position."""
    project.mkdir()
    (project / "prockeep.toml").write_text(_SERVICES)
    client.up(workspace=project)
    while not (project / "hooked").exists():
        time.sleep(0.02)
    client.down(workspace=project)
    shutil.rmtree(project)


def add_findings(client: Client, project: Path) -> None:
    """Store the reports and git states of two runs of tests, and the open errors of a live job."""
    project.mkdir()
    subprocess.run(["git", "init", "-q", project], check=True)
    for broken in "ab":
        (project / "report").write_text(_REPORT.replace("NAME", broken))
        client.diff(client.run("cat report >&2; ./missing 2>&-", name="tests", cwd=project).job.id)
    shutil.rmtree(project)
    server = client.start("echo 'a.c:1:1: error: no name'; cat", name="erring", until="error").job
    while not client.status(server.id).open_errors:
        time.sleep(0.02)
    client.stop(server.id)


def add_a_recorded_command(client: Client) -> None:
    call = {
        "tool_name": "Bash",
        "tool_input": {"command": "make"},
        "tool_use_id": "one",
        "error": "Exit code 2\nno rule",
    }
    payload = {
        "hook_event_name": "PostToolUseFailure",
        "session_id": "one",
        "transcript_path": "/one",
        "cwd": "/",
        **call,
    }
    environment = {**os.environ, "PROCKEEP_HOME": client.home, "PROCKEEP_WORKSPACE": WORKSPACE}
    hook = [sys.executable, "-m", "prockeep", "hook", "claude-code"]
    subprocess.run(hook, input=json.dumps(payload).encode(), env=environment, stdout=subprocess.DEVNULL, check=True)
    assert client.history(limit=1).jobs[0].recorded


def answers(client: Client, jobs: list[str]) -> dict:
    """All that a release says about some ended jobs."""

    def about(job: str) -> dict:
        results = {"status": client.status(job), "why": client.why(job), "events": client.events(job)}
        results |= {"attempts": client.attempts(job), "usage": client.usage(job)}
        results["page"] = client.logs(job, tail=3)
        if client.job(job).pty:
            results["screen"] = client.screen(job)
        output = hashlib.sha256(b"".join(client.iter_output(job, raw=True))).hexdigest()
        return {name: dataclasses.asdict(result) for name, result in results.items()} | {"output": output}

    found = client.search("request 4242 ", context=1)
    return {job: about(job) for job in jobs} | {"search": dataclasses.asdict(found)}


def leave_a_spool(client: Client) -> None:
    """Let a job end with no supervisor, so that its outcome and its last output stay in its keeper's files."""
    script = "trap 'echo with no supervisor; exit 4' USR1; echo before; while :; do sleep .02; done"
    job = client.start(script, name="spooled", until="before").job
    client.export(Path(client.home, "export.db"), everywhere=True)
    client.daemon("stop")
    assert job.pid
    os.kill(job.pid, signal.SIGUSR1)
    while b'"done": true' not in Path(client.home, "live", f"{job.id}.1", "report").read_bytes():
        time.sleep(0.02)


def make(home: Path, archive: Path) -> None:
    client = Client(home, WORKSPACE)
    client.daemon("start")
    os.environ.clear()  # a live job's file holds its environment
    os.environ["PATH"] = os.defpath
    fill(client)
    ended = [job.id for job in reversed(client.history(everywhere=True).jobs)]
    (home / "answers.json").write_text(json.dumps(answers(client, ended), indent=1) + "\n")
    leave_a_spool(client)
    with tarfile.open(archive, "w:xz") as packed:
        for path in sorted(home.iterdir()):
            if path.name not in _NOT_KEPT:
                packed.add(path, path.name)
    client.wait("spooled")  # so that its keeper leaves
    client.daemon("stop")


if __name__ == "__main__":
    archive = Path(sys.argv[1]).absolute()
    os.chdir("/")
    with tempfile.TemporaryDirectory() as folder:
        make(Path(folder), archive)
