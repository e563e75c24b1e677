"""An index of the attempts whose exit code hides a failure, which the briefing lists."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.create_index("facts_of_hidden_failures", "facts", ["job"], sqlite_where=sa.text("kind = 'hidden_failure'"))
