"""`exec-mcp`: an MCP server that starts, runs and stops programs, with no shell."""

import argparse
import json
import os
import signal
import time
from contextlib import suppress
from functools import partial
from typing import Any

import mcp_types as types

from prockeep.client.client import Client
from prockeep.compat.output import WholeOutput
from prockeep.mcp import serving
from prockeep.model import options as kinds
from prockeep.model.errors import ProckeepError
from prockeep.model.jobs import Job
from prockeep.model.options import Arguments, option, required
from prockeep.model.units import format_time


class _Exec(Arguments):
    command = required(kinds.TEXT, "The program to run")
    args = option(kinds.WORDS, "Its arguments", list[str]())
    dir = option(kinds.INPUT, "Its working directory", "")
    env = option(kinds.ENVIRONMENT, "KEY=VALUE, added to the server's environment", None)

    @property
    def job_options(self) -> dict[str, Any]:
        return {"args": self.args, "cwd": self.dir or None, "env": self.env}


class _Run(_Exec):
    timeout = option(kinds.DURATION, "Seconds after which it is killed; 0 is none", 0.0)


class _Stop(Arguments):
    pid = option(kinds.integer(0, 1 << 31), "The process to stop", 0)
    kill = option(kinds.FLAG, "Send SIGKILL, not SIGTERM", False)


def _failure(text: str) -> types.CallToolResult:
    return serving.result(text, is_error=True)


def _report(headline: str, value: dict[str, Any], is_error: bool = False) -> types.CallToolResult:
    return serving.result(f"{headline}\n{json.dumps(value, indent=2, ensure_ascii=False)}", value, is_error)


def _exec_process(client: Client, given: dict[str, Any]) -> types.CallToolResult:
    try:
        request = _Exec(given)
        job = client.start(request.command, stdin_open=False, **request.job_options).job
    except ProckeepError as error:
        return _failure(f"Failed to start process: {error}")
    if job.pid is None:
        return _failure(f"Failed to start process: {job.error}")
    value = {"pid": job.pid, "command": request.command, "args": request.args, "start_time": job.started_at}
    return _report("Process started successfully:", value | {"status": "running"})


def _run_command(client: Client, given: dict[str, Any]) -> types.CallToolResult:
    try:
        request = _Run(given)
    except ProckeepError as error:
        return _failure(f"Failed to run command: {error}")
    try:
        output = WholeOutput()
        job = client.run(
            request.command, timeout=request.timeout, max_chars=1, **request.job_options, **output.callbacks
        ).job
        code = job.exit_code if job.state == "exited" else -1
        stdout = output.text("stdout")
        stderr = output.text("stderr") or job.error or ""
        ended_at, duration = job.ended_at, job.duration_s or 0.0
    except ProckeepError as error:
        code = -1
        stdout = ""
        stderr = str(error)
        ended_at = format_time(time.time())
        duration = 0.0
    value = {
        "command": request.command,
        "args": request.args,
        "exit_code": code,
        "stdout": stdout,
        "stderr": stderr,
        "executed_at": ended_at,
        "duration_seconds": duration,
        "success": code == 0,
    }
    return _report(f"Command failed (exit code {code}):" if code else "Command executed:", value, is_error=code != 0)


def _stop_process(allow_foreign: bool, client: Client, given: dict[str, Any]) -> types.CallToolResult:
    try:
        request = _Stop(given)
        if not request.pid:
            return _failure("PID is required")
        number = signal.SIGKILL if request.kill else signal.SIGTERM
        _signal(client, request.pid, number, allow_foreign)
    except (ProckeepError, OSError) as error:
        return _failure(f"Failed to send signal: {error}")
    value = {"pid": request.pid, "signal": number.name, "status": "signal_sent"}
    return serving.result(f"Signal {number.name} sent to process {request.pid}", value)


def _signal(client: Client, pid: int, number: int, allow_foreign: bool) -> None:
    if job := _job_of(client, pid):
        client.signal(job.id, number)
    elif allow_foreign:
        os.kill(pid, number)
    elif ended := _past_job(client, pid):
        raise ProckeepError("not_running", f"process {pid} has already finished", f"it was {ended.id}")
    else:
        hint = "to signal any process, start the server with --allow-foreign-pids"
        raise ProckeepError("not_found", f"process {pid} is in no job's tree", hint)


def _past_job(client: Client, pid: int) -> Job | None:
    with suppress(ProckeepError):
        return client.job(f"pid:{pid}")
    return None


def _job_of(client: Client, pid: int) -> Job | None:
    try:
        return client.job_of(pid)
    except ProckeepError as error:
        if error.code != "not_found":
            raise
    # A launcher may have ended, and left the server that it started.
    return next((job for job in client.ps(everywhere=True).jobs if job.pid == pid and job.leftovers), None)


def main() -> None:
    parser = argparse.ArgumentParser(prog="exec-mcp", description=__doc__)
    parser.add_argument("--allow-foreign-pids", action="store_true", help="let stop_process signal any PID")
    stop_process = partial(_stop_process, parser.parse_args().allow_foreign_pids)
    tools = [
        serving.plain_tool("exec_process", "Start a program in the background, and get its PID", _Exec, _exec_process),
        serving.plain_tool("run_command", "Run a program to its end, and get all of its output", _Run, _run_command),
        serving.plain_tool("stop_process", "Signal a process and its tree, without waiting", _Stop, stop_process),
    ]
    serving.serve_tools("exec-mcp", tools, partial(Client, caller="exec-mcp", reader=False))
