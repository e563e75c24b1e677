"""Output that nobody follows stays in the spool for a while, and no caller can tell."""

import itertools
import os
import signal

import pytest

from prockeep import Client
from tests.support.commands import PYTHON
from tests.support.processes import eventually, gate, keeper_of, kill_supervisor
from tests.support.stores import ask_database

# It prints what the test writes to a pipe, past prockeep, and then says that it has.
PARROT = "while :; do cat words; touch printed; done"
WELL_BEFORE_A_REST_ENDS_S = 12


@pytest.fixture
def parrot(client, workspace):
    os.mkfifo(workspace / "words")
    numbers = itertools.count(1)

    def say():
        (workspace / "printed").unlink(missing_ok=True)
        (workspace / "words").write_text(f"line {(number := next(numbers))}\n")
        eventually((workspace / "printed").exists)
        return number

    return client.start(PARROT, name="parrot").job.id, say


def stored_lines(home, job):
    return ask_database(home, "SELECT lines FROM logs WHERE job = ?", job[1:])


def test_every_way_of_reading_sees_what_has_not_been_stored(client, home, parrot, tmp_path):
    (job, say), other = parrot, client.run("echo other").job.id

    def exported():
        client.export(tmp_path / "out.txt", job, force=True, workspace=tmp_path)
        return (tmp_path / "out.txt").read_text()

    ways = [
        lambda n: f"line {n}\n" in client.logs(job).output,
        lambda n: f"line {n}\n" in client.status(job).tail,
        lambda n: client.search(f"line {n}").matches,
        lambda n: client.search("line", count=True).count == n,
        lambda n: client.ps().jobs[0].lines == n,
        lambda n: client.history(name="parrot").jobs[0].lines == n,
        lambda n: client.status().jobs[0].lines == n,
        lambda n: [line.text for line in client.iter_lines(tail=1)] == [f"line {n}"],
        lambda n: f"line {n}\n".encode() in b"".join(client.iter_output(job, raw=True, offset=0)),
        lambda n: client.wait(job, until=f"line {n}", max_wait=WELL_BEFORE_A_REST_ENDS_S).reason == "matched",
        lambda n: f"line {n}\n" in client.wait(job, quiet=0.01).output,
        lambda n: f"line {n}\n" in client.start(PARROT, name="parrot").output,
        lambda n: client.diff(job, other).job.lines == n,
        lambda n: f"line {n}\n" in exported(),
    ]
    rested = 0
    for way in ways:
        number = say()
        rested += stored_lines(home, job) < number
        assert way(number), number
    assert rested > len(ways) / 2


def test_a_follower_gets_each_line_without_a_rest(client, parrot):
    job, say = parrot
    changes, lines = client.iter_changes(WELL_BEFORE_A_REST_ENDS_S), client.iter_lines(job, follow=True)
    for _ in range(15):  # with rests, these would outlast the test's time limit
        assert (f"line {say()}", next(changes) != []) == (next(lines).text, True)


def test_what_rested_before_an_up_is_stale_for_its_reader(reader, workspace):
    (workspace / "Procfile").write_text(f"web: echo first; {gate()}; echo compiled; touch printed; sleep 60\n")
    reader.up()
    reader.wait("web", until="first", cursor="start")
    (workspace / "go").touch()
    eventually((workspace / "printed").exists)
    reader.up()
    assert reader.wait("web", until="compiled", max_wait=0).reason == "deadline"


def test_what_a_keeper_announced_before_it_froze_is_read(client, parrot):
    job, say = parrot
    say()
    keeper = keeper_of(client.job(job))
    say()
    client.signal(job, "CONT")  # its answer brings the keeper's news
    os.kill(keeper, signal.SIGSTOP)
    try:
        eventually(lambda: client.logs(job).output.endswith("line 2\n"), WELL_BEFORE_A_REST_ENDS_S)
    finally:
        os.kill(keeper, signal.SIGCONT)


@pytest.mark.own_home
def test_resting_output_is_stored_once_after_a_crash_and_before_a_stop(client, home, parrot):
    job, say = parrot
    for leave in (lambda: None, lambda: kill_supervisor(client), lambda: None):
        say()
        leave()
        client.job(job)
    say()
    client.daemon("stop")
    assert Client(db=home / "prockeep.db").logs(job).output == "line 1\nline 2\nline 3\nline 4\n"


def test_a_seldom_line_and_a_full_chunk_are_stored_unasked(client, home, workspace):
    job = client.start(f"echo first; {gate()}; seq 100000; sleep 60").job.id
    eventually(lambda: stored_lines(home, job) == 1, WELL_BEFORE_A_REST_ENDS_S)
    (workspace / "go").touch()
    eventually(lambda: stored_lines(home, job) > 30_000, WELL_BEFORE_A_REST_ENDS_S)


def test_a_query_to_the_terminal_is_answered_while_nobody_follows(client, workspace):
    program = f"""
import os, select, time, tty
tty.setraw(0)
os.write(1, b"up\\n")
while not os.path.exists("go"): time.sleep(0.01)
answers = b""
for pieces in ([b"\\x1b[31mred\\n", b"\\x1b[6n"], [b"\\x1b", b"[", b"6", b"n"]):
    for piece in pieces: os.write(1, piece); time.sleep(0.05)
    answers += os.read(0, 99)[-1:] if select.select([0], [], [], {WELL_BEFORE_A_REST_ENDS_S})[0] else b"-"
open("draft", "wb").write(answers); os.rename("draft", "answers"); time.sleep(60)
"""
    client.start([PYTHON, "-c", program], pty=True, until="up")
    (workspace / "go").touch()
    eventually((workspace / "answers").exists)
    assert (workspace / "answers").read_text() == "RR"
