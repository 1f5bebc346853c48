"""The schema. Every change to it needs a revision in `alembic/versions`."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    Boolean,
    CheckConstraint,
    Column,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
    false,
)


class Instant(TypeDecorator[datetime]):
    """Stored as UTC without a zone, since SQLite has none, and always read back with one."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


def _id() -> Column[int]:
    return Column("id", Integer, primary_key=True)


def _required(name: str, kind: Any, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, **options)


def _queue_columns() -> list[Column[Any]]:
    return [
        _id(),
        Column("key", Text, unique=True),
        _required("payload", Text),
        _required("state", Text),
        _required("attempts", Integer),
        _required("created_at", Instant),
        _required("due_at", Instant),
        Column("error", Text),
    ]


metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_name)s",
    }
)

# Observations: stored freely.

# The catalog and its graph, in pieces that never change. `mirror.manifest` names those that are current.
mirror_parts = Table(
    "mirror_parts",
    metadata,
    Column("id", Text, primary_key=True),
    _required("generation", Integer),  # The one that it was written for.
    _required("body", LargeBinary),
)

unfiled = Table("unfiled", metadata, _id(), _required("body", Text))

# What each SQL text in the mirror means, so that only the sweep that first sees it parses it.
sql_readings = Table("sql_readings", metadata, Column("key", Text, primary_key=True), _required("body", Text))

# One row. `generation` rises whenever the catalog changes, and is 0 before the baseline.
mirror = Table(
    "mirror",
    metadata,
    _id(),
    _required("generation", Integer),
    _required("manifest", Text, server_default="{}"),
    Column("swept_at", Instant),
    Column("error", Text),
)

findings = Table(
    "findings",
    metadata,
    _id(),
    _required("key", Text, unique=True),
    _required("kind", Text),
    _required("metric", Text, index=True),  # In lower case.
    _required("asset", Text, index=True),
    _required("state", Text, index=True),
    _required("version", Integer),
    _required("body", Text),
    _required("plan_hash", Text),
    _required("note", Text),
    Column("channel", Text),
    Column("ts", Text),
    Column("url", Text),
    Column("chart", Text),
    _required("chart_refusals", Integer, default=0),
    _required("severity", Text, server_default=""),
    _required("rule", Text, server_default=""),  # What raised it, if it is an alarm.
    Column("routing", Text),
    Column("held", Text, index=True),  # The name of the reason.
    Column("route_at", Instant, index=True),  # When to look again: to post it, or to remind.
    Column("bundle", Integer, index=True),
    _required("card_group", Text, server_default=""),  # The findings with which it may share a card.
    _required("closed_incidents", Text, server_default=""),  # The URNs of those that others have resolved.
    Column("thread_ts", Text),
    Column("shown_at", Instant),
    _required("reminded", Boolean, server_default=false()),
    Column("snooze", Text),
    _required("gloss", Text, server_default=""),
    Column("glossed", Text),  # The fingerprint of the body that `gloss` was asked for.
    # Both are copied from `body`, and are NULL where that is not known.
    Column("found_at", Instant),
    Column("is_proven", Boolean),  # Whether its evidence is a proof. It is read only of changes.
    Index("ix_findings_message", "channel", "ts"),
    Index("ix_findings_kind", "kind", "state", "found_at"),
    Index("ix_findings_standing", "state", "kind", "closed_incidents", "is_proven"),
    Index("ix_findings_rule", "rule", "state"),
)

changes = Table(
    "changes",
    metadata,
    _id(),
    _required("deploy", Text),
    _required("seen_at", Instant, index=True),
    _required("urn", Text, index=True),
    _required("kind", Text),
    _required("body", Text),
    Column("finding_id", ForeignKey("findings.id")),
    _required("origin", Text),
    _required("author", Text),
    Column("documented", Boolean),
    _required("author_left", Boolean),
    _required("is_sample", Boolean),
)

readings = Table(
    "readings",
    metadata,
    Column("series", Text, primary_key=True),
    Column("at", Instant, primary_key=True),
    _required("value", Double),
    Column("expected", Double),
    Column("low", Double),
    Column("high", Double),
)

# `state` is the detector's, after the reading at `last_at`. It can always be rebuilt from `readings`.
series = Table(
    "series",
    metadata,
    Column("name", Text, primary_key=True),
    _required("metric", Text, index=True),
    _required("state", LargeBinary),
    _required("last_at", Instant),
    _required("feedback_seen", Text),
)

# The series that each metric's finding is about, so that it is found without decoding the others.
episodes = Table(
    "episodes",
    metadata,
    Column("finding_id", ForeignKey("findings.id"), primary_key=True),
    Column("series", Text, primary_key=True, index=True),
    _required("folded", Text, index=True),  # The series' name in lower case.
    Column("ended_at", Instant),
)

outages = Table(
    "troubles",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    _required("cause", Text),
)

exposures = Table(
    "exposures",
    metadata,
    Column("topic", Text, primary_key=True),
    Column("finding_id", ForeignKey("findings.id"), primary_key=True),
    _required("family", Text),
    _required("host", Text),
    _required("level", Text),
    _required("route", Text),
)

recordings = Table(
    "recordings",
    metadata,
    _id(),
    _required("watch", Text),
    _required("model", Text),
    _required("at", Instant),
    _required("body", Text),
    UniqueConstraint("watch", "model"),
)

audits = Table(
    "audits",
    metadata,
    Column("model", Text, primary_key=True),
    _required("family", Text),
    _required("signature", Text),
    Column("finding_id", ForeignKey("findings.id"), nullable=False),
    Column("first_finding_id", ForeignKey("findings.id"), nullable=False),
    _required("rebuild", Text),
)

checkpoints = Table("checkpoints", metadata, Column("name", Text, primary_key=True), _required("value", Text))

# The SQL that assets had before each edit, by `Change.baseline`.
sql_baselines = Table(
    "sql_baselines", metadata, Column("key", Text, primary_key=True), _required("body", Text)
)

# The tables whose SQL each sweep found edited, whether that was a change or not, with the key of the old SQL.
sql_edits = Table(
    "sql_edits",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("deploy", Text, nullable=False, index=True),
    _required("urn", Text),
    _required("baseline", Text),
    _required("partners", Text),
)

deactivated = Table("deactivated", metadata, Column("member", Text, primary_key=True))

# Slack's members by e-mail address, its user groups by handle, and each group's members.
directory = Table(
    "directory",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("slack_id", Text, primary_key=True),
)

# Assets that have lost edges in DataHub, and keep them in the mirror until the settling time is over.
unsettled = Table("unsettled", metadata, Column("urn", Text, primary_key=True), _required("since", Instant))

snoozes = Table(
    "snoozes",
    metadata,
    _id(),
    _required("body", Text),
    _required("ends_at", Instant),
    _required("is_over", Boolean, index=True),
)

table_health = Table(
    "table_health",
    metadata,
    Column("urn", Text, primary_key=True),
    _required("outlook", LargeBinary),
    _required("history", LargeBinary),
)

table_faults = Table(
    "table_faults",
    metadata,
    Column("key", Text, primary_key=True),
    _required("urn", Text, index=True),
    Column("ended_at", Instant, index=True),
    _required("body", Text),
)

# Records: each needs a decision.

decisions = Table(
    "decisions",
    metadata,
    _id(),
    Column("finding_id", ForeignKey("findings.id"), nullable=False),
    _required("version", Integer),
    _required("plan_hash", Text),
    _required("outcome", Text),
    _required("user_id", Text),
    _required("user_name", Text),
    _required("at", Instant, index=True),
    _required("note", Text),
    Column("cause_id", ForeignKey("changes.id")),
    Column("severity", Text),
    Column("cost", Double),
    _required("currency", Text),
    Column("verdict", Text),
    _required("with_unknown", Boolean, server_default=false()),
    _required("cause_fault", Text, server_default=""),
    UniqueConstraint("finding_id", "version"),
)

feedback = Table(
    "feedback",
    metadata,
    _id(),
    Column("decision_id", ForeignKey("decisions.id"), nullable=False),
    _required("series", Text, index=True),
    _required("alerted_at", Instant),
    _required("verdict", Text),
    _required("given_after", Instant),
    UniqueConstraint("decision_id", "series"),
)

incidents = Table(
    "incidents",
    metadata,
    _id(),
    Column("decision_id", ForeignKey("decisions.id"), nullable=False, index=True),
    _required("asset", Text, index=True),
    _required("title", Text),
    _required("started_at", Instant),
    Column("cause_id", ForeignKey("changes.id"), index=True),
)

holds = Table(
    "holds",
    metadata,
    _id(),
    Column("decision_id", ForeignKey("decisions.id"), nullable=False),
    Column("finding_id", ForeignKey("findings.id"), nullable=False),
    _required("urn", Text, index=True),
    Column("lifted_by", ForeignKey("decisions.id")),
    Column("disowned_up_to", Integer),  # The last write before its status was found replaced.
)

writes = Table(
    "writes",
    metadata,
    _id(),
    Column("decision_id", ForeignKey("decisions.id"), nullable=False),
    _required("position", Integer),
    _required("step", Text),
    _required("state", Text),
    Column("replaced", Text),
    Column("sent", Text),
    _required("error", Text),
    UniqueConstraint("decision_id", "position"),
)

entries = Table(
    "entries",
    metadata,
    Column("seq", Integer, primary_key=True, autoincrement=False),
    _required("at", Text),
    _required("kind", Text),
    Column("finding_id", ForeignKey("findings.id"), index=True),
    _required("payload", Text),
    _required("previous", Text),
    _required("hash", Text),
)

# One row. Updating it is the lock that keeps appends in single file.
chain_head = Table("chain_head", metadata, _id(), _required("seq", Integer), _required("hash", Text))

# Work.

inbox = Table("inbox", metadata, *_queue_columns(), Index("ix_inbox_due", "state", "due_at"))

conversations = Table(
    "conversations",
    metadata,
    Column("thread", Text, primary_key=True),
    _required("ask", Text),
    Column("asked_at", Instant, nullable=False, index=True),
)

outbox = Table(
    "outbox",
    metadata,
    *_queue_columns(),
    _required("lane", Text),
    Column("finding_id", ForeignKey("findings.id"), index=True),
    Column("decision_id", ForeignKey("decisions.id")),
    Column("tried_at", Instant),
    CheckConstraint("lane <> 'datahub' OR decision_id IS NOT NULL", name="ck_outbox_write_has_decision"),
    Index("ix_outbox_due", "lane", "state", "due_at"),
)

leases = Table(
    "leases",
    metadata,
    Column("name", Text, primary_key=True),
    _required("holder", Text),
    _required("until", Instant),
)
