import random
from itertools import chain
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prockeep.maintenance import export
from prockeep.maintenance.copying import copy_job
from prockeep.model import requests
from prockeep.model.output import Stream
from prockeep.search import blocks, candidates, indexing, queries
from prockeep.search.signatures import signatures
from prockeep.store.db.connections import open_writer
from prockeep.store.jobs import records
from tests.support.stores import Store, empty_database


def lines_with_ids(count, seed=0):
    chance = random.Random(seed)
    return [f"request {chance.randbytes(6).hex()} done" for _ in range(count)]


def add_job(lines, after=None, chunk_size=256):
    store = Store(chunk_size, after)
    store.write(Stream.STDOUT, "".join(line + "\n" for line in lines).encode())
    store.end()
    return store


def found(db, pattern, checkpoint=lambda: None):
    result = queries.search(db, requests.Search({"pattern": pattern, "limit": 100_000}), None, checkpoint)
    return [(int(match.job[1:]), match.line) for match in result.matches]


def count(db, what):
    return db.execute(f"SELECT count(*) FROM {what}").fetchone()[0]


@pytest.mark.exhaustive
@settings(max_examples=40)
@mock.patch.object(blocks, "MOST_MEMBERS", 11)
@mock.patch.multiple(candidates, _FIRST_PAGE=1, _LARGEST_PAGE=3, _FEW_CANDIDATES=2)
@given(st.lists(st.integers(0, 60) | st.sampled_from(["index", "remove"]), max_size=14), st.randoms())
def test_search_finds_all_while_jobs_come_and_go(steps, chance):
    store = add_job(first := lines_with_ids(30))
    kept = {1: first}
    for step in steps:
        if step == "index":
            store.index()
            assert blocks.hole_bytes(store.db) == 0
        elif step == "remove" and kept:
            records.remove(store.db, job := chance.choice(list(kept)))
            del kept[job]
        elif step != "remove":
            store = add_job(lines := lines_with_ids(step, seed=store.job % 3), after=store)
            kept[store.job] = lines
        for text in ("request", first[3][8:20], lines_with_ids(1, seed=1)[0][8:20]):
            everywhere = ((job, *each) for job in reversed(kept) for each in enumerate(kept[job], start=1))
            assert found(store.db, text) == [(job, number) for job, number, line in everywhere if text in line]


SMALL_JOBS = st.tuples(st.sampled_from("ab"), st.lists(st.sampled_from(["red\n", "green\n", "gre", "en"]), max_size=3))


@settings(max_examples=150)
@mock.patch.object(blocks, "MOST_MEMBERS", 9)
@mock.patch.multiple(candidates, _FIRST_PAGE=1, _LARGEST_PAGE=3, _FEW_CANDIDATES=2)
@given(st.lists(st.tuples(SMALL_JOBS, st.booleans(), st.booleans()), min_size=1, max_size=24), st.data())
def test_among_small_jobs_each_scope_and_page_has_what_a_scan_finds(jobs, data):
    store, lines = None, []
    for (workspace, writes), has_ended, is_indexed in jobs:
        store = Store(256, store, workspace=workspace)
        for text in writes:
            store.write(Stream.STDOUT, text.encode())
        if has_ended:
            store.end()
        if is_indexed:
            store.index()
        lines[:0] = [(f"j{store.job}", workspace, *each) for each in enumerate("".join(writes).splitlines(), 1)]
    named = data.draw(st.lists(st.integers(1, len(jobs)).map("j{}".format), max_size=3, unique=True))
    workspace = None if named else data.draw(st.sampled_from(["a", None]))
    arguments, matches = {"pattern": "green", "job": named, "limit": data.draw(st.integers(1, 9))}, []
    while not matches or arguments["cursor"]:
        page = queries.search(store.db, requests.Search(arguments), workspace, lambda: None)
        matches.append([(match.job, match.line) for match in page.matches])
        arguments["cursor"] = page.cursor
    in_scope = [each for each in lines if (each[0] in named if named else workspace in (None, each[1]))]
    assert list(chain(*matches)) == [(job, number) for job, _, number, text in in_scope if "green" in text]


def test_a_search_opens_few_of_many_small_jobs_and_an_export_reads_each_block_once(monkeypatch, tmp_path):
    store, opened = None, []
    for seed in range(600):
        store = add_job(lines_with_ids(6, seed), after=store)
        if seed % 50 == 49:
            store.index()
    monkeypatch.setattr(queries, "decompress", lambda body, real=queries.decompress: opened.append(1) or real(body))
    assert found(store.db, lines_with_ids(6, seed=0)[4][8:20]) == [(1, 5)]
    assert (len(opened), count(store.db, "signature_blocks") < 10) == (1, True)
    real = blocks.SignatureBlock.signatures
    with mock.patch.object(blocks.SignatureBlock, "signatures", autospec=True, side_effect=real) as read:
        export._copy_jobs(
            store.db, copy := open_writer(str(tmp_path / "export.db")), list(range(1, 601)), lambda _: None
        )
    assert (read.call_count, count(copy, "signatures")) == (count(store.db, "signature_blocks"), 600)


def test_nothing_is_missed_when_blocks_are_written_during_a_search(monkeypatch):
    monkeypatch.setattr(candidates, "_FIRST_PAGE", 1)
    monkeypatch.setattr(candidates, "_FEW_CANDIDATES", 1)
    store = None
    for _ in range(8):
        store = add_job(["the needle", *lines_with_ids(40)], after=store)
    while waiting := indexing.waiting(store.db):
        indexing.store_signatures(store.db, signatures(waiting))
    assert found(store.db, "needle", lambda: store.db.in_transaction or store.index()) == [
        (job, 1) for job in range(8, 0, -1)
    ]
    assert count(store.db, "signature_blocks") > 0


def test_a_search_reads_a_small_part_of_the_index_and_an_export_keeps_it(monkeypatch):
    store, opened, read = add_job(lines := lines_with_ids(150_000), chunk_size=16 << 10), [], []
    store.index()
    rows = blocks._READ_STRIPES.rows
    monkeypatch.setattr(blocks._READ_STRIPES, "rows", lambda *a, **k: read.extend(got := rows(*a, **k)) or got)
    monkeypatch.setattr(queries, "decompress", lambda body, real=queries.decompress: opened.append(1) or real(body))
    assert found(store.db, lines[99_999][8:20]) == [(1, 100_000)]
    assert 0 < len(read) <= 9 < count(store.db, "signature_stripes") / 3
    copy_job(store.db, copy := empty_database(), 1, for_export=True, in_block=blocks.signature_reader(store.db))
    assert found(copy, lines[99_999][8:20]) == [(1, 100_000)]
    assert len(opened) < count(copy, "chunks") / 5


def test_the_signatures_of_a_removed_job_leave_the_file():
    store = add_job(lines_with_ids(100), after=add_job(lines_with_ids(100)))
    store.index()
    for job in (1, 2):
        records.remove(store.db, job)
        assert blocks.hole_bytes(store.db) > 0
        store.index()
    assert (count(store.db, "signature_blocks"), count(store.db, "signature_stripes")) == (0, 0)
