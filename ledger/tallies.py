"""Counts of what the database holds, for monitoring. No key is a name from the catalog."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, func, select

from analysis.findings import State, WriteState
from ledger.outbox import Lane
from ledger.queues import Progress
from ledger.tables import decisions, findings, inbox, outbox, series, writes


@dataclass(frozen=True)
class Waiting:
    items: int = 0
    oldest: datetime | None = None


def queues(connection: Connection) -> dict[str, Waiting]:
    """The inbox, and each lane of the outbox."""
    asked = select(func.count(), func.min(inbox.c.created_at)).where(inbox.c.state == Progress.PENDING)
    owed = select(outbox.c.lane, func.count(), func.min(outbox.c.created_at))
    lanes = connection.execute(owed.where(outbox.c.state == Progress.PENDING).group_by(outbox.c.lane))
    return {
        "inbox": Waiting(*connection.execute(asked).one()),
        **{lane.value: Waiting() for lane in Lane},
        **{lane: Waiting(items, oldest) for lane, items, oldest in lanes},
    }


def failed_charts(connection: Connection, latest: int) -> int:
    """How many of the latest charts were given up."""
    finished = select(outbox.c.state).where(outbox.c.lane == Lane.CHART, outbox.c.state != Progress.PENDING)
    return list(connection.scalars(finished.order_by(outbox.c.id.desc()).limit(latest))).count(
        Progress.ABANDONED
    )


def known_past(connection: Connection) -> datetime | None:
    """A time that no wrong clock has touched: the newest reading's, or else the oldest queued message's."""
    newest: datetime | None = connection.scalar(select(func.max(series.c.last_at)))
    return newest or connection.scalar(select(func.min(outbox.c.created_at)))


def findings_by_state(connection: Connection) -> dict[str, int]:
    return {state.value: 0 for state in State} | _by(connection, findings.c.state)


def decisions_by_outcome(connection: Connection) -> dict[str, int]:
    return _by(connection, decisions.c.outcome)


def writes_by_state(connection: Connection) -> dict[str, int]:
    return {state.value: 0 for state in WriteState} | _by(connection, writes.c.state)


def _by(connection: Connection, column: ColumnElement[str]) -> dict[str, int]:
    return dict(connection.execute(select(column, func.count()).group_by(column)).all())
