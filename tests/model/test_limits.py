"""Each stated limit is the true one: what is at it works, and what is past it is refused by name."""

import hashlib
import json
import os
import random

import pytest

from prockeep.keeper.protocol import MAX_QUEUED_INPUT
from prockeep.model import limits
from tests.support.commands import refused


@pytest.mark.parametrize("unit", ["я".encode(), pytest.param(b"\0\xff", marks=pytest.mark.exhaustive)])
def test_stdin(client, unit):
    data = unit * (limits.MAX_STDIN_BYTES // 2)
    assert client.run(["md5sum"], stdin=data).output.split()[0] == hashlib.md5(data).hexdigest()
    with refused("too_large", f"{limits.MAX_STDIN_BYTES:,}"):
        client.run(["true"], stdin=data + b".")


@pytest.mark.parametrize("size", [200_000, limits.MAX_COMMAND_BYTES])
def test_a_shell_string(client, size):
    script = "cat; echo $# ${0##*/}; exit 3 #я"
    script += "." * (size - len(script.encode()))
    reply = client.run(script, stdin="in\n")
    assert (reply.output, reply.job.exit_code, reply.job.command[2]) == ("in\n0 bash\n", 3, script)
    with refused("too_large", f"{limits.MAX_COMMAND_BYTES:,}"):
        client.run("я" * (limits.MAX_COMMAND_BYTES // 2 + 1))


def test_arguments_and_variables_have_the_limits_of_the_system(client):
    longest = 32 * os.sysconf("SC_PAGE_SIZE") - 1
    assert client.run(["true", "x" * longest]).job.exit_code == 0
    for options in ({"args": ["x" * (longest + 1)]}, {"env": {"A": "x" * longest}}):
        with refused("too_large", f"{longest:,}"):
            client.run("true", **options)
    count = os.sysconf("SC_ARG_MAX") // 10
    assert client.run(["true", *["x"] * (count - 3000)]).job.exit_code == 0
    with refused("too_large", "arguments and the environment"):
        client.run(["true", *["x"] * count])


def test_unread_input(client):
    job = client.start(["wc", "-c"]).job.id
    client.send(job, b"\xff" * MAX_QUEUED_INPUT, newline=False, eof=True, max_wait=0)
    assert int(client.wait(job).output) == MAX_QUEUED_INPUT


def test_a_pattern_a_schema_and_a_terminal(client):
    line = "".join(random.Random(1).choices("абвгдежзиклмнопрстуфхцчшщэюя", k=limits.MAX_PATTERN_CHARS))
    side = limits.MAX_TERMINAL_SIDE
    reply = client.start(f"echo {line}; read x", until=line, pty=True, rows=side, cols=side)
    assert (reply.reason, client.screen(reply.job.id).screen.replace("\n", "")) == ("matched", line)
    assert [len(client.search(line, mode=mode).matches) for mode in ("literal", "regex", "glob")] == [1, 1, 1]
    schema = json.dumps({"title": "я" * (limits.MAX_SCHEMA_BYTES // 2 - 7)}, ensure_ascii=False)
    assert client.run("echo []", schema=schema).schema_valid
    with refused("too_large", f"{limits.MAX_SCHEMA_BYTES:,}"):
        client.run("true", schema=schema + " " * 2)
