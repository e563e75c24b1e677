"""The calls of the race storm. A new operation adds one here. `since` is the first release that has it."""

import io
import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

JOB = str(Path(__file__).with_name("job.sh"))
GRACE_S = 5  # the default, which a stubborn job uses up
NAMES = ("api", "db", "web")
SERVICES = f"""
[services.db]
command = ["sh", "{JOB}", "ticking", "db"]
ready = {{ pattern = "up" }}

[services.api]
command = ["sh", "{JOB}", "reading", "api"]
depends_on = ["db"]
"""


class Call(NamedTuple):
    make: Callable
    weight: float
    since: tuple[int, int]
    takes_s: float  # what it may rightly spend beyond a moment


CALLS: list[Call] = []


def call(weight, since=(1, 0), takes_s=0):
    return lambda make: CALLS.append(Call(make, weight, since, takes_s)) or make


def launch_options(caller):
    chance = caller.chance
    name = chance.choice([None, *NAMES])
    kinds = ["quick", "failing", "leaving"] + (["ticking", "reading", "reading", "stubborn"] * 2 if name else [])
    options = {"command": ["sh", JOB, chance.choice(kinds), name or ""], "name": name, "pty": chance.random() < 0.25}
    extras = [{}, {}, {"timeout": 0.2}, {"retries": 2, "backoff": 0.05}, {"queue": "one"}, {"after": [caller.job()]}]
    return options | chance.choice(extras) | {"replace": bool(name) and chance.random() < 0.5}


def condition(caller):
    return caller.chance.choice([{}, {"until": "up"}, {"quiet": 0.02}, {"until_input": True}]) | deadline(caller)


def deadline(caller):
    return {"max_wait": caller.chance.choice([0, 0.01, 0.1])}


@call(5)
def run(client, caller):
    return client.run(**launch_options(caller), **deadline(caller))


@call(4, since=(1, 2))
def run_attended(client, caller):
    """Its keepers come to the caller for their descriptors. The output that the caller gets is checked."""
    pieces, stdin = [], caller.chance.choice([None, io.BytesIO(b"unread\n")])
    options = launch_options(caller) | {"max_wait": caller.chance.choice([0, 0.1, 0.3])}
    client.run(**options, stdin=stdin, on_output=lambda _, data: pieces.append(data))
    return b"".join(pieces)


@call(6)
def start(client, caller):
    return client.start(**launch_options(caller), **condition(caller))


@call(12)
def restart(client, caller):
    return client.restart(caller.job(), **condition(caller))


@call(6)
def stop(client, caller):
    return client.stop(caller.job(), grace=caller.chance.choice([0, 0.1]))


@call(0.3)
def stop_all(client, caller):
    return client.stop(all=True, grace=0.05)


@call(5, takes_s=GRACE_S)
def rm(client, caller):
    return client.rm(caller.job(), force=caller.chance.random() < 0.2)


@call(0.05)
def rm_ended(client, caller):
    return client.rm(ended=True)


@call(3)
def signal(client, caller):
    return client.signal(caller.job(), caller.chance.choice(["TERM", "KILL", "WINCH", "CONT"]))


@call(7)
def send(client, caller):
    return client.send(caller.job(), caller.token(), eof=caller.chance.random() < 0.1, **condition(caller))


@call(3, since=(1, 1))
def feed(client, caller):
    return client.feed(caller.job(), caller.token() + "\n", **deadline(caller))


@call(2)
def resize(client, caller):
    return client.resize(caller.job(), caller.chance.randint(5, 50), caller.chance.randint(20, 120))


@call(2)
def up(client, caller):
    return client.up(caller.chance.choice([None, "db", "api"]), **deadline(caller))


@call(1.5, takes_s=GRACE_S)
def down(client, caller):
    return client.down(caller.chance.choice([None, "db", "api"]))


@call(6)
def wait(client, caller):
    return client.wait(caller.job(), **condition(caller))


@call(2, since=(1, 1))
def wait_for_many(client, caller):
    rule = caller.chance.choice(["first", "first_failure", "all"])
    return client.wait([caller.job(), caller.job()], return_when=rule, **deadline(caller))


@call(8)
def ps(client, caller):
    return client.ps(all=caller.chance.random() < 0.3)


@call(8)
def describe(client, caller):
    method = caller.chance.choice([client.status, client.why, client.job, client.events])
    return method(caller.job())


@call(5)
def read(client, caller):
    return caller.chance.choice([client.logs, client.screen])(caller.job())


@call(3)
def iter_output(client, caller):
    return b"".join(client.iter_output(caller.job(), raw=True))


@call(3, since=(1, 1))
def review(client, caller):
    return caller.chance.choice([client.diff, client.usage])(caller.job())


@call(2, since=(1, 1))
def catch_up(client, caller):
    return caller.chance.choice([client.status, client.notices, client.retract])()


@call(2)
def history(client, caller):
    return client.history(failed=caller.chance.random() < 0.5, limit=10)


@call(2)
def search(client, caller):
    return client.search("tick", caller.chance.choice([None, caller.job()]), limit=5)


@call(0.5)
def job_of(client, caller):
    return client.job_of(client.job(caller.job()).pid or os.getpid())


@call(0.3)
def export(client, caller):
    return client.export(caller.token(), caller.job(), format=caller.chance.choice(["db", "jsonl", "text"]))


@call(0.3)
def prune(client, caller):
    return client.prune()


@call(0.05, takes_s=5)
def doctor(client, caller):
    return client.doctor()
