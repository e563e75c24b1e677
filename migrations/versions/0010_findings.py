"""Each run's findings, and a key by which the earlier runs of a command are found."""

import json

import sqlalchemy as sa
from alembic import op

from prockeep.store.jobs.records import command_key

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.create_table(
        "findings",
        sa.Column("job", sa.Integer, primary_key=True),
        sa.Column("attempt", sa.Integer, primary_key=True),
        sa.Column("has_tests", sa.Integer, nullable=False),
        sa.Column("body", sa.LargeBinary, nullable=False),
        sa.ForeignKeyConstraint(["job", "attempt"], ["attempts.job", "attempts.number"], ondelete="CASCADE"),
    )
    op.add_column("jobs", sa.Column("command_key", sa.Integer))
    connection = op.get_bind().connection.driver_connection
    connection.create_function("key_of", 1, lambda spec: command_key(json.loads(spec)))
    op.execute("UPDATE jobs SET command_key = key_of(spec)")
    op.create_index("jobs_by_command", "jobs", ["command_key"])
