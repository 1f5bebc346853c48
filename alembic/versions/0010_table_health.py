"""What is learned of each table's loads and tests, its faults, and a fault as an incident's cause."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.create_table(
        "table_health",
        sa.Column("urn", sa.Text(), primary_key=True),
        sa.Column("outlook", sa.LargeBinary(), nullable=False),
        sa.Column("history", sa.LargeBinary(), nullable=False),
    )
    op.create_table(
        "table_faults",
        sa.Column("key", sa.Text(), primary_key=True),
        sa.Column("urn", sa.Text(), nullable=False, index=True),
        sa.Column("ended_at", sa.DateTime(), index=True),
        sa.Column("body", sa.Text(), nullable=False),
    )
    op.add_column("decisions", sa.Column("cause_fault", sa.Text(), nullable=False, server_default=""))
