"""One table of checkpoints, the SQL from before each edit, card groups, and incidents that others resolve."""

from datetime import UTC

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    checkpoints = op.create_table(
        "checkpoints",
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("value", sa.Text(), nullable=False),
    )
    op.execute("INSERT INTO checkpoints (name, value) SELECT name, value FROM marks")
    chores = sa.table("chores", sa.column("name"), sa.column("done_at", sa.DateTime), sa.column("mark"))
    for name, done_at, mark in op.get_bind().execute(sa.select(chores)).all():
        value = f"{done_at.replace(tzinfo=UTC).isoformat()} {mark}"
        op.execute(checkpoints.insert().values(name=f"task {name}", value=value))
    op.drop_table("marks")
    op.drop_table("chores")
    op.create_table(
        "sql_baselines",
        sa.Column("key", sa.Text(), primary_key=True),
        sa.Column("body", sa.Text(), nullable=False),
    )
    for name in ("card_group", "closed_incidents"):
        op.add_column("findings", sa.Column(name, sa.Text(), nullable=False, server_default=""))
