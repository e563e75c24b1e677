import os
import random
import sqlite3
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from itertools import count
from pathlib import Path

import psutil
import pytest

from tests.support.commands import PYTHON
from tests.support.processes import eventually, gate, named
from tests.support.services import declare, lines_of, live_files

pytestmark = pytest.mark.own_home

# It prints numbered lines, answers each input, and at "quit" says how many it printed.
STORM_JOB = """
echo . >> spawns-$0
(n=0; until [ -e quit-$0 ]; do n=$((n + 1)); echo "line $n"; sleep .2; done; echo "printed $n") &
while read -r x && [ "$x" != quit ]; do echo "got $x" >&2; done
touch quit-$0; wait; exit $0
"""


def integrity(home):
    with closing(sqlite3.connect(f"file:{home}/prockeep.db?mode=ro", uri=True)) as db:
        return db.execute("PRAGMA integrity_check").fetchall() + db.execute("PRAGMA foreign_key_check").fetchall()


def sweep(cli, home, scenario):
    """Runs the scenario with a crash at step 1, 2, and so on, until it has no step left. Returns how many it had."""
    harness = cli.spawn(
        Path(__file__).with_name("crashing_supervisor.py"), home, program=PYTHON, stdin=subprocess.PIPE, bufsize=0
    )
    for step in count(1):
        harness.stdin.write(b"%d\n" % step)
        assert harness.stdout.readline() == b"armed\n"
        scenario(step)
        harness.stdin.write(b"\n")
        if harness.stdout.readline() == b"survived\n":
            break
    harness.communicate()
    assert integrity(home) == [("ok",)]
    return step


@pytest.mark.exhaustive
def test_a_crash_at_each_step_of_start_input_and_ingest(client, cli, home, workspace):
    def scenario(step):
        job = client.start(f"echo . >> spawns{step}; echo one; read a; read b; printf $a$b; exit 7", until="one").job
        client.send(job.id, "x", max_wait=0)
        client.send(job.id, "y", max_wait=0)
        reply = client.wait(job.id)
        assert (reply.output, reply.job.exit_code, (workspace / f"spawns{step}").read_text()) == ("one\nxy", 7, ".\n")
        assert [event.kind for event in client.events(job.id).events if event.kind != "adopted"] == [
            "started",
            "attempt_ended",
            "ended",
        ]

    assert sweep(cli, home, scenario) > 30


@pytest.mark.exhaustive
def test_a_crash_at_each_step_of_removing_the_ended_jobs_leaves_none_out_of_the_reply(client, cli, home):
    def scenario(_):
        job = client.run(["true"]).job.id
        assert (client.rm(ended=True).removed, client.history().jobs) == ([job], [])

    assert sweep(cli, home, scenario) > 10


@pytest.mark.exhaustive
def test_a_crash_at_each_step_of_retention(client, cli, home, configure):
    configure('[retention]\nmax_job_size = "1MB"\nmax_total_size = "1MB"\n')
    expected = b"".join(b"%d\n" % number for number in range(1, 60_001))

    def scenario(step):
        reply, parts = client.run("seq 60000"), []
        client.prune()
        for part in client.iter_output(reply.job.id, raw=True):
            parts.append(part)
        assert (b"".join(parts), reply.dropped_bytes) == (expected, 0)
        first, gaps = client.history(limit=999).jobs[-1].id, []
        kept = b"".join(client.iter_output(first, raw=True, on_gap=lambda _, size: gaps.append(size)))
        assert len(kept) + sum(gaps) == len(expected)

    assert sweep(cli, home, scenario) > 20
    assert client.search("anything").dropped_bytes > 0


@pytest.mark.exhaustive
def test_a_crash_at_each_step_of_a_service_with_hooks_and_a_stop_command(client, cli, home):
    def scenario(step):
        hooks = {"on_exit": f"echo exit >> {step}", "on_output": {"pattern": "oops", "command": f"cat >> {step}"}}
        stop = {"stop_command": f"echo stop >> {step}; touch go{step}", "stop_grace": 100}
        command = f"echo oops $PORT; {gate(f'go{step}')}"
        declare(api={"command": command, "port": "auto", "ready": {"pattern": "oops"}, **hooks, **stop})
        ports.add(port := client.up().jobs[0].port)
        client.down()
        eventually(lambda: not (client.ps().jobs or live_files(home)))
        assert (sorted(lines_of(str(step))), client.job("api").exit_code) == (["exit", f"oops {port}", "stop"], 0)

    ports = set()
    assert (sweep(cli, home, scenario) > 80, len(ports)) == (True, 1)


@pytest.mark.exhaustive
def test_kill_storm(client, cli, mcp, home, workspace):
    kills = int(os.environ.get("PROCKEEP_STORM_KILLS", 40))
    chance, is_over = random.Random(int(os.environ.get("PROCKEEP_STORM_SEED", 1))), threading.Event()
    jobs = [client.start(["bash", "-c", STORM_JOB, str(code)]).job for code in range(20)]
    sent, short_runs, doomed, tally = (
        {job.id: [] for job in jobs},
        [],
        [],
        dict.fromkeys(["supervisor", "forks", "mcp", "cli"], 0),
    )

    def type_steadily():
        for number in count():
            if is_over.wait(0.02):
                return
            job = jobs[number % len(jobs)].id
            client.send(job, f"sure{number}", max_wait=0)
            sent[job].append(f"got sure{number}")

    def run_steadily():
        while not is_over.wait(0.1):
            short_runs.append(client.run(f"echo {len(short_runs)} | tee -a short; exit 5"))

    def use_mcp():
        for number in count():
            if is_over.is_set():
                return
            with suppress(Exception):  # its server is killed under it
                session = mcp()
                doomed.append(session.pid)
                for call in count():
                    if is_over.is_set():
                        break
                    session.raw("send", job=jobs[call % len(jobs)].id, text=f"maybe{number}.{call}", quiet=0.1)
            with suppress(Exception):
                session.close()

    def victims(kind):
        if kind == "cli":
            return [psutil.Process(cli.spawn("send", chance.choice(jobs).id, f"maybe{sum(tally.values())}").pid)]
        if kind == "mcp":
            return [psutil.Process(doomed.pop())] if doomed else []
        return named("prockeep-daemon" if kind == "supervisor" else "prockeep-forks")

    with ThreadPoolExecutor() as threads:
        workers = [threads.submit(work) for work in (type_steadily, run_steadily, use_mcp)]
        try:
            while sum(tally.values()) < kills and not any(worker.done() for worker in workers):
                kind = chance.choice(["supervisor"] * 7 + ["forks"] * 3 + ["mcp"] * 2 + ["cli"] * 8)
                with suppress(psutil.Error):
                    for victim in eventually(partial(victims, kind), 120)[:1]:
                        time.sleep(chance.uniform(0, 1.0 if kind == "supervisor" else 0.15))  # the random moment
                        victim.kill()
                        tally[kind] += 1
        finally:
            is_over.set()
        for worker in workers:
            worker.result()

    for code, job in enumerate(jobs):
        ended = client.send(job.id, "quit", until="never", max_wait=60).job
        *printed, total = "".join(client.iter_output(job.id, "stdout")).splitlines()
        answers = "".join(client.iter_output(job.id, "stderr")).splitlines()
        assert (ended.exit_code, ended.pid, (workspace / f"spawns-{code}").read_text()) == (code, job.pid, ".\n")
        assert printed == [f"line {number}" for number in range(1, int(total.split()[1]) + 1)]
        assert [answer for answer in answers if "sure" in answer] == sent[job.id]
        assert len(answers) == len(set(answers))
    assert [(reply.output, reply.job.exit_code) for reply in short_runs] == [
        (f"{n}\n", 5) for n in range(len(short_runs))
    ]
    assert (workspace / "short").read_text().split() == [str(number) for number in range(len(short_runs))]
    eventually(lambda: os.listdir(home / "live") == [])
    assert integrity(home) == [("ok",)]
    assert all(tally.values()), tally
    print(f"\nkills {tally}; {sum(map(len, sent.values()))} inputs; {len(short_runs)} short jobs")
