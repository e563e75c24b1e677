"""A screen that is rebuilt equals the live one."""

import shutil
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prockeep.daemon.output.ingest import Ingest
from prockeep.keeper.spool import Mark, RecordKind, framing
from prockeep.model.record import Record, Spec
from prockeep.store.db.connections import transaction
from prockeep.store.db.schema import open_current
from prockeep.store.jobs import records
from prockeep.store.output import screens
from prockeep.terminal import live as terminal
from prockeep.terminal.ghostty import Ghostty
from prockeep.terminal.live import LiveTerminal
from tests.support.processes import kill_supervisor

TEXTS = ["\r\n", "\r\n" * 7, "\r", "\t", "\b", "word ", "x" * 13, "漢字", "é", "e\u0301", "🐍"]
SEQUENCES = "[31m [0m [H [3;4H [2A [K [1J [2J [L [2M [P [@ [2;4r [r [4h [4l M 7 8 H (0 (B c [3b ]0;title\x07"
MODES = [f"[?{mode}{switch}" for mode in (1, 6, 7, 47, 1049, 2004) for switch in "hl"]
PARTS = [*TEXTS * 4, *(f"\x1b{each}" for each in (*SEQUENCES.split(), *MODES))]

OUTPUT = st.lists(st.sampled_from(PARTS), min_size=10, max_size=80).map(lambda parts: "".join(parts).encode())
SIZE = st.tuples(st.integers(2, 9), st.integers(4, 30))
# How many bytes a read takes, a resize after it, and what the supervisor then does.
STEPS = st.lists(
    st.tuples(
        st.integers(1, 40), st.none() | st.none() | SIZE, st.sampled_from(["nothing", "commit", "fail", "crash"])
    ),
    min_size=5,
    max_size=25,
)


@pytest.mark.exhaustive
def test_with_any_output_resizes_snapshots_and_crashes(tmp_path, monkeypatch):
    db, ids = open_current(str(tmp_path / "db"), lambda *_: None), iter(range(1, 1 << 30))

    def take_up(record, folder):
        ingest = Ingest(db, record.id, 1, str(folder), record.spec.cols)
        ingest.terminal = LiveTerminal(screens.rebuild(db, record)[0])
        return ingest

    def commit(ingest, batch):
        with transaction(db):
            batch.store(db)
        ingest.accept(batch)

    def rebuilt(record):
        with closing(screens.rebuild(db, record)[0]) as emulator:
            return emulator.view()

    @settings(max_examples=300)
    @given(OUTPUT, SIZE, STEPS, st.integers(1, 200))
    def check(output, size, steps, snapshot_every):
        monkeypatch.setattr(terminal, "_SNAPSHOT_EVERY_BYTES", snapshot_every)
        record = Record(next(ids), Spec(["job"], "/", "/", pty=True, rows=size[0], cols=size[1]), "", "", 0)
        records.add(db, record, None)
        (folder := tmp_path / f"j{record.id}.1").mkdir()
        live, ingest, spool = Ghostty(*size), take_up(record, folder), b""
        for count, resize, then in [*steps, (len(output), None, "commit")]:
            data, output = output[:count], output[count:]
            live.feed(data)
            spool += framing(RecordKind.STDOUT, data) + data
            if resize:
                live.resize(*resize)
                spool += framing(RecordKind.RESIZE, payload := b"[%d, %d]" % resize) + payload
            (folder / "spool.0").write_bytes(spool)
            if then == "fail":
                ingest.prepare(len(spool), Mark(), 64)
            elif then == "crash":
                ingest = take_up(record, folder)
            while then == "commit" and ingest.mark.position < len(spool):
                commit(ingest, ingest.prepare(len(spool), Mark(), 64))
            if then == "commit":
                assert rebuilt(record) == ingest.terminal.view() == live.view()
        commit(ingest, ingest.closing(64))
        assert rebuilt(record) == live.view()
        shutil.rmtree(folder)

    with closing(db):
        check()


@settings(max_examples=300)
@given(OUTPUT, SIZE, st.integers(0, 300))
def test_a_drawing_shows_the_same_on_another_terminal(output, size, cut):
    with closing(Ghostty(*size)) as live, closing(Ghostty(*size)) as other:
        live.feed(output[:cut])
        other.feed(live.redraw())
        assert other.view() == live.view()


@pytest.mark.own_home
@pytest.mark.parametrize(
    ("before", "after", "ending"),
    [
        ("seq 100", "echo ONE", "100\ngo\nONE"),
        ("seq 200000", "echo ONE", "200000\ngo\nONE"),
        (r"stty -echo; seq 100; printf '\e[3'", "echo 1mONE", "100\nONE"),
        (r"seq 100; printf '\e[?1049hFULL'", r"printf '\e[?1049lONE'", "100\nONE"),
    ],
)
@pytest.mark.exhaustive
def test_after_a_resize_and_a_crash_and_after_the_end(client, before, after, ending):
    job = client.start(f"{before}; read x; {after}; read y", pty=True, until_input=True).job.id
    client.resize(job, 30, 100)
    client.send(job, "go")
    live = client.screen(job)
    kill_supervisor(client)
    again = client.screen(job)
    client.stop(job)
    for each in (live, again, client.screen(job)):
        assert (each.screen, each.rows, each.cursor_row) == (live.screen, 30, live.cursor_row)
        assert each.screen.endswith(ending)
