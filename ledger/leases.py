"""Lets one worker at a time run each job."""

from datetime import datetime, timedelta

from sqlalchemy import Connection, delete

from ledger.database import conflict_aware_insert
from ledger.tables import leases

TERM = timedelta(seconds=30)


def acquire(connection: Connection, name: str, holder: str, now: datetime) -> bool:
    """Take the lease if it is free, or renew it if it is ours."""
    held = {"holder": holder, "until": now + TERM}
    statement = conflict_aware_insert(connection, leases).values(name=name, **held)
    free = (leases.c.holder == holder) | (leases.c.until <= now)
    taken = statement.on_conflict_do_update(index_elements=["name"], set_=held, where=free)
    return connection.scalar(taken.returning(leases.c.name)) is not None


def release(connection: Connection, holder: str) -> None:
    connection.execute(delete(leases).where(leases.c.holder == holder))
