"""Small named values that outlive a restart: how far each watch has got, and when each task last ran."""

from datetime import UTC, datetime, timedelta
from enum import StrEnum

from sqlalchemy import Connection, select

from ledger.database import conflict_aware_insert
from ledger.tables import checkpoints

_SKEW = timedelta(minutes=1)


class PeriodicTask(StrEnum):
    """Work that is done now and then. Each value names its checkpoint."""

    BACKFILL = "task BACKFILL"
    MEMBERS = "task MEMBERS"
    GROUPS = "task GROUPS"
    DIGEST = "task DIGEST"
    PRUNE = "task PRUNE"


def read(connection: Connection, name: str) -> str:
    return connection.scalar(select(checkpoints.c.value).where(checkpoints.c.name == name)) or ""


def compare_and_set(connection: Connection, name: str, seen: str, value: str) -> bool:
    """Sets the checkpoint, unless another worker has moved it on from `seen`."""
    statement = conflict_aware_insert(connection, checkpoints).values(name=name, value=value)
    moved = statement.on_conflict_do_update(
        index_elements=["name"], set_={"value": value}, where=checkpoints.c.value == seen
    )
    return connection.scalar(moved.returning(checkpoints.c.name)) is not None


def put(connection: Connection, name: str, value: str) -> None:
    statement = conflict_aware_insert(connection, checkpoints)
    upsert = statement.on_conflict_do_update(index_elements=["name"], set_={"value": value})
    connection.execute(upsert, {"name": name, "value": value})


def done(connection: Connection, task: PeriodicTask, now: datetime, reached: int = 0) -> None:
    put(connection, task, f"{now.astimezone(UTC).isoformat()} {reached}")


def last_done(connection: Connection, task: PeriodicTask) -> datetime | None:
    value = read(connection, task)
    return datetime.fromisoformat(value.split()[0]) if value else None


def reached(connection: Connection, task: PeriodicTask) -> int:
    """Returns how far the task got when it last ran."""
    return int(read(connection, task).partition(" ")[2] or 0)


def is_due(connection: Connection, task: PeriodicTask, every: timedelta, now: datetime) -> bool:
    """Whether it is time for the task, or it last ran in the future, by a clock since set back."""
    last = last_done(connection, task)
    return last is None or not -_SKEW <= now - last < every
