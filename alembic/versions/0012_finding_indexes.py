"""Indexes and two copies from each finding's body, so that a question need not read the settled findings."""

import json
from datetime import UTC, datetime

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"

_PAGE = 1000


def upgrade() -> None:
    op.add_column("findings", sa.Column("found_at", sa.DateTime()))
    op.add_column("findings", sa.Column("is_proven", sa.Boolean()))
    _copy_from_bodies()
    op.create_index("ix_findings_kind", "findings", ["kind", "state", "found_at"])
    op.create_index("ix_findings_standing", "findings", ["state", "kind", "closed_incidents", "is_proven"])
    op.create_index("ix_findings_rule", "findings", ["rule", "state"])
    op.create_index("ix_decisions_at", "decisions", ["at"])
    op.create_index("ix_incidents_asset", "incidents", ["asset"])


def _copy_from_bodies() -> None:
    copies = (sa.column("found_at", sa.DateTime()), sa.column("is_proven", sa.Boolean()))
    findings, connection, last = (
        sa.table("findings", sa.column("id"), sa.column("body"), *copies),
        op.get_bind(),
        0,
    )
    in_order = sa.select(findings.c.id, findings.c.body).order_by(findings.c.id).limit(_PAGE)
    fill = sa.update(findings).where(findings.c.id == sa.bindparam("number"))
    while page := connection.execute(in_order.where(findings.c.id > last)).all():
        connection.execute(fill, [{"number": number, **_copies(body)} for number, body in page])
        last = page[-1].id


def _copies(body: str) -> dict[str, object]:
    """A damaged body must not keep the database from opening, so what it holds stays unknown."""
    try:
        stored = json.loads(body)
        found_at, facts = datetime.fromisoformat(stored["found_at"]), stored["facts"]
        is_proven = facts["evidence"]["tier"] == "Proven" if facts["kind"] == "change" else None
    except (ValueError, KeyError, TypeError):
        return {"found_at": None, "is_proven": None}
    return {"found_at": found_at.astimezone(UTC).replace(tzinfo=None), "is_proven": is_proven}
