import shutil
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import create_engine

from prockeep import Client
from prockeep.store.db import schema
from prockeep.store.db.connections import open_writer
from prockeep.store.db.tables import metadata
from tests.support.commands import PYTHON, ROOT, refused

pytestmark = pytest.mark.own_home

REBUILD = """
    with op.batch_alter_table("jobs", recreate="always", table_kwargs={"sqlite_autoincrement": True}) as batch:
        batch.add_column(sa.Column("colour", sa.Text))
"""


def quietly(*_):
    pass


def later_release(tmp_path, body):
    """The migrations of a release that has one more."""
    folder = shutil.copytree(schema.MIGRATIONS, tmp_path / "migrations")
    header = "import os\nimport sqlalchemy as sa\nfrom alembic import op\n"
    header += f'revision, down_revision = "9000", "{schema.revisions()[-1]}"\n'
    (folder / "versions" / "9000_later.py").write_text(f"{header}def upgrade():{body}")
    return folder


def dump(path):
    with closing(sqlite3.connect(path)) as db:
        return list(db.iterdump())


def shape(db):
    """What Alembic's comparison leaves out: defaults, partial indexes, AUTOINCREMENT and WITHOUT ROWID."""
    rows = db.execute("SELECT name, sql FROM sqlite_master WHERE sql NOT NULL AND name != 'alembic_version'")
    return {name: sorted(sql.replace(",", " ").replace(")", " ) ").split()) for name, sql in rows}


@pytest.fixture
def database(client, home):
    client.run("echo kept; exit 3")
    client.daemon("stop")
    return home / "prockeep.db"


def test_the_migrations_build_the_tables_that_the_code_declares(tmp_path):
    with closing(open_writer(str(tmp_path / "a"))) as migrated, closing(open_writer(str(tmp_path / "b"))) as declared:
        schema.migrate(migrated, "a", quietly)
        schema.create_schema(declared)
        assert shape(migrated) == shape(declared)
        assert schema.revision_of(migrated, "a") == schema.revision_of(declared, "b")
    engine = create_engine(f"sqlite:///{tmp_path / 'a'}")
    with engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
    engine.dispose()


def test_a_migration_makes_a_backup_first_and_keeps_child_rows(database, tmp_path, monkeypatch):
    before = dump(database)
    monkeypatch.setattr(schema, "MIGRATIONS", later_release(tmp_path, REBUILD))
    with closing(schema.open_current(str(database), quietly)) as db:
        assert tuple(db.execute("SELECT colour, (SELECT count(*) FROM chunks) FROM jobs").fetchone()) == (None, 1)
        db.execute("DELETE FROM jobs")
        assert db.execute("SELECT * FROM totals").fetchall() == []  # so the table has its trigger again
    assert dump(f"{database}.backup-{schema.revisions()[-2]}") == before


def test_a_failed_migration_leaves_the_old_database_whole(database, tmp_path, client, monkeypatch):
    before = dump(database)
    monkeypatch.setattr(schema, "MIGRATIONS", later_release(tmp_path, f"{REBUILD}    raise ValueError"))
    with refused("migration_failed", "unchanged"):
        schema.open_current(str(database), quietly)
    assert dump(database) == before
    assert client.logs("j1").output == "kept\n"


@pytest.mark.parametrize("step", ["copying", "migrating", "inside"])
@pytest.mark.exhaustive
def test_a_crash_at_each_step_of_a_migration_loses_nothing(database, tmp_path, client, step):
    folder, before = later_release(tmp_path, f"{REBUILD}    os.kill(os.getpid(), 9)"), dump(database)
    program = (
        "import os, pathlib, sys; from prockeep.store.db import schema\n"
        "schema.MIGRATIONS = pathlib.Path(sys.argv[2])\n"
        "schema.open_current(sys.argv[1], lambda step, *_: step == sys.argv[3] and os.kill(os.getpid(), 9))"
    )
    assert subprocess.run([PYTHON, "-c", program, database, folder, step]).returncode == -9
    assert dump(database) == before
    assert client.logs("j1").output == "kept\n"


def test_a_newer_database_is_refused_untouched(database, client):
    with closing(sqlite3.connect(database)) as db, db:
        db.execute("UPDATE alembic_version SET version_num = '9999'")
    before = database.read_bytes()
    for attempt in (lambda: client.run("true"), client.ps, Client(db=database).ps):
        with refused("newer_database", "upgrade"):
            attempt()
    assert database.read_bytes() == before


def test_an_older_file_is_read_through_a_migrated_copy(database, tmp_path, monkeypatch):
    monkeypatch.setattr(schema, "MIGRATIONS", later_release(tmp_path, REBUILD))
    before = database.read_bytes()
    assert Client(db=database).logs("j1").output == "kept\n"
    assert database.read_bytes() == before


@pytest.mark.exhaustive
def test_the_fixture_script_makes_a_home_that_opens(client, home, tmp_path):
    subprocess.run([PYTHON, ROOT / "scripts" / "make_fixture_home.py", archive := tmp_path / "home.tar.xz"], check=True)
    home.mkdir(exist_ok=True)
    subprocess.run(["tar", "-xf", archive, "-C", home], check=True)
    jobs = {job.name: job for job in client.history(everywhere=True).jobs}
    assert {job.state for job in jobs.values()} >= {"exited", "killed", "stopped", "timed_out", "failed_to_start"}
    assert (jobs["spooled"].live, client.wait(jobs["spooled"].id).output) == (False, "before\nwith no supervisor\n")
    assert client.screen(jobs["terminal"].id).screen == "bold"
    assert Client(db=home / "export.db").search("request 4242 ").matches[0].line == 4242


def test_threads_can_each_make_a_database_at_once():
    def made(_):
        with closing(sqlite3.connect(":memory:", isolation_level=None)) as db:
            schema.create_schema(db)
            return schema.revision_of(db, ":memory:")

    with ThreadPoolExecutor(8) as threads:
        assert set(threads.map(made, range(40))) == {schema.revisions()[-1]}
