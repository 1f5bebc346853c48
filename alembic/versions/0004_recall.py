"""The units that recalls hold, and whether a decision covers the unknown ones."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column(
        "decisions", sa.Column("with_unknown", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.create_table(
        "holds",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("decision_id", sa.Integer(), sa.ForeignKey("decisions.id"), nullable=False),
        sa.Column("finding_id", sa.Integer(), sa.ForeignKey("findings.id"), nullable=False),
        sa.Column("urn", sa.Text(), nullable=False, index=True),
        sa.Column("lifted_by", sa.Integer(), sa.ForeignKey("decisions.id")),
        sa.Column("disowned_up_to", sa.Integer()),
    )
