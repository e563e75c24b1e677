"""Blocks of signatures, a stage for chunks that are packed hard, and the time of each ended job's last output.

Signatures stay where they are. The supervisor moves them into blocks in the background, and both forms serve.
"""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

_NOTE_LAST_OUTPUT = """
UPDATE jobs SET printed_at = (SELECT max(stdout_at, stderr_at) FROM logs WHERE job = jobs.id AND size > 0)
WHERE NOT active
"""


def upgrade() -> None:
    op.add_column("jobs", sa.Column("printed_at", sa.Float))
    op.execute(_NOTE_LAST_OUTPUT)
    op.create_index(
        "jobs_by_output", "jobs", ["printed_at", "workspace"], sqlite_where=sa.text("printed_at IS NOT NULL")
    )
    op.create_index("jobs_in_trouble", "jobs", ["workspace"], sqlite_where=sa.text("failed = 1 OR crashes > 0"))
    op.create_index("logs_with_gaps", "logs", ["dropped_bytes"], sqlite_where=sa.text("dropped_bytes > 0"))
    op.add_column("chunks", sa.Column("slot", sa.Integer))
    op.create_index("chunks_by_slot", "chunks", ["slot", "job"])
    op.drop_index("chunks_unfinished", "chunks")
    op.create_index("chunks_unfinished", "chunks", ["stage", "job"], sqlite_where=sa.text("stage < 3"))
    op.create_table(
        "signature_blocks",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("size", sa.Integer, nullable=False),
        sa.Column("count", sa.Integer, nullable=False),
        sa.Column("oldest_job", sa.Integer, nullable=False),
        sa.Column("newest_job", sa.Integer, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "signature_stripes",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("bits", sa.LargeBinary, nullable=False),
    )
