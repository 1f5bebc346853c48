"""Small named values that outlive a restart: how far each watch has got, and when each task last ran."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import Any, TypeVar

from sqlalchemy import Connection, delete, select
from sqlalchemy.exc import SQLAlchemyError

from ledger.codec import decode
from ledger.database import Database, upsert
from ledger.tables import checkpoints

_Value = TypeVar("_Value")
_SKEW = timedelta(minutes=1)


class PeriodicTask(StrEnum):
    """Work that is done now and then. Each value names its checkpoint."""

    BACKFILL = "task BACKFILL"
    MEMBERS = "task MEMBERS"
    GROUPS = "task GROUPS"
    DIGEST = "task DIGEST"
    PRUNE = "task PRUNE"
    USAGE = "task USAGE"


def read(connection: Connection, name: str) -> str:
    return connection.scalar(select(checkpoints.c.value).where(checkpoints.c.name == name)) or ""


def decoded(connection: Connection, name: str, kind: Any, default: _Value) -> _Value:
    """Returns the checkpoint's JSON as a value of that type, or the default if it is unset."""
    return decode(kind, text) if (text := read(connection, name)) else default


def compare_and_set(connection: Connection, name: str, seen: str, value: str) -> bool:
    """Sets the checkpoint, unless another worker has moved it on from `seen`."""
    return upsert(connection, checkpoints, {"name": name, "value": value}, checkpoints.c.value == seen)


def put(connection: Connection, name: str, value: str) -> None:
    upsert(connection, checkpoints, {"name": name, "value": value})


def forget(connection: Connection, name: str) -> None:
    connection.execute(delete(checkpoints).where(checkpoints.c.name == name))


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


@dataclass(frozen=True)
class StoredCooldown:
    """How long an endpoint has asked to be left alone. Without the database, each process is on its own."""

    database: Database
    url: str

    def load(self) -> tuple[datetime, datetime] | None:
        with suppress(SQLAlchemyError, ValueError), self.database.read(at_once=True) as connection:
            start, end = map(datetime.fromisoformat, read(connection, self._name).split())
            return start, end
        return None

    def save(self, period: tuple[datetime, datetime]) -> None:
        with suppress(SQLAlchemyError), self.database.write() as connection:
            put(connection, self._name, " ".join(moment.isoformat() for moment in period))

    @property
    def _name(self) -> str:
        return f"cooldown {self.url}"
