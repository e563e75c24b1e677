"""The emulator's own state beside each drawing, so that a rebuilt screen is exact."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("screens", sa.Column("state", sa.LargeBinary))
