"""A real database filled without a supervisor, for tests that choose how output was cut."""

import sqlite3
from contextlib import closing
from dataclasses import replace

from prockeep.agents import recording
from prockeep.agents.adapters.base import ShellCommand
from prockeep.config.settings import Settings
from prockeep.daemon.output.ingest import IngestBatch
from prockeep.keeper.spool import Mark
from prockeep.model.jobs import State
from prockeep.model.record import Record, Spec
from prockeep.search import blocks, indexing
from prockeep.search.signatures import signatures
from prockeep.store.db.schema import create_tables
from prockeep.store.jobs import journal, records
from prockeep.store.output.assembly import Assembler, Tip
from prockeep.store.output.chunks import pack


def empty_database():
    db = sqlite3.connect(":memory:", isolation_level=None)
    db.row_factory = sqlite3.Row
    db.execute("PRAGMA foreign_keys = ON")
    create_tables(db)
    return db


class Store:
    def __init__(self, chunk_size=64, after=None, width=0, workspace="/"):
        """With `after`, it is the next job in that one's database."""
        self.db, self.job = (after.db, after.job + 1) if after else (empty_database(), 1)
        self._record = Record(self.job, Spec(["job"], "/", workspace), "", "", 0, State.RUNNING, attempt=1)
        records.add(self.db, self._record, None)
        journal.begin_attempt(self.db, self.job, 1, 1, 0)
        self._chunk_size, self._tip = chunk_size, Tip(width=width)

    def write(self, stream, data, time=1.0):
        self._commit(lambda assembler: assembler.add(stream, time, data), is_last=False)

    def end(self):
        self._commit(Assembler.close_lines, is_last=True)
        records.save(self.db, replace(self._record, state=State.EXITED, exit_code=0))

    def index(self):
        while waiting := indexing.waiting(self.db):
            indexing.store_signatures(self.db, signatures(waiting))
        while due := blocks.next_of_loose(self.db) or blocks.next_with_holes(self.db):
            blocks.gather(self.db, due)

    def _commit(self, change, is_last):
        change(assembler := Assembler(self._tip, self._chunk_size))
        self._tip = assembler.tip
        chunks = [pack(draft) for draft in assembler.cutter.drafts()]
        IngestBatch(self.job, 1, self._chunk_size, self._tip, Mark(), chunks).store(self.db, is_last)


def record_command(db, text, output, exit_code=0):
    """Store a command of an agent's shell as the hook does, and give its job's number."""
    job, spec = records.last_id(db) + 1, recording.spec_for("claude-code", "a reader", "/shop")
    command = ShellCommand("", text, "/shop", [output.encode()], exit_code)
    recording.prepare(command, spec, {}, [], Settings()).store(db, job, str(job))
    return job


def ask_database(home, sql, *values):
    """Read one value past the supervisor, which therefore does not catch up first."""
    with closing(sqlite3.connect(f"file:{home}/prockeep.db?mode=ro", uri=True)) as db:
        return db.execute(sql, values).fetchone()[0]


def overwrite_page(home, number=1, of_table=None):
    with closing(sqlite3.connect(home / "prockeep.db")) as db:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        for (root,) in db.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", [of_table]):
            number = root
    with open(home / "prockeep.db", "r+b") as file:
        file.seek(4096 * (number - 1))
        file.write(b"\xff" * 4096)
