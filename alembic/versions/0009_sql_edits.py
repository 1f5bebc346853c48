"""Each deploy's edits to SQL, so that a deploy can be taken back in the warehouse."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.create_table(
        "sql_edits",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("deploy", sa.Text(), nullable=False, index=True),
        sa.Column("urn", sa.Text(), nullable=False),
        sa.Column("baseline", sa.Text(), nullable=False),
        sa.Column("partners", sa.Text(), nullable=False),
    )
