"""Deletes old readings and finished queue items, a batch at a time. It touches no other table."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import Connection, Table, delete, func, select

from ledger.outbox import Lane
from ledger.queues import Progress
from ledger.tables import inbox, outbox, readings, series

QUEUES = (inbox, outbox)


def finished_before(
    connection: Connection, queue: Table, cutoff: datetime, after: int, most: int
) -> Sequence[int]:
    """The ids that may go, in order, from the one that follows `after`."""
    # SQLite hands out the highest id again once its row is gone, and a slow worker may still hold that id.
    newest = select(func.max(queue.c.id)).scalar_subquery()
    query = select(queue.c.id).where(
        queue.c.state != Progress.PENDING, queue.c.due_at < cutoff, queue.c.id > after, queue.c.id < newest
    )
    if queue is outbox:
        # That error is the only record of why a finding has no card.
        is_card = (queue.c.lane == Lane.SLACK) & queue.c.finding_id.is_not(None)
        query = query.where(~(is_card & (queue.c.state == Progress.ABANDONED)))
    return connection.scalars(query.order_by(queue.c.id).limit(most)).all()


def delete_items(connection: Connection, queue: Table, ids: Sequence[int]) -> None:
    connection.execute(delete(queue).where(queue.c.id.in_(ids), queue.c.state != Progress.PENDING))


def series_before(connection: Connection, cutoff: datetime) -> Sequence[str]:
    old = select(readings.c.at).where(readings.c.series == series.c.name, readings.c.at < cutoff)
    return connection.scalars(select(series.c.name).where(old.exists()).order_by(series.c.name)).all()


def last_to_go(connection: Connection, name: str, cutoff: datetime, spared: int) -> datetime | None:
    """The time of the latest reading that is before the cutoff and not among the `spared` newest."""
    newest_first = select(readings.c.at).where(readings.c.series == name).order_by(readings.c.at.desc())
    unspared = connection.scalar(newest_first.offset(spared).limit(1))
    if unspared is None:
        return None
    old = newest_first.where(readings.c.at <= unspared, readings.c.at < cutoff)
    return connection.execute(old.limit(1)).scalar()


def delete_readings(connection: Connection, name: str, until: datetime, most: int) -> int:
    named = readings.c.series == name
    oldest = select(readings.c.at).where(named, readings.c.at <= until).order_by(readings.c.at).limit(most)
    batch = delete(readings).where(named, readings.c.at.in_(oldest.correlate(None)))
    return connection.execute(batch).rowcount
