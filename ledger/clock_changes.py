"""Pulls back the stored times that a wrong clock has left in the future, where they would hold up work."""

from datetime import datetime, timedelta

from sqlalchemy import Connection, or_, select, update

from analysis.findings.delivery import Unsent
from ledger import checkpoints
from ledger.checkpoints import PeriodicTask
from ledger.queues import Progress
from ledger.tables import findings, inbox, outbox, unsettled

# Nothing but a snooze waits longer than a day.
_LONGEST_WAIT = timedelta(days=1, hours=1)
_JITTER, _NOTED_EVERY = timedelta(seconds=5), timedelta(minutes=1)
_MARK = "latest time"


def needs_attention(connection: Connection, now: datetime) -> bool:
    """Whether `pull_back` has anything to write. This only reads."""
    latest = latest_time(connection)
    return latest is None or now - latest >= _NOTED_EVERY or _has_gone_back(connection, now)


def pull_back(connection: Connection, now: datetime) -> bool:
    """Notes the time. If the clock has gone back, makes all that waits due now and returns true."""
    has_gone_back = _has_gone_back(connection, now)
    checkpoints.put(connection, _MARK, now.isoformat())
    if not has_gone_back:
        return False
    due = (outbox.c.due_at, inbox.c.due_at, findings.c.route_at)
    for column in (*due, findings.c.shown_at, unsettled.c.since, inbox.c.created_at):
        connection.execute(update(column.table).where(column > now).values({column: now}))
    # A post with an unknown outcome is searched for from `tried_at`, by a marker made of `created_at`.
    untried = update(outbox).where(outbox.c.created_at > now, outbox.c.tried_at.is_(None))
    connection.execute(untried.values(created_at=now))
    connection.execute(update(outbox).where(outbox.c.tried_at > now).values(tried_at=now - _LONGEST_WAIT))
    # A digest that is only hours ahead was today's, and must not be posted again.
    for task in _tasks_ahead(connection, now):
        checkpoints.done(connection, task, now - _LONGEST_WAIT, checkpoints.reached(connection, task))
    return True


def _has_gone_back(connection: Connection, now: datetime) -> bool:
    """Tells whether the clock went back, by the noted time or by a stored time that is impossibly late."""
    if (latest := latest_time(connection)) and latest > now + _JITTER:
        return True
    horizon = now + _LONGEST_WAIT
    not_snoozed = or_(findings.c.held != Unsent.SNOOZED.name, findings.c.shown_at > horizon)
    impossible = (
        *((queue.c.state == Progress.PENDING) & (queue.c.due_at > horizon) for queue in (inbox, outbox)),
        (findings.c.route_at > horizon) & not_snoozed,
        unsettled.c.since > horizon,
    )
    found = (connection.scalar(select(1).where(condition).limit(1)) for condition in impossible)
    return any(found) or bool(_tasks_ahead(connection, now))


def _tasks_ahead(connection: Connection, now: datetime) -> list[PeriodicTask]:
    horizon = now + _LONGEST_WAIT
    return [task for task in PeriodicTask if (checkpoints.last_done(connection, task) or now) > horizon]


def latest_time(connection: Connection) -> datetime | None:
    """The last time that a worker noted."""
    noted = checkpoints.read(connection, _MARK)
    return datetime.fromisoformat(noted) if noted else None
