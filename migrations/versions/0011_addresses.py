"""Where each service has been seen to listen, and whether it has closed that port. A reader's place gets simpler."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("url", sa.Text))
    op.add_column("jobs", sa.Column("has_closed_port", sa.Integer, nullable=False, server_default=sa.text("0")))
    op.execute("ALTER TABLE places DROP COLUMN seen")
