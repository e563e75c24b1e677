"""`exec-json`: run a command with retries, and report it as JSON, with the JSON that it printed."""

import argparse
import json
import math
import os
import re
import shlex
import signal
import sys
import time
from typing import Any, get_args

from prockeep.client.client import Client, StreamName
from prockeep.client.streams.inputs import own_stdin
from prockeep.compat.output import WholeOutput
from prockeep.compat.signals import EXIT_SIGNALS, interrupt_on_exit_signals
from prockeep.model import options as kinds
from prockeep.model.errors import ProckeepError
from prockeep.model.jobs import Attempt, Job
from prockeep.model.options import Arguments, Kind, option, required
from prockeep.model.results.base import NO_JSON
from prockeep.model.units import parse_signal

_VERSION = "1.0.0"
_NO_CAP_S = 10 * 365 * 86400


def _number(value: Any) -> float:
    """Parse a number. As in the original, a negative one means none."""
    try:
        if math.isfinite(number := float(value)):
            return max(number, 0.0)
    except (TypeError, OverflowError):
        pass
    raise ValueError("give a number")


class ExecJsonOptions(Arguments):
    cmd = required(kinds.INPUT, "The command")
    retries = option(kinds.integer(-1_000_000, 1_000_000), "Extra attempts after a failure (default 3)", 3)
    timeout = option(Kind("SECONDS", "number", _number), "Seconds for each attempt; 0 is none (default 30)", 30.0)
    backoff = option(Kind("NUMBER", "number", _number), "With 2, the default, retries wait 1, 2, 4, … seconds", 2.0)
    schema = option(kinds.SCHEMA, "A JSON Schema, inline or a path", None)
    shell = option(kinds.FLAG, "Run the command with /bin/sh", False)
    no_extract = option(kinds.FLAG, "Do not look for JSON", False)


class _Refused(Exception):
    """The command cannot be run. The arguments are the report's error and suggestion."""


def refusal(error: str, suggestion: str) -> dict[str, Any]:
    """Make the report for a command that was not run."""
    return {
        "success": False,
        "exit_code": 1,
        "attempts": 0,
        "duration_ms": 0.0,
        "stdout_raw": "",
        "stderr_raw": "",
        "parsed_json": None,
        "schema_valid": None,
        "schema_errors": [],
        "error": error,
        "suggestion": suggestion,
    }


def execute(client: Client, request: ExecJsonOptions, **how: Any) -> dict[str, Any]:
    """Run a command, and return its report. `how` goes to `Client.run`."""
    began = time.monotonic()
    try:
        report = _run(client, request, how)
    except _Refused as refused:
        report = refusal(*refused.args)
    except ProckeepError as error:
        report = refusal(f"Unexpected error: {error.message}", error.hint)
    return report | {"duration_ms": round((time.monotonic() - began) * 1000, 1)}


def _run(client: Client, request: ExecJsonOptions, how: dict[str, Any]) -> dict[str, Any]:
    if not request.cmd.strip():
        raise _Refused("No command provided", "Pass a command with --cmd")
    schema, command = _schema(client, request.schema), _words(request)
    not_found = refusal(f"Command not found: {request.cmd}", "Verify the command is installed and in PATH")
    if not command[0]:
        return not_found | {"exit_code": 127, "attempts": 1}
    extraction = {} if request.no_extract else {"extract_json": True, "schema": schema}
    retrying: dict[str, Any] = {
        "retries": max(request.retries, 0),
        "backoff": request.backoff,
        "max_backoff": _NO_CAP_S,
    }
    output = WholeOutput()
    how = how | retrying | extraction | output.callbacks
    reply = client.run(command, timeout=request.timeout, backoff_after_timeout=False, **how)
    job, has_run = reply.job, reply.job.state != "failed_to_start"
    if not (has_run or job.attempt):
        return not_found | {"exit_code": 127, "attempts": 1}
    last = job if has_run else client.attempts(job.id).attempts[-1]
    code = _exit_code(last)
    report = not_found | {"success": code == 0, "exit_code": code, "attempts": job.attempt}
    for stream in get_args(StreamName):
        report[f"{stream}_raw"] = re.sub(r"\r\n?", "\n", output.text(stream))
    errors = [NO_JSON] if request.no_extract and schema is not None else reply.schema_errors or []
    report |= {"parsed_json": reply.parsed_json, "schema_valid": reply.schema_valid, "schema_errors": errors}
    if code == 0:
        del report["error"], report["suggestion"]
    elif last.state == "timed_out":
        report |= {
            "error": f"Command timed out after {request.timeout}s",
            "suggestion": "Increase --timeout or simplify the command",
        }
    elif code != 127:
        report |= {"error": f"Command exited with code {code}", "suggestion": "Review the command output for errors"}
    return report if has_run else report | {"suggestion": job.error}


def _exit_code(job: Job | Attempt) -> int:
    if job.state != "timed_out" and job.signal:
        return -parse_signal(job.signal)
    return -1 if job.state == "timed_out" or job.exit_code is None else job.exit_code


def _words(request: ExecJsonOptions) -> list[str]:
    try:
        return ["/bin/sh", "-c", request.cmd] if request.shell else shlex.split(request.cmd)
    except ValueError as error:
        advice = "Check the command for unbalanced quotes or special characters"
        raise _Refused(f"Invalid command syntax: {error}", advice) from None


def _schema(client: Client, given: Any) -> Any:
    try:
        if isinstance(given, str) and not (re.search(r"[/\\]|\.json$|^\s*\{", given) or os.path.isfile(given)):
            json.loads(given)  # it is no path, so a mistake in it is one of syntax
        return None if given is None else client.load_schema(given)
    except (ValueError, RecursionError) as error:
        problem = str(error)
    except ProckeepError as error:
        if error.code == "not_found":
            raise _Refused("Schema file not found", f"Verify path: {given}") from None
        if error.code not in ("bad_argument", "too_large"):
            raise
        problem = error.message.partition(": ")[2] or error.message
    raise _Refused(f"Invalid JSON schema: {problem}", "Check schema syntax")


def main() -> None:
    parser = argparse.ArgumentParser(prog="exec-json", description=__doc__)
    for name, each in ExecJsonOptions.options.items():
        how: dict[str, Any] = {"action": "store_true"} if each.kind is kinds.FLAG else {"required": each.required}
        parser.add_argument("--" + name.replace("_", "-"), help=each.help, **how)
    parser.add_argument("--version", action="version", version=f"exec-json {_VERSION}")
    try:
        request = ExecJsonOptions(vars(parser.parse_args()))
    except ProckeepError as error:
        parser.error(str(error))
    client, jobs = Client(caller="exec-json", reader=False), list[Job]()

    def on_start(job: Job) -> None:
        jobs.append(job)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, EXIT_SIGNALS)

    interrupt_on_exit_signals()
    signal.pthread_sigmask(signal.SIG_BLOCK, EXIT_SIGNALS)  # until there is a job to stop
    try:
        print(json.dumps(execute(client, request, stdin=own_stdin(), on_start=on_start), indent=2))
    except KeyboardInterrupt:
        for job in jobs:
            client.stop(job.id)
        sys.exit(130)
