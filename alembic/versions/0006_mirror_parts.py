"""The mirror in parts. It is a copy of DataHub, so the next sweep fills it again, as a baseline."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "mirror_parts",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("generation", sa.Integer(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
    )
    op.create_table(
        "unfiled",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("body", sa.Text(), nullable=False),
    )
    op.add_column("mirror", sa.Column("manifest", sa.Text(), nullable=False, server_default="{}"))
    op.drop_table("assets")
    op.execute("UPDATE mirror SET generation = 0, swept_at = NULL")
