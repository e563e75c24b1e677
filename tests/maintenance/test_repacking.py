import random

import pytest

from prockeep.maintenance import repacking
from prockeep.model.output import Stream
from prockeep.store.output.appending import drop_chunk
from prockeep.store.output.log import Log
from tests.support.commands import shared_files
from tests.support.processes import eventually
from tests.support.stores import Store, ask_database

# What is counted for each job must be what its chunks take.
MISCOUNTED = """
SELECT count(*) FROM logs WHERE stored_bytes != (SELECT total(stored_bytes) FROM chunks WHERE chunks.job = logs.job)
"""


def build_log(lines):
    chance = random.Random(1)
    steps = [f"Compiling {chance.choice(['serde', 'tokio', 'rand'])}-{chance.randrange(40)}" for _ in range(300)]
    return "".join(f"{chance.choice(steps)} step {number}\n" for number in range(lines)).encode()


def filled_store():
    store, lines = Store(16 << 10), build_log(8000).splitlines(keepends=True)
    for at in range(0, len(lines), 100):
        store.write(Stream.STDERR if at % 700 == 0 else Stream.STDOUT, b"".join(lines[at : at + 100]), time=at)
    store.index()
    return store


def test_only_an_ended_job_is_repacked_and_every_piece_stays_as_it_was():
    store = filled_store()
    assert repacking.waiting(store.db) == []
    store.end()
    store.index()
    before, count = list(Log.of(store.db, 1).pieces()), store.db.execute("SELECT count(*) FROM chunks").fetchone()[0]
    while waiting := repacking.waiting(store.db):
        repacking.store_repacked(store.db, repacking.repack(waiting))
    assert list(Log.of(store.db, 1).pieces()) == before == list(Log.of(store.db, 1).backwards())[::-1]
    assert store.db.execute("SELECT count(*) FROM chunks").fetchone()[0] <= count / 2
    assert store.db.execute(MISCOUNTED).fetchone()[0] == 0


@pytest.mark.parametrize("mishap", ["dropped", "damaged"])
def test_a_chunk_that_is_lost_meanwhile_neither_comes_back_nor_harms_its_neighbours(mishap):
    store = filled_store()
    store.end()
    second = store.db.execute("SELECT * FROM chunks ORDER BY start").fetchall()[1]
    before = list(Log.of(store.db, 1).pieces(0, second["start"]))
    if mishap == "damaged":
        store.db.execute("UPDATE bodies SET body = x'00' WHERE chunk = ?", [second["id"]])
    done = repacking.repack(repacking.waiting(store.db))
    if mishap == "dropped":
        drop_chunk(store.db, second)
    repacking.store_repacked(store.db, done)
    assert store.db.execute("SELECT size FROM chunks WHERE start = 0").fetchone()[0] == second["start"]
    assert list(Log.of(store.db, 1).pieces(0, second["start"])) == before
    assert store.db.execute(MISCOUNTED).fetchone()[0] == 0


def comes_to_rest(client, home):
    eventually(lambda: ask_database(home, "SELECT count(*) FROM chunks WHERE stage < 3") == 0, 120)
    eventually(lambda: ask_database(home, "PRAGMA freelist_count") == 0)


@pytest.mark.own_home
@pytest.mark.exhaustive
def test_a_supervisor_at_rest_repacks_and_returns_the_room(client, home, workspace):
    (workspace / "log").write_bytes(data := build_log(30_000))
    job = client.run(["cat", "log"]).job.id
    quick = ask_database(home, "SELECT total(length(body)) FROM bodies")
    comes_to_rest(client, home)
    assert ask_database(home, "SELECT total(length(body)) FROM bodies") < 0.9 * quick
    assert b"".join(client.iter_output(job, raw=True)) == data
    assert [match.line for match in client.search("step 27182").matches] == [27183]


@pytest.mark.own_home
@pytest.mark.exhaustive
def test_public_logs_come_back_exactly_once_repacked(client, home):
    logs = [path for path in shared_files("regressions") if path.suffix == ".log"]
    jobs = {client.run(["cat", path]).job.id: path for path in logs}
    comes_to_rest(client, home)
    assert jobs and all(b"".join(client.iter_output(job, raw=True)) == path.read_bytes() for job, path in jobs.items())
