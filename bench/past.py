"""A seeded history of what agents run in their own shells, stored by the code that records it."""

import json
import random
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import cache
from itertools import cycle, islice
from pathlib import Path

from bench.measuring import await_index
from prockeep import Client
from prockeep.agents import recording
from prockeep.agents.adapters.base import ShellCommand
from prockeep.agents.recording import Recording
from prockeep.config.settings import Settings
from prockeep.findings.verdicts import runs
from prockeep.model.wire import to_json
from prockeep.store.db.connections import open_writer, transaction
from prockeep.store.db.statements import Database
from prockeep.store.jobs import facts, records
from prockeep.store.jobs.facts import AttemptId
from prockeep.system import git

_DISTINCT = 100_000  # a longer history repeats these, or filling it would take an hour
_COMMANDS_OF_A_CONVERSATION = 200
_SECONDS_APART = 2
_EDITED_FILES = 10
_NOUNS = "order user cart price stock invoice session token report basket coupon address payment refund shipment"
_VERBS = "load save parse check merge render import export cancel update"
MODULES = [f"{verb}_{noun}" for noun in _NOUNS.split() for verb in _VERBS.split()]

Printed = tuple[str, str, int]  # a command, its output and its exit code


def _look(chance: random.Random) -> Printed:
    module, line = chance.choice(MODULES), chance.randrange(400)
    command = chance.choice(
        [f"sed -n {line},{line + 60}p src/{module}.py", f"grep -rn {module} src", f"git diff src/{module}.py", "ls src"]
    )
    return command, "a line of source\n" * 60, int(chance.random() < 0.05)


def pytest_run(module: str, failed: list[int], seconds: float) -> Printed:
    tests = [f"tests/test_{module}.py::test_{module}_{number}" for number in failed]
    dots = "".join("F" if number in failed else "." for number in range(12))
    output = f"{' test session starts ':=^80}\nplatform linux -- Python 3.11.7, pytest-8.3.3\ncollected 12 items\n\n"
    output += f"tests/test_{module}.py {dots} [100%]\n\n" + f"{' FAILURES ':=^80}\n" * bool(failed)
    for number in failed:
        output += f"{f' test_{module}_{number} ':_^80}\n\n    def test_{module}_{number}():\n"
        output += f">       assert {module}({number}) == {number}\nE       assert None == {number}\n\n"
        output += f"tests/test_{module}.py:{10 + 7 * number}: AssertionError\n"
    output += f"{' short test summary info ':=^80}\n" * bool(failed)
    output += "".join(f"FAILED {test} - assert None == {number}\n" for test, number in zip(tests, failed, strict=True))
    counts = f"{len(failed)} failed, " * bool(failed) + f"{12 - len(failed)} passed"
    return f"pytest tests/test_{module}.py", f"{output}{f' {counts} in {seconds:.2f}s ':=^80}\n", int(bool(failed))


def _tests(chance: random.Random) -> Printed:
    failed = sorted(chance.sample(range(12), chance.choice([0, 0, 0, 0, 0, 0, 1, 2])))
    return pytest_run(chance.choice(MODULES[:40]), failed, 3 * chance.random())


def _lint(chance: random.Random) -> Printed:
    if chance.random() < 0.8:
        return "mypy src", f"Success: no issues found in {chance.randrange(140, 160)} source files\n", 0
    error = f'src/{chance.choice(MODULES)}.py:{chance.randrange(400)}: error: Name "{chance.choice(MODULES)}" is not'
    return "mypy src", f"{error} defined  [name-defined]\nFound 1 error in 1 file (checked 150 source files)\n", 1


def _commit(chance: random.Random) -> Printed:
    message = f"Fix {chance.choice(MODULES)} when {chance.choice(MODULES)} returns nothing"
    changes = f" {chance.randrange(2, 9)} files changed, {chance.randrange(200)} insertions(+)\n"
    return f"git commit -am '{message}'", f"[main {chance.randbytes(4).hex()[:7]}] {message}\n{changes}", 0


def request(chance: random.Random) -> Printed:
    """Make a command with 200 bytes of output, which holds a random id."""
    noun, number = chance.choice(_NOUNS.split()), chance.randrange(100_000)
    answer = {"request": chance.randbytes(8).hex(), noun: number, "total": round(500 * chance.random(), 2)}
    answer["steps"] = chance.sample(MODULES, 12)
    return f"curl -s localhost:8000/api/{noun}/{number}", json.dumps(answer)[:199] + "\n", 0


def _script(chance: random.Random) -> Printed:
    module, number = chance.choice(MODULES), chance.randrange(1000)
    command = f"python -c 'from src.{module} import {module}; print({module}({number}))'"
    if chance.random() < 0.05:
        frames = f'  File "<string>", line 1, in <module>\n  File "src/{module}.py", line {number}, in {module}\n'
        return command, f"Traceback (most recent call last):\n{frames}KeyError: {number}\n", 1
    rows = range(min(1000, int(chance.paretovariate(0.9))))
    return command, "".join(f"{chance.randrange(10**6)} {chance.choice(MODULES)} {chance.random()}\n" for _ in rows), 0


_SHARES = {_look: 40, _tests: 15, _lint: 8, _commit: 5, request: 16, _script: 16}


def any_command(chance: random.Random) -> Printed:
    return chance.choices(list(_SHARES), list(_SHARES.values()))[0](chance)


def project(folder: Path) -> Path:
    """Make a repository with some edited files, as an agent's has."""
    (folder / "src").mkdir(parents=True)
    for module in MODULES:
        (folder / "src" / f"{module}.py").write_text(f"def {module}(number): ...\n")
    commit = "git -c user.name=bench -c user.email=bench@localhost commit -qm first"
    subprocess.run(f"git init -q && git add . && {commit}", shell=True, check=True, cwd=folder)
    for module in MODULES[:_EDITED_FILES]:
        (folder / "src" / f"{module}.py").write_text(f"def {module}(number):\n    return number\n")
    return folder


@cache
def _recordings(workspace: Path, count: int, make: Callable[[random.Random], Printed]) -> list[Recording]:
    chance, settings, made = random.Random(1), Settings(), []
    for number in range(count):
        text, output, code = make(chance)
        command = ShellCommand("", text, str(workspace), [output.encode()], code, duration_s=chance.random())
        spec = recording.spec_for("claude-code", str(number // _COMMANDS_OF_A_CONVERSATION), str(workspace))
        made.append(recording.prepare(command, spec, {}, [], settings))
    return made


def _states(workspace: Path) -> Iterator[git.GitState]:
    """Have a file edited before every third command that does more than read."""
    chance, state = random.Random(2), git.read(str(workspace), {}, time.time()).state
    while True:
        if chance.random() < 1 / 3:
            state = replace(state, files=state.files | {chance.choice(list(state.files)): chance.randbytes(6).hex()})
        yield state


def add_past_jobs(
    client: Client, workspace: Path, count: int, make: Callable[[random.Random], Printed] = any_command
) -> None:
    """Record commands while the supervisor is down: 100,000 runs of the hook would take an hour."""
    client.daemon("stop")
    states, known, now = _states(workspace), dict[int, tuple[bytes, bool] | None](), time.time()
    with closing(open_writer(f"{client.home}/prockeep.db")) as db, transaction(db):
        db.execute("PRAGMA cache_size = -500000")
        first, commands = records.last_id(db) + 1, cycle(_recordings(workspace, min(count, _DISTINCT), make))
        for job, each in enumerate(islice(commands, count), first):
            outcome = replace(each.outcome, time=now - _SECONDS_APART * (first + count - job))
            replace(each, outcome=outcome).store(
                db, job, recording.request_id("claude-code", "a conversation", str(job))
            )
            if each.only_reads:
                continue
            facts.save(db, run := AttemptId(job, 1), "git", to_json(next(states)))
            if id(each) not in known:
                known[id(each)] = _report(db, run)
            if report := known[id(each)]:
                facts.save_findings(db, run, *report)
    client.daemon("start")
    await_index(client)


def _report(db: Database, run: AttemptId) -> tuple[bytes, bool] | None:
    ended = runs.find(db, run)
    return (facts.packed(ended.report.as_json()), ended.report.has_tests) if ended.may_hold_findings else None
