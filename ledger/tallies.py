"""Counts of what the database holds, for monitoring. No key is a name from the catalog."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, func, select

from ledger.outbox import Lane
from ledger.queues import Progress
from ledger.tables import inbox, outbox, series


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
    states = connection.scalars(finished.order_by(outbox.c.id.desc()).limit(latest)).all()
    return states.count(Progress.ABANDONED)


def known_past(connection: Connection) -> datetime | None:
    """A time that no wrong clock has touched: the newest reading's, or else the oldest queued message's."""
    newest: datetime | None = connection.scalar(select(func.max(series.c.last_at)))
    return newest or connection.scalar(select(func.min(outbox.c.created_at)))


def count_by(
    connection: Connection, column: ColumnElement[str], expected: Iterable[str] = ()
) -> dict[str, int]:
    """Counts the rows with each value of the column. An expected value that no row has counts 0."""
    counted = connection.execute(select(column, func.count()).group_by(column))
    return dict.fromkeys(map(str, expected), 0) | dict(counted.all())
