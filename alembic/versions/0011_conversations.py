"""The last question of each thread."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.create_table(
        "conversations",
        sa.Column("thread", sa.Text(), primary_key=True),
        sa.Column("ask", sa.Text(), nullable=False),
        sa.Column("asked_at", sa.DateTime(), nullable=False, index=True),
    )
