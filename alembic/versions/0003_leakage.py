"""The latest leakage audit of each model version."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "audits",
        sa.Column("model", sa.Text(), primary_key=True),
        sa.Column("family", sa.Text(), nullable=False),
        sa.Column("signature", sa.Text(), nullable=False),
        sa.Column("finding_id", sa.Integer(), sa.ForeignKey("findings.id"), nullable=False),
        sa.Column("first_finding_id", sa.Integer(), sa.ForeignKey("findings.id"), nullable=False),
        sa.Column("rebuild", sa.Text(), nullable=False),
    )
