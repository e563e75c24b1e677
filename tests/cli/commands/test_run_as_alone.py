"""Random commands, run alone and through `prockeep run`, give the same bytes, leave the same input, and end alike."""

import io
import os
import random
import socket
import subprocess
import tempfile
from contextlib import ExitStack

import pytest

from tests.support.systems import IS_PORTABLE

# `dd` reads exactly what it copies, so what a command leaves unread does not depend on any buffer's size.
STEPS = [
    lambda rng: f"printf 'out {rng.randrange(99)}\\r\\n\\377\\000\\033[1m'",
    lambda rng: f"printf 'err {rng.randrange(99)}' >&2",
    lambda rng: f"seq {rng.choice([3, 30_000, 300_000])}",
    lambda rng: f"seq {rng.choice([3, 30_000])} >&2",
    lambda rng: 'read -r line; echo "read $? $line"',
    lambda rng: f"dd bs=1 count={rng.randrange(1, 300)} 2>/dev/null",
    lambda rng: "cat",
    lambda rng: "cksum >&2",
    lambda rng: "sleep .03",
    lambda rng: rng.choice(["exec >&-", "exec 2>&-", "exec <&-"]),
    lambda rng: "cat <&7",
]
ENDINGS = ["true", "true", "exit 3", "exit 125", "kill -TERM $$", "kill -KILL $$", "kill -PIPE $$"]
INPUTS = ["pipe", "pipe", "socket", "file", "file at an offset", "null", "closed"]
OUTPUTS = ["pipe", "pipe", "file", "appended", "null", "closed"]


def scenario(seed):
    rng = random.Random(seed)
    steps = [rng.choice(STEPS)(rng) for _ in range(rng.randint(1, 5))]
    steps.insert(rng.randint(len(steps) // 2, len(steps)), rng.choice(ENDINGS))
    text = b"".join(b"line %d \xe9\n" % number for number in range(rng.choice([0, 1, 5, 3000])))
    stdin, stdout, stderr = rng.choice(INPUTS), rng.choice(OUTPUTS), rng.choice([*OUTPUTS, "stdout", "stdout"])
    if rng.random() < 0.1:
        stdout, stderr = "no reader", "pipe"
    # With a retry allowed, a pipe is relayed. The command passes, so there is no second attempt to compare.
    may_retry = rng.random() < 0.4 and stdout != "no reader" and not (IS_PORTABLE and stdin == "pipe")
    if may_retry:
        steps = [each for each in steps if each not in ENDINGS] + ["true"]
    return "; ".join(steps), text, stdin, stdout, stderr, ["--retries", "1"] * may_retry


def new_file(mode, files):
    return files.enter_context(tempfile.TemporaryFile(mode, buffering=0))


def open_input(kind, text, files):
    """Return a descriptor with all of the text waiting in it."""
    if kind == "pipe":
        reading, writing = os.pipe()
        with open(writing, "wb") as file:
            file.write(text)
        files.callback(os.close, reading)
        return reading
    if kind == "socket":
        reading, writing = map(files.enter_context, socket.socketpair())
        writing.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 17)
        writing.sendall(text)
        writing.close()
        return reading.fileno()
    file = new_file("w+b", files) if "file" in kind else files.enter_context(io.FileIO(os.devnull, "r+"))
    file.write(text)
    file.seek(min(4, len(text)) if kind == "file at an offset" else 0)
    return file.fileno()


def open_output(kind, files):
    if kind in ("file", "appended"):
        file = new_file("a+b" if kind == "appended" else "w+b", files)
        file.write(b"earlier\n")
        return file
    if kind == "no reader":
        reading, writing = os.pipe()
        os.close(reading)
        return files.enter_context(open(writing, "wb"))
    return {"pipe": subprocess.PIPE, "stdout": subprocess.STDOUT}.get(kind, subprocess.DEVNULL)


def content(target, piped):
    if isinstance(target, int) or not target.readable():
        return piped
    target.seek(0)
    return target.read()


def observe(wrapper, script, text, *kinds):
    with ExitStack() as files:
        stdin, stdout, stderr = open_input(kinds[0], text, files), *(open_output(kind, files) for kind in kinds[1:])
        closing = " ".join(f"{number}>&-" for number, kind in enumerate(kinds) if kind == "closed")
        shell = ["bash", "-c", f'exec "$@" 7< <(echo seven) {closing}', "shell"]
        done = subprocess.run([*shell, *wrapper, "bash", "-c", script], stdin=stdin, stdout=stdout, stderr=stderr)
        return {
            "status": done.returncode if done.returncode >= 0 else 128 - done.returncode,
            "stdout": content(stdout, done.stdout),
            "stderr": content(stderr, done.stderr),
            "input left": b"".join(iter(lambda: os.read(stdin, 1 << 16), b"")),
        }


@pytest.mark.parametrize("first", [0, *(pytest.param(n, marks=pytest.mark.exhaustive) for n in range(40, 400, 40))])
def test_a_command_behaves_as_it_would_alone(home, first):
    for seed in range(first, first + 40):
        *case, flags = scenario(seed)
        assert observe(["prockeep", "run", *flags, "--"], *case) == observe([], *case), (
            seed,
            case[0],
            *case[2:],
            flags,
        )
