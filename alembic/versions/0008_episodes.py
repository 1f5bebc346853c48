"""A metric's finding can hold the episodes of many series, and its verdict goes to each of them."""

import json
from datetime import UTC, datetime

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    with op.batch_alter_table("feedback") as feedback:
        feedback.drop_constraint("uq_feedback_decision_id", type_="unique")
        feedback.create_unique_constraint("uq_feedback_decision_id", ["decision_id", "series"])
    episodes = op.create_table(
        "episodes",
        sa.Column("finding_id", sa.Integer(), sa.ForeignKey("findings.id"), primary_key=True),
        sa.Column("series", sa.Text(), primary_key=True, index=True),
        sa.Column("folded", sa.Text(), nullable=False, index=True),
        sa.Column("ended_at", sa.DateTime()),
    )
    rows = []
    stored = sa.text("SELECT id, metric, body FROM findings WHERE kind = 'episode'")
    for number, folded, body in op.get_bind().execute(stored).all():
        facts = json.loads(body)["facts"]
        name = facts["metric"]["name"].replace("\0", "").encode(errors="replace").decode()
        ended = facts["episode"]["ended_at"]
        ended_at = ended and datetime.fromisoformat(ended).astimezone(UTC).replace(tzinfo=None)
        rows.append({"finding_id": number, "series": name, "folded": folded, "ended_at": ended_at})
    op.bulk_insert(episodes, rows)
