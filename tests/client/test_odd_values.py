"""Every argument of every method, with values that break careless code."""

import inspect
import os
import typing
from datetime import datetime, timedelta
from functools import reduce
from pathlib import Path

import pytest

from prockeep import Client, ProckeepError
from tests.support.commands import refused

ODD = [
    *(10**5000, -(10**30), float("nan"), float("inf"), True, object(), {1}, timedelta.max, datetime.min),
    *("", "a\0b", "~\0", "\ud800", "\udcff", "²", "pid:²", "0001-01-01", b"\xff\0", Path("a\0")),
    *("x" * 300_000, "9" * 5000, "j" + "9" * 5000),
    *([10**5000], [None], ["\ud800"], {1: None}, {"a": 10**5000}, reduce(lambda inner, _: [inner], range(5000), [])),
]
# A call of each method that would work, and end at once.
CALLS = {
    **{name: {} for name in ["notices", "up", "down", "services", "ps", "history", "events", "prune", "daemon"]},
    **{name: {"job": "done"} for name in ["stop", "status", "usage", "why", "read", "logs", "job"]},
    **{name: {"job": "done"} for name in ["iter_output", "iter_lines", "iter_events"]},
    **{name: {"job": "live"} for name in ["feed", "screen", "attach"]},
    "run": {"command": "true", "max_wait": 0},
    "start": {"command": "true", "max_wait": 0},
    "wait": {"job": "done", "max_wait": 0},
    "restart": {"job": "done", "max_wait": 0},
    "send": {"job": "live", "text": "", "max_wait": 0},
    "signal": {"job": "live", "signal": "CONT"},
    "resize": {"job": "live", "rows": 9},
    "rm": {"job": "absent"},
    "manage": {"action": "down"},
    "diff": {"job": "done", "other": "done"},
    "search": {"pattern": "h"},
    "job_of": {"pid": 1},
    "export": {"file": "out.db", "job": "done", "force": True},
    "setup": {"client": "codex", "dry_run": True},
    "load_schema": {"schema": "{}"},
}
WOULD_BLOCK = ("follow", "wait")


def argument_names(method):
    names = set()
    for signature in map(inspect.signature, (method, *typing.get_overloads(method))):
        for each in list(signature.parameters.values())[1:]:
            if each.kind is not each.VAR_KEYWORD:
                names.add(each.name)
            elif unpacked := typing.get_args(each.annotation):
                names.update(unpacked[0].__annotations__)
    return sorted(name for name in names if not name.startswith("on_") and name not in WOULD_BLOCK)


def check(call, arguments):
    try:
        if inspect.isgenerator(result := call(**arguments)):
            next(result, None)
    except ProckeepError as error:
        assert error.code not in ("internal", "storage_error") and error.hint and len(str(error)) < 5000, error


@pytest.mark.exhaustive
@pytest.mark.own_home
def test_no_value_gives_a_raw_exception(client):
    client.run("echo hi", name="done")
    client.start("cat", pty=True, name="live")
    for name, usual in CALLS.items():
        for argument in argument_names(getattr(Client, name)):
            for value in ODD:
                check(getattr(client, name), usual | {argument: value})
    for argument in argument_names(Client.__init__):
        for value in ODD:
            check(Client, {argument: value})


def test_a_nul_and_a_huge_number_are_coded_errors(client):
    with refused("bad_argument", "NUL"):
        client.export("a\0b")
    with refused("bad_argument", "retries cannot be a very large int"):
        client.start("true", retries=10**5000)


def test_a_pipe_as_a_schema_is_read_but_not_waited_for(client, cli, workspace):
    os.mkfifo(workspace / "fifo")
    with refused("bad_argument", "pipe"):
        client.run("true", schema="fifo")
    cli.spawn("-c", """echo '{"type": "array"}' > fifo""", program="sh")
    assert client.load_schema("fifo") == {"type": "array"}
