"""When each occasional task last ran, so that a restart neither repeats nor postpones it."""

from datetime import datetime, timedelta
from enum import StrEnum

from sqlalchemy import Connection, select

from ledger.database import conflict_aware_insert
from ledger.tables import chores


class Chore(StrEnum):
    BACKFILL = "read DataHub's history"
    MEMBERS = "list deactivated members"
    HEAD = "publish the ledger's head"


_EVERY = {Chore.BACKFILL: timedelta.max, Chore.MEMBERS: timedelta(days=1), Chore.HEAD: timedelta(days=1)}


def due(connection: Connection, now: datetime) -> list[Chore]:
    last = {row.name: row.done_at for row in connection.execute(select(chores))}
    return [
        chore for chore, every in _EVERY.items() if chore.name not in last or now - last[chore.name] >= every
    ]


def mark(connection: Connection, chore: Chore) -> int:
    """How far it got last time."""
    return int(connection.scalar(select(chores.c.mark).where(chores.c.name == chore.name)) or 0)


def done(connection: Connection, chore: Chore, now: datetime, reached: int = 0) -> None:
    values = {"done_at": now, "mark": reached}
    statement = conflict_aware_insert(connection, chores).values(name=chore.name, **values)
    connection.execute(statement.on_conflict_do_update(index_elements=["name"], set_=values))
