"""What was measured of each version of a watched model: aggregates, never a row."""

from datetime import datetime

from sqlalchemy import Connection, select

from analysis.proxies import Recording
from ledger.codec import decode, encode, storable
from ledger.database import conflict_aware_insert
from ledger.tables import recordings


def of_watch(connection: Connection, watch: str) -> dict[str, Recording]:
    """Returns a watched model's recordings by the version's URN, oldest first."""
    query = select(recordings.c.model, recordings.c.body).where(recordings.c.watch == storable(watch))
    return {
        model: decode(Recording, body) for model, body in connection.execute(query.order_by(recordings.c.id))
    }


def add(connection: Connection, watch: str, model: str, recording: Recording, now: datetime) -> bool:
    """Stores a recording, and returns False if that version is on record already."""
    row = {"watch": storable(watch), "model": storable(model), "at": now, "body": encode(recording)}
    statement = conflict_aware_insert(connection, recordings).values(row).on_conflict_do_nothing()
    return connection.scalar(statement.returning(recordings.c.id)) is not None
