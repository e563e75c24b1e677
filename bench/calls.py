"""What one call costs, and what jobs cost while nothing happens."""

import os
import subprocess
import sys
import time
from pathlib import Path

from bench.measuring import BIN, compare, cpu_s, medians, own_processes, row, scratch_client
from bench.peers import quietly
from prockeep import Client
from tests.support.mcp_client import McpSession

_IDLE_JOBS = 200
_WORKSPACES, _WATCHED_FILES = 5, 1000
_SERVICES = """
[services]
api = { command = "sleep 600", port = "auto", watch = ["src/**/*.py"], watch_poll = POLLING, on_failure = "true" }
worker = { command = "sleep 600", watch = ["src"], watch_poll = POLLING }
web = { command = "sleep 600", on_output = { pattern = "error", command = "true" } }
backup = { command = "true", schedule = "0 3 * * *" }
sync = { command = "true", every = "1h" }
"""
_IDLE_S = 60  # two rounds of samples


def mcp_session(client: Client, *flags: str) -> McpSession:
    os.environ["PROCKEEP_HOME"] = client.home
    return McpSession((str(BIN / "prockeep"), "mcp", *flags))


def calls(folder: Path) -> None:
    with scratch_client() as client:
        ours, bare = medians(300, lambda: client.run(["true"]), lambda: subprocess.run(["true"], capture_output=True))
        compare('`Client.run(["true"])`', ours, "`subprocess.run`", bare)
        session = mcp_session(client)
        job = client.start([sys.executable, "-q"], pty=True, until_input=True).job.id
        (step,) = medians(200, lambda: session.raw("send", job=job, text="1 + 1"))
        session.close()
        compare("A Python REPL step over MCP", step, "a settle", 0.3)


def cold(folder: Path) -> None:
    with scratch_client() as client:
        os.environ["PROCKEEP_HOME"] = client.home
        job = client.start("seq 100; sleep 600", until="^100$").job.id
        for words in (["status", job], ["logs", job], ["run", "--", "true"]):
            _compare_cold(f"Cold `prockeep {' '.join(words).replace(job, 'JOB')}`", *words)


def _compare_cold(what: str, *words: str) -> None:
    command, bare = [BIN / "prockeep", *words], [sys.executable, "-c", "pass"]
    times = medians(50, lambda: quietly(command, check=True), lambda: quietly(bare))
    compare(what, times[0], "`python -c pass`", times[1])


def _memory(client: Client) -> float:
    return sum(each.memory_full_info().pss for each in own_processes(client)) / 1e6


def workspaces(folder: Path) -> None:
    for label, polling in (("", "false"), (", polling", "true")):
        with scratch_client() as client:
            for number in range(_WORKSPACES):
                workspace = folder / f"{polling}{number}"
                for file in range(_WATCHED_FILES):
                    (path := workspace / "src" / str(file // 20) / f"{file}.py").parent.mkdir(
                        parents=True, exist_ok=True
                    )
                    path.touch()
                (workspace / "prockeep.toml").write_text(_SERVICES.replace("POLLING", polling))
                client.up(workspace=workspace)
            time.sleep(5)
            before = cpu_s(processes := own_processes(client))
            time.sleep(_IDLE_S)
            share = (cpu_s(processes) - before) / _IDLE_S
            row(f"Idle CPU, {_WORKSPACES} workspaces with watchers and schedules{label}", f"{100 * share:.2f}%")


def idle(folder: Path) -> None:
    with scratch_client() as client:
        empty = _memory(client)
        for _ in range(_IDLE_JOBS):
            client.start(["sleep", "600"])
        row("Memory (PSS) when idle", f"{empty:.0f} MB")
        row("Memory (PSS) for each idle job", f"{(_memory(client) - empty) / _IDLE_JOBS:.2f} MB")
        os.environ["PROCKEEP_HOME"] = client.home
        _compare_cold(f"Cold `prockeep ps`, {_IDLE_JOBS} jobs", "ps")
        Client(client.home, reader="agent").notices()
        before = cpu_s(processes := own_processes(client))
        time.sleep(_IDLE_S)
        row(f"Idle CPU, {_IDLE_JOBS} jobs", f"{100 * (cpu_s(processes) - before) / _IDLE_S:.2f}%")
