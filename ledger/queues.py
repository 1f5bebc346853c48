"""What the inbox and the outbox share: an item is pending until it is done or given up."""

from datetime import datetime, timedelta
from enum import StrEnum

from sqlalchemy import Connection, Table, update

from ledger.codec import encode, storable
from ledger.database import conflict_aware_insert

_LONGEST_PAUSE = 300


class Progress(StrEnum):
    PENDING = "pending"
    DONE = "done"
    ABANDONED = "abandoned"


def enqueue(
    connection: Connection, table: Table, key: str | None, payload: object, now: datetime, **more: object
) -> None:
    """Adds an item to a queue, unless the queue has seen its key before."""
    row = {"key": key, "payload": encode(payload), "state": Progress.PENDING, "attempts": 0, **more}
    statement = conflict_aware_insert(connection, table).on_conflict_do_nothing()
    connection.execute(statement, {**row, "created_at": now, "due_at": now})


def finish(connection: Connection, table: Table, item_id: int, error: str | None = None) -> bool:
    """Finishes an item if it is pending, and drops its payload, whose URL could let anyone post."""
    state = Progress.ABANDONED if error else Progress.DONE
    finished = update(table).values(state=state, payload="null", error=error and storable(error))
    is_waiting = (table.c.id == item_id) & (table.c.state == Progress.PENDING)
    return bool(connection.execute(finished.where(is_waiting)).rowcount)


def backoff(attempts: int) -> timedelta:
    return timedelta(seconds=min(2 ** min(attempts, 16), _LONGEST_PAUSE))
