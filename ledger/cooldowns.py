"""How long an endpoint has asked to be left alone, stored so that every process keeps to it."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy.exc import SQLAlchemyError

from ledger import checkpoints
from ledger.database import Database


@dataclass(frozen=True)
class StoredCooldown:
    """Without the database it knows nothing, and each process keeps to what it was told itself."""

    database: Database
    url: str

    def load(self) -> tuple[datetime, datetime] | None:
        with suppress(SQLAlchemyError, ValueError), self.database.read(at_once=True) as connection:
            start, end = map(datetime.fromisoformat, checkpoints.read(connection, self._name).split())
            return start, end
        return None

    def save(self, period: tuple[datetime, datetime]) -> None:
        with suppress(SQLAlchemyError), self.database.write() as connection:
            checkpoints.put(connection, self._name, " ".join(moment.isoformat() for moment in period))

    @property
    def _name(self) -> str:
        return f"cooldown {self.url}"
