"""Routing, grouping, snoozes, Slack's directory and edges that are settling."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    for column in (
        sa.Column("severity", sa.Text(), nullable=False, server_default=""),
        sa.Column("rule", sa.Text(), nullable=False, server_default=""),
        sa.Column("routing", sa.Text()),
        sa.Column("held", sa.Text(), index=True),
        sa.Column("route_at", sa.DateTime(), index=True),
        sa.Column("bundle", sa.Integer(), index=True),
        sa.Column("thread_ts", sa.Text()),
        sa.Column("shown_at", sa.DateTime()),
        sa.Column("reminded", sa.Boolean(), nullable=False, server_default=sa.false()),
        sa.Column("snooze", sa.Text()),
        sa.Column("gloss", sa.Text(), nullable=False, server_default=""),
        sa.Column("glossed", sa.Text()),
    ):
        op.add_column("findings", column)
    connection = op.get_bind()
    for number, body in connection.execute(sa.text("SELECT id, body FROM findings")).all():
        values = {"id": number, "severity": json.loads(body)["severity"]}
        connection.execute(sa.text("UPDATE findings SET severity = :severity WHERE id = :id"), values)
    op.execute(
        "UPDATE findings SET held = 'QUEUED', route_at = '2000-01-01 00:00:00'"
        " WHERE ts IS NULL AND state IN ('open', 'notice')"
    )
    op.create_table(
        "directory",
        sa.Column("kind", sa.Text(), primary_key=True),
        sa.Column("key", sa.Text(), primary_key=True),
        sa.Column("slack_id", sa.Text(), primary_key=True),
    )
    op.create_table(
        "unsettled",
        sa.Column("urn", sa.Text(), primary_key=True),
        sa.Column("since", sa.DateTime(), nullable=False),
    )
    op.create_table(
        "snoozes",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("ends_at", sa.DateTime(), nullable=False),
        sa.Column("is_over", sa.Boolean(), nullable=False, index=True),
    )
