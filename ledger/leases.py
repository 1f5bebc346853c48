"""Lets one worker at a time run each job, and lets a job see that its worker has been replaced."""

import threading
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import Connection, delete, select, text, update
from sqlalchemy.exc import SQLAlchemyError

from ledger.database import Database, upsert
from ledger.tables import leases

TERM = timedelta(seconds=30)
# What is left to a holder whose session has ended: enough for a live one to connect again and renew.
NOTICE = timedelta(seconds=2)
# A lease that ends later than this was written before the clock was set back.
_LONGEST = 2 * TERM

_PRESENCE = 7269
_PRESENT = text(
    "SELECT objid::bigint FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 2 "
    f"AND classid = {_PRESENCE}"
)


class LeaseLostError(Exception):
    """Another worker does this work now."""


@dataclass(frozen=True, slots=True)
class Lease:
    holder: str
    until: datetime
    is_deserted: bool  # Its holder has no session. Only PostgreSQL can tell.

    def is_valid(self, now: datetime, margin: timedelta = timedelta()) -> bool:
        return now + margin < self.until <= now + _LONGEST


@dataclass(frozen=True, slots=True)
class Tenure:
    name: str
    holder: str
    ending: threading.Event


_tenure: ContextVar[Tenure | None] = ContextVar("tenure", default=None)


class Presence:
    """A lock that PostgreSQL drops with its session, so that a death shows before the term is over."""

    def __init__(self, database: Database, holder: str) -> None:
        self._engine, self._key = database.engine, _key(holder)
        self._session: Connection | None = None
        self._take = f"SELECT pg_advisory_lock_shared({_PRESENCE}, {self._key})"
        # Behind a pooler the lock stays with a server's session, which may end while this one goes on.
        self._take_if_lost = f"{self._take} WHERE {self._key} NOT IN ({_PRESENT.text})"

    def keep(self) -> None:
        if self._engine.dialect.name != "postgresql":
            return
        if self._session:
            try:
                self._session.exec_driver_sql(self._take_if_lost)
                return
            except SQLAlchemyError:  # Also if it broke while it was taking the lock.
                self.end()
        self._session = self._engine.connect().execution_options(isolation_level="AUTOCOMMIT")
        self._session.exec_driver_sql(self._take)

    def end(self) -> None:
        if self._session:
            self._session.invalidate()  # Back in the pool, it would keep the lock.
            self._session.close()
            self._session = None


def standing(connection: Connection) -> dict[str, Lease]:
    rows = connection.execute(select(leases)).all()
    present = set(connection.scalars(_PRESENT)) if connection.dialect.name == "postgresql" else None
    return {
        row.name: Lease(row.holder, row.until, present is not None and _key(row.holder) not in present)
        for row in rows
    }


def any_held(connection: Connection, now: datetime) -> bool:
    """Whether any worker is alive."""
    return any(lease.is_valid(now) for lease in standing(connection).values())


def acquire(connection: Connection, name: str, holder: str, now: datetime) -> bool:
    """Take the lease if it is free, or renew it if it is ours."""
    free = (leases.c.holder == holder) | (leases.c.until <= now) | (leases.c.until > now + _LONGEST)
    return upsert(connection, leases, {"name": name, "holder": holder, "until": now + TERM}, free)


def give_notice(connection: Connection, holders: Collection[str], now: datetime) -> None:
    longer = update(leases).where(leases.c.holder.in_(holders), leases.c.until > now + NOTICE)
    connection.execute(longer.values(until=now + NOTICE))


def release(connection: Connection, holder: str) -> None:
    connection.execute(delete(leases).where(leases.c.holder == holder))


@contextmanager
def under(tenure: Tenure) -> Iterator[None]:
    """What this thread does inside, it does as that lease's holder."""
    token = _tenure.set(tenure)
    try:
        yield
    finally:
        _tenure.reset(token)


def is_lost(connection: Connection) -> bool:
    """Tells whether this thread's lease, if any, is lost. In a write transaction that holds until commit."""
    if (tenure := _tenure.get()) is None:
        return False
    holder: str | None = connection.scalar(select(leases.c.holder).where(leases.c.name == tenure.name))
    return holder != tenure.holder


def may_go_on(connection: Connection) -> bool:
    """Tells a job between two items whether to go on: not if its worker is stopping or was replaced."""
    tenure = _tenure.get()
    return not (tenure and tenure.ending.is_set()) and not is_lost(connection)


def fence(connection: Connection) -> None:
    if is_lost(connection):
        raise LeaseLostError


def _key(holder: str) -> int:
    return zlib.crc32(holder.encode()) >> 1
