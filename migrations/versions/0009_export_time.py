"""When a database was written as an export."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.create_table("export_time", sa.Column("time", sa.Float, nullable=False))
