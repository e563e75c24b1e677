import asyncio
import os
import sqlite3
import threading
from contextlib import closing

import pytest

from prockeep.home import Home
from prockeep.store.db.connections import open_writer
from prockeep.store.db.writer import Writer


@pytest.fixture
def writer(tmp_path):
    (db := open_writer(Home(tmp_path).database)).execute("CREATE TABLE rows (data)")
    with closing(Writer(Home(tmp_path), db, lambda: True)) as writer:
        yield writer


def add_row(db):
    db.execute("INSERT INTO rows VALUES (zeroblob(20000))")
    return threading.current_thread() is threading.main_thread()


def test_small_commits_stay_on_the_loop_and_the_wal_stays_small(writer, tmp_path):
    async def commit_many():
        return [await writer.commit_small(add_row) for _ in range(1000)]

    assert 900 < sum(asyncio.run(commit_many())) < 1000
    assert os.path.getsize(tmp_path / "prockeep.db-wal") < 5_000_000


def test_the_loop_waits_neither_for_a_lock_nor_for_the_thread(writer, tmp_path):
    async def commit_beside_others():
        await writer.commit_small(add_row)
        with closing(sqlite3.connect(tmp_path / "prockeep.db", isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE")
            asyncio.get_running_loop().call_soon(other.rollback)  # only a free loop gets to this
            behind_a_lock = await writer.commit_small(add_row)
        release = threading.Event()
        long = asyncio.ensure_future(writer.commit(lambda _: release.wait(30)))
        await asyncio.sleep(0)
        asyncio.get_running_loop().call_soon(release.set)
        return behind_a_lock, await writer.commit_small(add_row), await long, await writer.commit_small(add_row)

    assert asyncio.run(commit_beside_others()) == (False, False, True, True)
