"""Bringing a database to this release's schema."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import create_engine, event
from sqlalchemy.exc import DBAPIError
from sqlalchemy.pool import StaticPool
from sqlalchemy.schema import CreateIndex, CreateTable

from prockeep.model.callbacks import Progress
from prockeep.model.errors import ProckeepError
from prockeep.store.db.connections import explain, open_reader, open_writer
from prockeep.store.db.statements import DIALECT, Database
from prockeep.store.db.tables import TRIGGERS, metadata

if TYPE_CHECKING:
    from alembic.config import Config

_PACKAGE = Path(__file__).parents[2]
MIGRATIONS = _PACKAGE / "_migrations" if (_PACKAGE / "_migrations").is_dir() else _PACKAGE.parents[1] / "migrations"
_ALEMBIC_IN_USE = threading.Lock()  # it keeps its connection and its settings in global variables


def revisions() -> list[str]:
    """List the revisions, oldest first. They come from the file names, since Alembic takes long to import."""
    return sorted(script.name.partition("_")[0] for script in (MIGRATIONS / "versions").glob("[0-9]*.py"))


def revision_of(db: Database, path: str) -> str | None:
    """Return a database's revision, or None if it is empty. A newer or a foreign one is refused.

    Only Alembic writes its table. Every start reads it, and would take a third longer with Alembic's import.
    """
    tables = {row[0] for row in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()}
    if not tables:
        return None
    found = db.execute("SELECT version_num FROM alembic_version").fetchall() if "alembic_version" in tables else []
    if found and found[0][0] not in revisions():
        message = f"{path} is from a newer prockeep (schema {found[0][0]}), and was left untouched"
        raise ProckeepError("newer_database", message, "upgrade prockeep, or set PROCKEEP_HOME to another folder")
    if not found or "jobs" not in tables:
        raise ProckeepError("bad_database", f"{path} is not a prockeep database", "check the path")
    return str(found[0][0])


def create_tables(db: Database) -> None:
    """Make the tables in a scratch database. One that is kept needs `create_schema`."""
    for table in metadata.sorted_tables:
        db.execute(str(CreateTable(table).compile(dialect=DIALECT)))
        for index in sorted(table.indexes, key=lambda each: each.name or ""):
            db.execute(str(CreateIndex(index).compile(dialect=DIALECT)))
    _create_triggers(db)


def _create_triggers(db: Database) -> None:
    for name, definition in TRIGGERS.items():
        db.execute(f"CREATE TRIGGER {name} {definition}")


def create_schema(db: Database) -> None:
    """Make an empty database into one of this release."""
    from alembic import command

    try:
        with _alembic(db) as config:
            create_tables(db)
            command.stamp(config, "head")
    except DBAPIError as error:
        raise error.orig or error from None


@contextmanager
def _alembic(db: Database) -> Iterator["Config"]:
    """Set Alembic up to work on a connection, in one transaction."""
    from alembic.config import Config

    engine = create_engine("sqlite://", creator=lambda: db, poolclass=StaticPool)
    event.listen(engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN IMMEDIATE"))
    config = Config()
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    with _ALEMBIC_IN_USE, engine.begin() as connection:
        config.attributes["connection"] = connection
        yield config


def open_current(path: str, progress: Progress) -> Database:
    """Open the writer's connection, after any migration."""
    if os.path.exists(path):
        # A reader cannot open a file that needs its journal played back; the writer's check then stands in.
        with suppress(sqlite3.OperationalError), closing(open_reader(path, leave_no_trace=True)) as reader:
            revision_of(reader, path)
    db = open_writer(path)
    try:
        revision = revision_of(db, path)
        if revision is None:
            create_schema(db)
        elif revision != revisions()[-1]:
            copy_database(db, f"{path}.backup-{revision}", progress)
            migrate(db, path, progress)
    except BaseException:
        db.close()
        raise
    return db


def copy_database(db: Database, path: str, progress: Progress) -> None:
    partial = Path(f"{path}.partial")
    partial.unlink(missing_ok=True)
    try:
        with closing(open_writer(str(partial), wal=False)) as copy:
            db.backup(copy, pages=4096, progress=lambda _, left, total: progress("copying", total - left, total))
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def migrate(db: Database, path: str, progress: Progress) -> None:
    """Apply all revisions in one transaction, so that a failure leaves the old database whole."""
    from alembic import command

    def report() -> None:
        progress("migrating", 0, 0)

    db.execute("PRAGMA foreign_keys = OFF")  # or rebuilding a table would delete its children by cascade
    db.set_progress_handler(report, 5_000_000)
    try:
        report()
        with _alembic(db) as config:
            for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'").fetchall():
                db.execute(f"DROP TRIGGER {name}")  # SQLite cannot rebuild a table that one names
            command.upgrade(config, "head")
            _create_triggers(db)
            if db.execute("PRAGMA foreign_key_check").fetchall():
                raise ValueError("it left rows without their parent")
    except Exception as error:
        if (problem := explain(getattr(error, "orig", error), path)) and problem.code != "storage_error":
            raise problem from error  # the file or the disk is at fault, not the migration
        message = f"migrating {path} failed, and it is unchanged: {error}"
        raise ProckeepError("migration_failed", message, "go back to the earlier prockeep, and report this") from error
    finally:
        db.set_progress_handler(None, 0)
        db.execute("PRAGMA foreign_keys = ON")
