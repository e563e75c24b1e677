"""What masking misses, what it damages, and what it costs."""

import os
import random
import statistics
import string
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.capture import self_timed
from bench.logs import write_log
from bench.measuring import compare, ms, row, scratch_client
from tests.support.commands import DATA
from tests.support.installs import RELEASES, Installation, build_release
from tests.support.secret_corpus import ANNOUNCES_SECRET, ENV_FILES, env_file, planted, public_logs, usual_variables

_SEEDS = 100
_SHORT_JOBS = 1000
_TIMES_SHORT_JOBS = """
import sys, time
from prockeep import Client
client = Client()
for _ in sys.stdin:
    began = time.perf_counter()
    client.run(["echo", "done"])
    print(time.perf_counter() - began, flush=True)
client.daemon("stop")
"""


def precision(folder: Path) -> None:
    with scratch_client() as client:
        missed = total = 0
        for seed in range(_SEEDS):
            corpus = list(planted(seed))
            (folder / "printed").write_text("".join(f"{each.name}={each.value} {each.secret}\n" for each in corpus))
            job = client.run(["cat", "printed"], cwd=folder, env={each.name: each.value for each in corpus}).job
            stored = b"".join(client.iter_output(job.id, raw=True)).decode()
            missed, total = missed + sum(each.secret in stored for each in corpus), total + len(corpus)
        row(f"Secrets that reach history, under {len(corpus)} names", f"{missed} of {total:,}")
        if not DATA.is_dir():
            return row("Lines changed: skipped, since the public logs are not in ../shared/data", "")
        (folder / "logs").write_bytes(printed := b"\n".join(path.read_bytes() for path in public_logs()))
        lines, changed = printed.split(b"\n"), []
        for stack in ENV_FILES:
            (folder / ".env").write_text(env_file(stack))
            job = client.run(["cat", "logs"], cwd=folder, env_file=folder / ".env").job
            history = b"".join(client.iter_output(job.id, raw=True)).split(b"\n")
            changed += [new for old, new in zip(lines, history, strict=True) if old != new]
        in_place = sum(all(map(ANNOUNCES_SECRET.search, line.split(b"[masked ")[:-1])) for line in changed)
        what = f"Lines changed in {len(lines):,} of public logs, under each of {len(ENV_FILES)} example env files"
        return row(what, f"{len(changed) - in_place}, and {in_place} with a secret in its own place")


def masking(folder: Path) -> None:
    _short_job(folder)
    rng = random.Random(1)
    alphabets = (string.hexdigits[:16], string.ascii_letters + string.digits)  # the first looks like the log's ids
    env = {f"KEY_{n}_SECRET": "".join(rng.choices(alphabets[n % 2], k=rng.randint(16, 48))) for n in range(50)}
    log = write_log(folder / "plain.log", 200_000_000)
    with open(log, "a") as file:
        file.writelines(f"{value}\n" for value in env.values())
    commands = {
        "200 MB log": f"cat {log}",
        "20 MB, one write a line": f"tail -c 20000000 {log} | grep --line-buffered ''",
    }
    for what, command in commands.items():
        script, run_time = self_timed(folder, command)
        with scratch_client() as client:

            def run(mask: bool, script: Path = script, run_time: Callable[[], float] = run_time) -> tuple[float, float]:
                began = time.perf_counter()
                job = client.run(["sh", script], env=env, mask=mask).job
                times = time.perf_counter() - began, run_time()
                assert ("[masked KEY_49_SECRET]" in client.logs(job.id).output) == mask
                client.rm(job.id)
                return times

            rounds = [(*run(False), *run(True)) for _ in range(7)]
        plain, plain_own, masked, masked_own = map(statistics.median, zip(*rounds, strict=True))
        compare(f"{what}, 50 secrets: until stored and searchable", masked, "unmasked", plain)
        compare(f"{what}, 50 secrets: the child's own run time", masked_own, "unmasked", plain_own)


def _short_job(folder: Path) -> None:
    """Both releases run with default settings, in a project that has an env file, for a caller that has secrets."""
    (project := folder / "project").mkdir()
    (project / ".env").write_text(env_file("Django"))
    (source := folder / "source").mkdir()
    earlier = Installation(folder / "venv", build_release(RELEASES["1.1.0"], source))
    with _timer(sys.executable, project, "now") as now, _timer(earlier.bin / "python", project, "then") as then:
        ours, theirs = map(statistics.median, zip(*((now(), then()) for _ in range(_SHORT_JOBS)), strict=True))
    row("A short job", ms(ours), f"release 1.1, unmasked: {ms(theirs)}", f"{ours / theirs:.2f}x")


@contextmanager
def _timer(python: str | Path, project: Path, home: str) -> Iterator[Callable[[], float]]:
    """Yield a function that has one installation run a short job, and gives its time."""
    environment = os.environ | usual_variables() | {"PROCKEEP_HOME": str(project.with_name(home))}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([python, "-c", _TIMES_SHORT_JOBS], cwd=project, env=environment, **pipes) as driver:

        def run() -> float:
            time.sleep(0.02)  # the other installation may still be clearing up
            driver.stdin.write(b"\n")
            return float(driver.stdout.readline())

        yield run
