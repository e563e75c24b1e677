"""How far each job has been sent to the fleet, and what will never get there."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "shipments",
        sa.Column("job", sa.Integer, primary_key=True),
        sa.Column("sink", sa.Text, primary_key=True),
        sa.Column("sent", sa.Integer, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("due_event", sa.Integer),
        sa.Column("is_open", sa.Integer, nullable=False),
        sa.Column("removed", sa.Text),
        sqlite_with_rowid=False,
    )
    op.create_index("shipments_open", "shipments", ["sink", "version"], sqlite_where=sa.text("is_open = 1"))
    op.create_table(
        "shipping_losses",
        sa.Column("sink", sa.Text, primary_key=True),
        sa.Column("first_event", sa.Integer, nullable=False),
        sa.Column("dropped_events", sa.Integer, nullable=False),
        sa.Column("dropped_bytes", sa.Integer, nullable=False),
        sa.Column("rejected", sa.Integer, nullable=False),
        sa.Column("reported", sa.Integer, nullable=False),
        sqlite_with_rowid=False,
    )
