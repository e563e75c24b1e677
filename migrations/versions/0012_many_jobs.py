"""For homes with very many jobs: totals, shared states of git, and an index that takes in small chunks.

Blocks are now stored bit by bit. The signatures of the old ones become loose, and the supervisor gathers them again.
"""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"

_OLD_SLOTS, _OLD_STRIPES = 256, 1024
_IS_NOTABLE = "(name IS NOT NULL OR state != 'exited' OR exit_code IS NOT 0)"
_ADD_UP = """
INSERT INTO totals SELECT workspace, count(*), sum(dropped_bytes) FROM jobs JOIN logs ON job = id GROUP BY workspace
"""
_INDEX_SMALL_CHUNKS = """
UPDATE chunks SET stage = 1 WHERE stage > 1 AND size < 8192 AND id NOT IN (SELECT chunk FROM signatures)
"""


def upgrade() -> None:
    op.create_table(
        "totals",
        sa.Column("workspace", sa.Text, primary_key=True),
        sa.Column("jobs", sa.Integer, nullable=False),
        sa.Column("dropped_bytes", sa.Integer, nullable=False),
        sqlite_with_rowid=False,
    )
    op.execute(_ADD_UP)
    op.add_column("jobs", sa.Column("has_run_tests", sa.Integer, nullable=False, server_default=sa.text("0")))
    op.execute("UPDATE jobs SET has_run_tests = 1 WHERE id IN (SELECT job FROM findings WHERE has_tests)")
    op.create_index("jobs_with_tests", "jobs", ["workspace"], sqlite_where=sa.text("has_run_tests = 1"))
    op.create_index("jobs_notable", "jobs", ["workspace"], sqlite_where=sa.text(_IS_NOTABLE))
    op.drop_index("attempts_by_pid", "attempts")
    op.create_index("attempts_by_pid", "attempts", ["pid"], sqlite_where=sa.text("pid IS NOT NULL"))
    op.drop_index("logs_with_gaps", "logs")
    op.create_index("logs_unfinished", "logs", ["job"], sqlite_where=sa.text("length(stdout) + length(stderr) > 0"))
    op.create_table(
        "git_states",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("checksum", sa.Integer, nullable=False),
        sa.Column("body", sa.LargeBinary, nullable=False),
    )
    op.create_index("git_states_by_checksum", "git_states", ["checksum"])
    op.add_column("facts", sa.Column("git_state", sa.Integer))
    op.create_index("facts_by_git_state", "facts", ["git_state"], sqlite_where=sa.text("git_state IS NOT NULL"))
    _loosen_signatures()
    op.execute(_INDEX_SMALL_CHUNKS)
    op.add_column("signature_blocks", sa.Column("holes", sa.Integer, nullable=False, server_default=sa.text("0")))


def _loosen_signatures() -> None:
    """Take the old blocks apart. Each held byte N of all its signatures side by side."""
    db = op.get_bind().connection.driver_connection
    for block, version, count in db.execute("SELECT id, version, count FROM signature_blocks").fetchall():
        stripes = [block * _OLD_STRIPES, (block + 1) * _OLD_STRIPES - 1]
        rows = db.execute("SELECT bits FROM signature_stripes WHERE id BETWEEN ? AND ? ORDER BY id", stripes)
        columns, first = b"".join(row[0] for row in rows), block * _OLD_SLOTS
        db.execute("DELETE FROM signature_stripes WHERE id BETWEEN ? AND ?", stripes)
        members = db.execute("SELECT id, slot FROM chunks WHERE slot BETWEEN ? AND ?", [first, first + count - 1])
        loose = [(chunk, version, columns[slot - first :: count]) for chunk, slot in members]
        db.executemany("INSERT OR REPLACE INTO signatures VALUES (?, ?, ?)", loose)
    db.execute("DELETE FROM signature_blocks")
    db.execute("UPDATE chunks SET slot = NULL WHERE slot IS NOT NULL")
