import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prockeep.model import requests
from prockeep.model.cursors import Cursor
from prockeep.model.output import Stream
from prockeep.secrets.labels import Labels
from prockeep.store.output import reads
from prockeep.store.output.log import Log
from prockeep.terminal.echo.inputs import Echo
from prockeep.text.budgets import Budget
from prockeep.text.clean import clean
from tests.support.stores import Store

TEXT = st.lists(st.sampled_from(["word ", "\n", "\n", "🐍", "\x1b[31m", "x" * 30]), max_size=40).map(
    lambda parts: "".join(parts).encode()
)


def read(store, **arguments):
    return reads.read_page(store.db, Log.of(store.db, 1), requests.Read({"job": "j1", **arguments}))


@settings(max_examples=200)
@given(TEXT, st.integers(1, 20), st.integers(8, 100), st.integers(1, 50))
def test_pages_from_cursors_join_into_the_whole_text(output, read_size, chunk_size, page_size):
    store, cursor, pages = Store(chunk_size), str(Cursor(1)), []

    def catch_up():
        nonlocal cursor
        while True:
            page = read(store, cursor=cursor, max_chars=page_size)
            pages.append(page.output)
            cursor = page.cursor
            if not page.more:
                return

    for at in range(0, len(output), read_size):
        store.write(Stream.STDOUT, output[at : at + read_size])
        catch_up()
    store.end()
    catch_up()
    assert "".join(pages) == clean(output)
    assert max(map(len, pages)) <= page_size


@given(st.lists(st.tuples(st.sampled_from(Stream), st.binary(max_size=20) | st.just(b"a\n")), max_size=30))
def test_each_stream_comes_back_byte_for_byte(writes):
    store = Store(16)
    for stream, data in writes:
        store.write(stream, data)
    pieces = list(Log.of(store.db, 1).pieces())
    for stream in Stream:
        stored = b"".join(piece.data for piece in pieces if piece.stream == stream)
        assert stored == b"".join(data for written_to, data in writes if written_to == stream)


@given(st.lists(st.integers(0, 900), min_size=1, max_size=30), st.integers(1, 3000))
def test_a_reply_fits_and_its_marker_names_exactly_the_missing_lines(lengths, budget):
    store, lines = Store(512), [f"<{number}{'x' * length}>" for number, length in enumerate(lengths, start=1)]
    store.write(Stream.STDOUT, "".join(f"{line}\n" for line in lines).encode())
    reply = reads.make_reply(store.db, Log.of(store.db, 1), Cursor(1), "ended", Budget(budget), Echo(), Labels())
    assert len(reply.output) <= budget
    missing = [number for number, line in enumerate(lines, start=1) if line not in reply.output]
    assert reply.omitted_lines >= len(missing)
    if budget > 50 and missing:
        first, last = re.search(r"lines? (\d+)(?:-(\d+))? omitted", reply.output).groups()
        assert missing == list(range(int(first), int(last or first) + 1))


@given(st.integers(0, 40), st.integers(1, 45), st.integers(8, 100))
def test_tail_and_from_line(count, line, chunk_size):
    store, lines = Store(chunk_size), [f"{number}\n" for number in range(1, 41)]
    store.write(Stream.STDOUT, "".join(lines).encode())
    assert read(store, tail=count).output == "".join(lines[40 - count :])
    assert read(store, from_line=line).output == "".join(lines[line - 1 :])
    assert read(store, from_line=line, tail=count).output == "".join(lines[line - 1 :][:count])


def test_a_redrawn_line_comes_again_whole():
    store = Store()
    store.write(Stream.STDOUT, b"step 1")
    cursor = read(store).cursor
    store.write(Stream.STDOUT, b"\rstep 2\n")
    assert read(store, cursor=cursor).output == "step 2\n"


@pytest.mark.exhaustive
def test_a_line_a_second_for_hours_stays_compact():
    store = Store(256 << 10)
    for second in range(10_000):
        store.write(Stream.STDOUT, b"tick %d\n" % second, time=1e9 + second)
    rows, size = store.db.execute("SELECT count(*), sum(stored_bytes) FROM chunks").fetchone()
    assert rows <= 33
    assert size < 4 * 10_000
    assert read(store, from_line=5001, tail=1, timestamps=True).output == "2001-09-09T03:10:00.000Z tick 5000\n"


def test_an_endless_progress_bar_is_not_held_in_memory():
    store, output = Store(256 << 10), b"".join(b"\r%d%% done" % step for step in range(100_000))
    for at in range(0, len(output), 50_000):
        store.write(Stream.STDOUT, output[at : at + 50_000])
    assert len(Log.of(store.db, 1).tip.stdout) < 70_000
    assert b"".join(piece.data for piece in Log.of(store.db, 1).pieces()) == output
    assert read(store).output == "99999% done"
