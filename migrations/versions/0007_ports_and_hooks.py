"""The port that each service keeps, and how far each hook has followed its job."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "ports",
        sa.Column("workspace", sa.Text, primary_key=True),
        sa.Column("service", sa.Text, primary_key=True),
        sa.Column("wish", sa.Integer),
        sa.Column("port", sa.Integer, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "hook_positions",
        sa.Column("job", sa.Integer, sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("hook", sa.Text, primary_key=True),
        sa.Column("position", sa.Integer, nullable=False),
        sqlite_with_rowid=False,
    )
