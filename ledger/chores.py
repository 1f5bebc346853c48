"""When each occasional task last ran, so that a restart neither repeats nor postpones it."""

from datetime import datetime, timedelta
from enum import StrEnum

from sqlalchemy import Connection, select

from ledger.database import conflict_aware_insert
from ledger.tables import chores

_SKEW = timedelta(minutes=1)


class Chore(StrEnum):
    BACKFILL = "read DataHub's history"
    MEMBERS = "list Slack's members"
    GROUPS = "list Slack's user groups"
    DIGEST = "post the digest"
    PRUNE = "prune"


def last_done(connection: Connection, chore: Chore) -> datetime | None:
    done_at: datetime | None = connection.scalar(select(chores.c.done_at).where(chores.c.name == chore.name))
    return done_at


def is_due(connection: Connection, chore: Chore, every: timedelta, now: datetime) -> bool:
    """Also if it was last done in the future, by a clock that has since been set back."""
    last = last_done(connection, chore)
    return last is None or not -_SKEW <= now - last < every


def mark(connection: Connection, chore: Chore) -> int:
    """How far it got last time."""
    return int(connection.scalar(select(chores.c.mark).where(chores.c.name == chore.name)) or 0)


def done(connection: Connection, chore: Chore, now: datetime, reached: int = 0) -> None:
    values = {"done_at": now, "mark": reached}
    statement = conflict_aware_insert(connection, chores).values(name=chore.name, **values)
    connection.execute(statement.on_conflict_do_update(index_elements=["name"], set_=values))
